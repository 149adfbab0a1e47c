#include "memherd/kernel/memcg.h"
#include "settings.h"

#include <errno.h>
#include <stdlib.h>

/* A value that someone else has lowered this often, each time within the pause, is left to them. */
#define CONTESTED_OVERRIDES 3
#define CONTEST_PAUSE_USEC (600 * MH_SEC)

static bool is_ours(const struct mh_protection_record *record, uint64_t bytes)
{
    return bytes == record->new_bytes || bytes == record->previous_bytes;
}

static int open_cgroup(const struct mh_actor *actor, const struct mh_place_of_cgroup *cgroup)
{
    return cgroup ? mh_cgroup_open(actor->fs, cgroup->path, cgroup->id) : -ESRCH;
}

static int undo_file(const struct mh_protection_record *record, int fd)
{
    uint64_t bytes = 0;
    int r = fd < 0 ? fd : mh_memcg_read_protection(fd, record->kind, &bytes);
    if (r == 0 && (!is_ours(record, bytes) || bytes == record->old_bytes))
        return 0;
    if (r == 0)
        r = mh_memcg_write_protection(fd, record->kind, record->old_bytes);
    /* The value has gone with the cgroup, or with its memory controller. */
    if (r == -ESRCH || r == -ENOENT || r == -ENODEV)
        return 0;
    return r < 0 ? r : 1;
}

int mh_protection_undo(struct mh_actor *actor, struct mh_protection_record *record,
                       const struct mh_place_of_cgroup *cgroup)
{
    MH_AUTO(mh_close_fd) int fd = open_cgroup(actor, cgroup);
    int file_result = undo_file(record, fd);
    int unit_result = mh_unit_undo(actor, record, fd);
    int r = file_result < 0 ? file_result : unit_result < 0 ? unit_result : file_result || unit_result;
    if (r > 0 || (r < 0 && mh_report_is_news(actor, mh_hash(record->cgroup_id) ^ record->kind)))
        mh_report_undo(cgroup, mh_memcg_protection_file(record->kind), r, "undo");
    return r;
}

/* Once the file holds the administrator's value again, the unit must too. Returns whether it does. */
static bool release_unit(struct mh_actor *actor, struct mh_protection_record *record,
                         const struct mh_place_of_cgroup *cgroup)
{
    if (record->unit.name && record->new_bytes == record->old_bytes) {
        MH_AUTO(mh_close_fd) int fd = open_cgroup(actor, cgroup);
        mh_unit_undo(actor, record, fd);
    }
    return !record->unit.name;
}

/* Returns whether the record is still needed. */
static bool claim_value(const struct mh_model *model, struct mh_journal *journal,
                        struct mh_protection_record *record, struct mh_protection_value *value)
{
    if (model->now_usec - record->overridden_at_usec > CONTEST_PAUSE_USEC)
        record->override_count = 0;
    if (!is_ours(record, value->current_bytes)) {
        record->override_count += value->current_bytes < record->new_bytes;
        record->overridden_at_usec = model->now_usec;
        record->old_bytes = value->current_bytes;
    }
    journal->is_unsaved |=
        record->new_bytes != value->current_bytes || record->previous_bytes != value->current_bytes;
    record->new_bytes = record->previous_bytes = value->current_bytes;
    value->admin_bytes = record->old_bytes;
    value->is_contested = record->override_count >= CONTESTED_OVERRIDES;
    return record->old_bytes != record->new_bytes || record->override_count;
}

void mh_protection_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index)
{
    struct mh_journal *journal = &actor->journal;
    size_t kept = 0;
    MH_EACH(record, journal->protections) {
        const struct mh_place_of_cgroup *place = mh_cgroup_index_find(index, record->cgroup_id);
        struct mh_cgroup *cgroup = place ? &model->cgroups.items[place->index] : NULL;
        bool is_needed;
        if (cgroup && cgroup->has_protection) {
            is_needed = claim_value(model, journal, record, &cgroup->protection[record->kind]);
            is_needed |= !release_unit(actor, record, place);
        } else {
            is_needed = mh_protection_undo(actor, record, place) < 0;
        }
        if (is_needed)
            journal->protections.items[kept++] = *record;
    }
    journal->is_unsaved |= kept != journal->protections.count;
    journal->protections.count = kept;
}

static int compare_records(const void *a, const void *b)
{
    const struct mh_protection_record *left = a;
    const struct mh_protection_record *right = b;
    return left->cgroup_id != right->cgroup_id ? MH_ORDER(left->cgroup_id, right->cgroup_id)
                                               : MH_ORDER(left->kind, right->kind);
}

static struct mh_protection_record *find_record(const struct mh_journal *journal, uint64_t cgroup_id,
                                                enum mh_protection kind)
{
    struct mh_protection_record key = { .cgroup_id = cgroup_id, .kind = kind };
    return MH_FIND(journal->protections, &key, compare_records);
}

/* A daemon begins with none, and keeps them in order. */
static struct mh_protection_record *add_record(struct mh_journal *journal,
                                               const struct mh_protection_record *added)
{
    MH_PUSH(journal->protections, *added);
    struct mh_protection_record *record = MH_LAST(journal->protections);
    for (; record > journal->protections.items && compare_records(record - 1, added) > 0; record--)
        record[0] = record[-1];
    *record = *added;
    return record;
}

/* Opens the cgroup, unless someone has written the value since it was read. */
static int open_unchanged(const struct mh_actor *actor, const struct mh_cgroup *cgroup,
                          enum mh_protection kind)
{
    int fd = mh_cgroup_open(actor->fs, cgroup->path, cgroup->id);
    uint64_t bytes = 0;
    if (fd >= 0 &&
        (mh_memcg_read_protection(fd, kind, &bytes) < 0 || bytes != cgroup->protection[kind].current_bytes))
        mh_close_fd(&fd);
    return fd;
}

void mh_protection_record(struct mh_actor *actor, const struct mh_model *model,
                          const struct mh_action *action)
{
    struct mh_journal *journal = &actor->journal;
    const struct mh_cgroup *cgroup = &model->cgroups.items[action->cgroup];
    MH_AUTO(mh_close_fd) int fd = open_unchanged(actor, cgroup, action->protection);
    if (fd < 0)
        return;
    struct mh_protection_record *record = find_record(journal, cgroup->id, action->protection);
    if (!record) {
        uint64_t current_bytes = cgroup->protection[action->protection].current_bytes;
        record = add_record(journal, &(struct mh_protection_record){
                                         .cgroup_id = cgroup->id,
                                         .kind = action->protection,
                                         .old_bytes = current_bytes,
                                         .previous_bytes = current_bytes,
                                     });
    }
    record->new_bytes = action->bytes;
    mh_unit_record(actor, record, cgroup->path);
    journal->is_unsaved = true;
}

bool mh_protection_give_up(struct mh_actor *actor, const struct mh_model *model, struct mh_action *action)
{
    const struct mh_cgroup *cgroup = &model->cgroups.items[action->cgroup];
    struct mh_protection_record *record = find_record(&actor->journal, cgroup->id, action->protection);
    if (!record || action->bytes >= cgroup->protection[action->protection].current_bytes)
        return false;
    action->bytes = record->new_bytes = record->old_bytes;
    free(action->reason);
    action->reason = mh_strdup("reason=not_recorded");
    return true;
}

void mh_protection_apply(struct mh_actor *actor, const struct mh_model *model, struct mh_action *action)
{
    struct mh_cgroup *cgroup = &model->cgroups.items[action->cgroup];
    struct mh_protection_record *record = find_record(&actor->journal, cgroup->id, action->protection);
    MH_AUTO(mh_close_fd) int fd = open_unchanged(actor, cgroup, action->protection);
    if (fd < 0 || !record || record->new_bytes != action->bytes)
        return;
    action->error = mh_memcg_write_protection(fd, action->protection, action->bytes);
    action->is_complete = action->error == 0;
    if (!action->is_complete)
        return;
    cgroup->protection[action->protection].current_bytes = action->bytes;
    if (record->new_bytes == record->old_bytes)
        mh_unit_undo(actor, record, fd);
    else
        mh_unit_apply(actor, record, fd);
}
