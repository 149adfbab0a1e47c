/* memory.min and memory.low are written to the cgroups' files alone. systemd writes its own values over them
 * whenever it applies a unit, so the guard hears of each write, and puts memherd's back. */
#include "memherd/base/clock.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/writes.h"
#include "settings.h"

#include <errno.h>
#include <stdlib.h>

/* A value that is lowered this often in a second is being fought over, and is left to the other manager. */
#define CONTESTED_OVERRIDES 50
#define CONTEST_PAUSE_USEC (600 * MH_SEC)
/* A floor is recorded so much higher, so that the journal need not follow each small change. */
#define FLOOR_MARGIN_SHARE 0.0625

static bool is_ours(const struct mh_protection_record *record, uint64_t bytes)
{
    return bytes == record->new_bytes || bytes == record->previous_bytes;
}

static int open_cgroup(const struct mh_actor *actor, const struct mh_protection_record *record)
{
    return record->path ? mh_cgroup_open(actor->fs, record->path, record->cgroup_id) : -ESRCH;
}

/* The value has gone with the cgroup, or with its memory controller. */
static bool is_gone(int error)
{
    return error == -ESRCH || error == -ENOENT || error == -ENODEV;
}

static int read_value(int fd, const struct mh_protection_record *record, uint64_t *bytes)
{
    return fd < 0 ? fd : mh_memcg_read_protection(fd, record->kind, bytes);
}

static bool is_contested(struct mh_protection_record *record)
{
    uint64_t now_usec = mh_now_usec();
    if (now_usec - record->overridden_at_usec > MH_SEC) {
        record->overridden_at_usec = now_usec;
        record->override_count = 0;
    }
    if (++record->override_count >= CONTESTED_OVERRIDES)
        record->contested_until_usec = now_usec + CONTEST_PAUSE_USEC;
    return now_usec < record->contested_until_usec;
}

/* Brings the file to `bytes`, or to the administrator's value if that is higher. Whatever someone else has
 * written since memherd did is the administrator's value from now on. */
static int hold(struct mh_protection_record *record, int fd, uint64_t bytes)
{
    uint64_t found_bytes = 0;
    int r = read_value(fd, record, &found_bytes);
    if (r < 0)
        return r;
    if (found_bytes != record->held_bytes) {
        if (bytes <= record->old_bytes || (found_bytes < bytes && is_contested(record)))
            bytes = 0;
        record->is_unsaved |= found_bytes != record->old_bytes;
        record->old_bytes = record->held_bytes = found_bytes;
    }
    bytes = MH_MAX(bytes, record->old_bytes);
    if (bytes != found_bytes)
        r = mh_memcg_write_protection(fd, record->kind, bytes);
    if (r == 0)
        record->held_bytes = bytes;
    return r;
}

int mh_protection_hold(const struct mh_actor *actor, struct mh_protection_record *record, uint64_t bytes)
{
    if (actor->stands_in && bytes)
        return 0;
    MH_AUTO(mh_close_fd) int fd = open_cgroup(actor, record);
    int r = hold(record, fd, bytes);
    if (is_gone(r))
        record->held_bytes = record->old_bytes;
    return is_gone(r) ? 0 : r;
}

uint64_t mh_protection_look(void *context, bool is_readable)
{
    if (!is_readable)
        return UINT64_MAX;
    struct mh_actor *actor = context;
    MH_AUTO(mh_array_freep) struct mh_watch_numbers written = { 0 };
    bool is_whole = mh_writes_read(actor->writes_fd, &written);
    pthread_mutex_lock(&actor->lock);
    MH_EACH(record, actor->journal.protections)
        if (!is_whole || mh_watch_numbers_have(&written, record->watch))
            mh_protection_hold(actor, record, record->held_bytes);
    pthread_mutex_unlock(&actor->lock);
    return UINT64_MAX;
}

static int compare_records(const void *a, const void *b)
{
    const struct mh_protection_record *left = a;
    const struct mh_protection_record *right = b;
    return left->cgroup_id != right->cgroup_id ? MH_ORDER(left->cgroup_id, right->cgroup_id)
                                               : MH_ORDER(left->kind, right->kind);
}

int mh_protection_locate(struct mh_actor *actor, const struct mh_cgroup_index *index)
{
    int error = 0;
    MH_SORT(actor->journal.protections, compare_records);
    MH_EACH(record, actor->journal.protections) {
        const struct mh_place_of_cgroup *place = mh_cgroup_index_find(index, record->cgroup_id);
        if (record->is_located)
            continue;
        mh_freep(&record->path);
        record->path = place ? mh_strdup(place->path) : NULL;
        MH_AUTO(mh_close_fd) int fd = open_cgroup(actor, record);
        record->watch = mh_writes_add(actor->writes_fd, fd, mh_memcg_protection_file(record->kind));
        uint64_t bytes = 0;
        int r = read_value(fd, record, &bytes);
        record->held_bytes = is_ours(record, bytes) ? bytes : record->new_bytes;
        record->is_located = r == 0 || is_gone(r);
        error = record->is_located ? error : r;
    }
    return error;
}

int mh_protection_undo(struct mh_actor *actor, struct mh_protection_record *record)
{
    MH_AUTO(mh_close_fd) int fd = open_cgroup(actor, record);
    uint64_t bytes = 0;
    pthread_mutex_lock(&actor->lock);
    record->lifted_bytes = 0;
    int r = read_value(fd, record, &bytes);
    if (r == 0)
        r = hold(record, fd, 0);
    if (r == 0 || is_gone(r))
        r = r == 0 && bytes != record->old_bytes;
    pthread_mutex_unlock(&actor->lock);

    int unit_result = mh_unit_undo(actor, record);
    r = r < 0 ? r : unit_result < 0 ? unit_result : r || unit_result;
    if (r > 0 || (r < 0 && mh_report_is_news(actor, mh_hash(record->cgroup_id) ^ record->kind)))
        mh_report_undo(record->path ? &(struct mh_place_of_cgroup){ .path = record->path } : NULL,
                       mh_memcg_protection_file(record->kind), r, "undo");
    record->is_spent = r >= 0;
    return r;
}

void mh_protection_drop_spent(struct mh_actor *actor)
{
    struct mh_journal *journal = &actor->journal;
    size_t kept = 0;
    pthread_mutex_lock(&actor->lock);
    MH_EACH(record, journal->protections) {
        if (record->is_spent) {
            mh_writes_remove(actor->writes_fd, record->watch);
            free(record->path);
        } else {
            journal->protections.items[kept++] = *record;
        }
    }
    journal->is_unsaved |= kept != journal->protections.count;
    journal->protections.count = kept;
    pthread_mutex_unlock(&actor->lock);
}

/* The model may have been read between someone's write and the guard's. */
static void claim_value(struct mh_actor *actor, struct mh_protection_record *record,
                        struct mh_protection_value *value)
{
    pthread_mutex_lock(&actor->lock);
    if (value->current_bytes != record->held_bytes)
        mh_protection_hold(actor, record, record->held_bytes);
    actor->journal.is_unsaved |= record->is_unsaved || record->new_bytes != record->held_bytes ||
                                 record->previous_bytes != record->held_bytes;
    record->is_unsaved = false;
    record->lifted_bytes = 0;
    record->new_bytes = record->previous_bytes = record->held_bytes;
    *value = (struct mh_protection_value){ .current_bytes = record->held_bytes,
                                           .admin_bytes = record->old_bytes,
                                           .is_contested = mh_now_usec() < record->contested_until_usec };
    record->is_spent = record->held_bytes == record->old_bytes && !value->is_contested;
    pthread_mutex_unlock(&actor->lock);
}

void mh_protection_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index)
{
    MH_EACH(record, actor->journal.protections) {
        const struct mh_place_of_cgroup *place = mh_cgroup_index_find(index, record->cgroup_id);
        struct mh_cgroup *cgroup = place ? &model->cgroups.items[place->index] : NULL;
        if (cgroup && cgroup->has_protection)
            claim_value(actor, record, &cgroup->protection[record->kind]);
        else
            mh_protection_undo(actor, record);
    }
    mh_protection_drop_spent(actor);
}

struct mh_protection_record *mh_protection_find(const struct mh_journal *journal, uint64_t cgroup_id,
                                                enum mh_protection kind)
{
    struct mh_protection_record key = { .cgroup_id = cgroup_id, .kind = kind };
    return MH_FIND(journal->protections, &key, compare_records);
}

/* They are kept in order. */
static struct mh_protection_record *add_record(struct mh_actor *actor, const struct mh_cgroup *cgroup,
                                               enum mh_protection kind)
{
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, cgroup->path, cgroup->id);
    struct mh_protection_record added = {
        .cgroup_id = cgroup->id,
        .kind = kind,
        .path = mh_strdup(cgroup->path),
        .is_located = true,
        .watch = mh_writes_add(actor->writes_fd, fd, mh_memcg_protection_file(kind)),
    };
    added.old_bytes = added.previous_bytes = added.held_bytes = cgroup->protection[kind].current_bytes;
    return MH_INSERT(actor->journal.protections, &added, compare_records);
}

void mh_protection_record(struct mh_actor *actor, const struct mh_model *model,
                          const struct mh_action *action)
{
    const struct mh_cgroup *cgroup = &model->cgroups.items[action->cgroup];
    pthread_mutex_lock(&actor->lock);
    struct mh_protection_record *record = mh_protection_find(&actor->journal, cgroup->id, action->protection);
    if (!record)
        record = add_record(actor, cgroup, action->protection);
    record->new_bytes = action->bytes;
    actor->journal.is_unsaved = true;
    pthread_mutex_unlock(&actor->lock);
}

void mh_protection_record_floors(struct mh_actor *actor, const struct mh_model *model)
{
    pthread_mutex_lock(&actor->lock);
    MH_EACH_GROUP(group, model) {
        struct mh_protection_record *record =
            mh_protection_find(&actor->journal, model->cgroups.items[group->cgroup].id, MH_MEMORY_MIN);
        uint64_t bytes = mh_model_floor_bytes(model, group);
        uint64_t margin_bytes = MH_MAX(mh_scale(bytes, FLOOR_MARGIN_SHARE), MH_LEAST_BYTES);
        if (record && mh_distance(record->floor_bytes, bytes + margin_bytes) >= margin_bytes) {
            record->floor_bytes = bytes + margin_bytes;
            actor->journal.is_unsaved = true;
        }
    }
    pthread_mutex_unlock(&actor->lock);
}

bool mh_protection_give_up(const struct mh_model *model, struct mh_action *action)
{
    const struct mh_protection_value *value =
        &model->cgroups.items[action->cgroup].protection[action->protection];
    if (action->bytes >= value->current_bytes)
        return false;
    action->bytes = value->admin_bytes;
    action->reason = (struct mh_reason){ .why = MH_WHY_NOT_RECORDED };
    return true;
}

/* A plan that rests on another value of the administrator's than today's, or on room that has gone, is left
 * to the next cycle. */
void mh_protection_apply(struct mh_actor *actor, struct mh_model *model, struct mh_action *action)
{
    struct mh_cgroup *cgroup = &model->cgroups.items[action->cgroup];
    struct mh_protection_value *value = &cgroup->protection[action->protection];
    pthread_mutex_lock(&actor->lock);
    struct mh_protection_record *record = mh_protection_find(&actor->journal, cgroup->id, action->protection);
    MH_AUTO(mh_close_fd) int fd = open_cgroup(actor, record);
    int r = hold(record, fd, record->held_bytes);
    bool is_unsafe = actor->shortage.is_news && action->bytes > record->held_bytes;
    if (r == 0 && !is_unsafe && record->old_bytes == value->admin_bytes &&
        record->held_bytes == value->current_bytes) {
        r = hold(record, fd, action->bytes);
        action->is_complete = r == 0;
    }
    action->error = is_gone(r) ? 0 : r;
    value->current_bytes = record->held_bytes;
    pthread_mutex_unlock(&actor->lock);
}
