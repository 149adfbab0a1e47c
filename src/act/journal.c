#include "memherd/act/journal.h"
#include "memherd/base/buffer.h"
#include "memherd/base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define FORMAT_NAME "memherd undo journal"
#define WHOLE_CPUSET "all"

static const char *const kind_names[MH_PROTECTIONS] = { [MH_MEMORY_MIN] = "min", [MH_MEMORY_LOW] = "low" };

static void set_mask(struct json_object *object, const char *key, const struct mh_idset *mask)
{
    MH_AUTO(mh_freep) char *list = mh_idset_count(mask) == MH_MAX_CPUS ? NULL : mh_idset_format(mask);
    mh_json_set_text(object, key, list ? list : WHOLE_CPUSET);
}

static void put_affinity(FILE *out, const struct mh_affinity_record *record)
{
    MH_AUTO(mh_json_freep) struct json_object *object = mh_json_new();
    mh_json_set_u64(object, "cgroup_id", record->cgroup_id);
    mh_json_set_u64(object, "group_id", record->group_id);
    set_mask(object, "old", record->old_mask);
    set_mask(object, "new", record->new_mask);
    mh_json_set_u64(object, "since_ticks", record->since_ticks);
    mh_json_put_start(out, object);
    fputs("\"threads\":[", out);
    MH_EACH(thread, record->threads)
        fprintf(out, "%s{\"tid\":%d,\"start_ticks\":%" PRIu64 "}", thread == record->threads.items ? "" : ",",
                thread->tid, thread->start_ticks);
    fputs("]}", out);
}

static void format_unit(const struct mh_unit_record *unit, struct json_object *object)
{
    mh_json_set_text(object, "name", unit->name);
    mh_json_set_u64(object, "old", unit->old_bytes);
    mh_json_set_u64(object, "previous", unit->previous_bytes);
    mh_json_set_u64(object, "new", unit->new_bytes);
    mh_json_set_bool(object, "had_drop_in", unit->had_drop_in);
}

static void put_protection(FILE *out, const struct mh_protection_record *record)
{
    MH_AUTO(mh_json_freep) struct json_object *object = mh_json_new();
    mh_json_set_u64(object, "cgroup_id", record->cgroup_id);
    mh_json_set_text(object, "kind", kind_names[record->kind]);
    mh_json_set_u64(object, "old", record->old_bytes);
    mh_json_set_u64(object, "previous", record->previous_bytes);
    mh_json_set_u64(object, "new", record->new_bytes);
    if (record->floor_bytes)
        mh_json_set_u64(object, "floor", record->floor_bytes);
    if (record->unit.name)
        format_unit(&record->unit, mh_json_set_object(object, "unit"));
    fputs(mh_json_spell(object), out);
}

char *mh_journal_format(const struct mh_journal *journal, const char *boot_id)
{
    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_new();
    mh_json_set_text(json, "format", FORMAT_NAME);
    mh_json_set_int(json, "version", MH_JOURNAL_VERSION);
    mh_json_set_text(json, "boot_id", boot_id);
    if (journal->has_balancing) {
        struct json_object *object = mh_json_set_object(json, "kernel_balancing");
        mh_json_set_u64(object, "old", journal->old_balancing);
        mh_json_set_u64(object, "new", journal->new_balancing);
    }

    struct mh_buffer buffer;
    FILE *out = mh_buffer_start(&buffer);
    mh_json_put_start(out, json);
    fputs("\"affinity\":[", out);
    MH_EACH(record, journal->affinities) {
        fputs(record == journal->affinities.items ? "" : ",", out);
        put_affinity(out, record);
    }
    fputs("],\"protection\":[", out);
    MH_EACH(record, journal->protections) {
        fputs(record == journal->protections.items ? "" : ",", out);
        put_protection(out, record);
    }
    fputs("]}\n", out);
    return mh_buffer_finish(&buffer);
}

static const struct mh_idset *get_mask(struct json_object *object, const char *key, struct mh_idpool *pool)
{
    const char *list = mh_json_get_text(object, key);
    struct mh_idset mask = { 0 };
    if (list && !strcmp(list, WHOLE_CPUSET))
        mh_idset_fill(&mask);
    else if (!list || mh_idset_parse(list, &mask) < 0)
        return NULL;
    return mh_idset_is_empty(&mask) ? NULL : mh_idpool_keep(pool, &mask);
}

static bool parse_affinity(struct json_object *object, struct mh_affinity_record *record,
                           struct mh_idpool *pool)
{
    struct json_object *threads = mh_json_get_array(object, "threads");
    for (size_t i = 0; i < mh_json_length(threads); i++) {
        uint64_t tid = 0;
        uint64_t start_ticks = 0;
        if (!mh_json_get_u64(mh_json_at(threads, i), "tid", &tid) || !tid || tid > INT_MAX ||
            !mh_json_get_u64(mh_json_at(threads, i), "start_ticks", &start_ticks))
            return false;
        MH_PUSH(record->threads, (struct mh_task_id){ .tid = (pid_t)tid, .start_ticks = start_ticks });
    }
    record->old_mask = get_mask(object, "old", pool);
    record->new_mask = get_mask(object, "new", pool);
    return threads && record->old_mask && record->new_mask &&
           mh_json_get_u64(object, "cgroup_id", &record->cgroup_id) &&
           mh_json_get_u64(object, "group_id", &record->group_id) &&
           mh_json_get_u64(object, "since_ticks", &record->since_ticks);
}

static bool parse_unit(struct json_object *object, struct mh_unit_record *unit)
{
    const char *name = mh_json_get_text(object, "name");
    unit->name = name ? mh_strdup(name) : NULL;
    unit->had_drop_in = mh_json_get_bool(object, "had_drop_in");
    return name && mh_json_get_u64(object, "old", &unit->old_bytes) &&
           mh_json_get_u64(object, "previous", &unit->previous_bytes) &&
           mh_json_get_u64(object, "new", &unit->new_bytes);
}

static bool parse_protection(struct json_object *object, struct mh_protection_record *record)
{
    const char *kind = mh_json_get_text(object, "kind");
    while (kind && record->kind < MH_PROTECTIONS && strcmp(kind, kind_names[record->kind]) != 0)
        record->kind++;
    struct json_object *unit = mh_json_get(object, "unit");
    mh_json_get_u64(object, "floor", &record->floor_bytes);
    return kind && record->kind < MH_PROTECTIONS && (!unit || parse_unit(unit, &record->unit)) &&
           mh_json_get_u64(object, "cgroup_id", &record->cgroup_id) &&
           mh_json_get_u64(object, "old", &record->old_bytes) &&
           mh_json_get_u64(object, "previous", &record->previous_bytes) &&
           mh_json_get_u64(object, "new", &record->new_bytes);
}

static bool parse_records(struct json_object *json, struct mh_journal *journal)
{
    struct json_object *affinities = mh_json_get_array(json, "affinity");
    struct json_object *protections = mh_json_get_array(json, "protection");
    struct json_object *balancing = mh_json_get(json, "kernel_balancing");
    bool is_whole = affinities && protections;
    for (size_t i = 0; is_whole && i < mh_json_length(affinities); i++) {
        MH_PUSH(journal->affinities, (struct mh_affinity_record){ 0 });
        is_whole = parse_affinity(mh_json_at(affinities, i), MH_LAST(journal->affinities), &journal->masks);
    }
    for (size_t i = 0; is_whole && i < mh_json_length(protections); i++) {
        MH_PUSH(journal->protections, (struct mh_protection_record){ 0 });
        is_whole = parse_protection(mh_json_at(protections, i), MH_LAST(journal->protections));
    }
    journal->has_balancing = balancing;
    return is_whole && (!balancing || (mh_json_get_u64(balancing, "old", &journal->old_balancing) &&
                                       mh_json_get_u64(balancing, "new", &journal->new_balancing)));
}

int mh_journal_parse(const char *text, const char *boot_id, struct mh_journal *journal, const char **cause)
{
    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_parse(text);
    const char *format = mh_json_get_text(json, "format");
    const char *its_boot_id = mh_json_get_text(json, "boot_id");
    uint64_t version = 0;
    *cause = "it is cut short, or is not a memherd journal";
    if (!format || strcmp(format, FORMAT_NAME) != 0 || !mh_json_get_u64(json, "version", &version) ||
        !version)
        return -EBADMSG;
    if (version > MH_JOURNAL_VERSION) {
        *cause = "a newer memherd wrote it";
        return -EPROTONOSUPPORT;
    }
    if (its_boot_id && strcmp(its_boot_id, boot_id) != 0) {
        *cause = "it is from another boot";
        return -ESTALE;
    }
    if (its_boot_id && parse_records(json, journal))
        return 0;
    mh_journal_clear(journal);
    *cause = "one of its records is damaged";
    return -EBADMSG;
}

bool mh_journal_is_empty(const struct mh_journal *journal)
{
    return !journal->affinities.count && !journal->protections.count && !journal->has_balancing;
}

void mh_journal_clear(struct mh_journal *journal)
{
    MH_EACH(record, journal->affinities)
        MH_CLEAR(record->threads);
    MH_CLEAR(journal->affinities);
    mh_idpool_clear(&journal->masks);
    MH_EACH(record, journal->protections) {
        mh_freep(&record->unit.name);
        mh_freep(&record->path);
    }
    MH_CLEAR(journal->protections);
    *journal = (struct mh_journal){ 0 };
}
