#include "memherd/kernel/memcg.h"
#include "settings.h"

#include <errno.h>

/* A value that someone else has lowered this often, each time within the pause, is left to them. */
#define CONTESTED_OVERRIDES 3
#define CONTEST_PAUSE_USEC (600 * MH_SEC)

static bool is_ours(const struct mh_protection_record *record, uint64_t bytes)
{
    return bytes == record->new_bytes || bytes == record->previous_bytes;
}

int mh_protection_undo(const struct mh_actor *actor, const struct mh_protection_record *record,
                       const struct mh_place_of_cgroup *cgroup)
{
    MH_AUTO(mh_close_fd) int fd = cgroup ? mh_cgroup_open(actor->fs, cgroup->path, cgroup->id) : -ESRCH;
    uint64_t bytes = 0;
    int r = fd < 0 ? fd : mh_memcg_read_protection(fd, record->kind, &bytes);
    if (r == 0 && (!is_ours(record, bytes) || bytes == record->old_bytes))
        return 0;
    if (r == 0)
        r = mh_memcg_write_protection(fd, record->kind, record->old_bytes);
    /* The value has gone with the cgroup, or with its memory controller. */
    if (r == -ESRCH || r == -ENOENT || r == -ENODEV)
        return 0;
    mh_report_undo(cgroup, mh_memcg_protection_file(record->kind), r < 0 ? r : 1, "undo");
    return r < 0 ? r : 1;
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
        bool is_needed = cgroup && cgroup->has_protection
                             ? claim_value(model, journal, record, &cgroup->protection[record->kind])
                             : mh_protection_undo(actor, record, place) < 0;
        if (is_needed)
            journal->protections.items[kept++] = *record;
    }
    journal->is_unsaved |= kept != journal->protections.count;
    journal->protections.count = kept;
}

void mh_protection_record(struct mh_actor *actor, const struct mh_model *model,
                          const struct mh_action *action)
{
    struct mh_journal *journal = &actor->journal;
    const struct mh_cgroup *cgroup = &model->cgroups.items[action->cgroup];
    uint64_t current_bytes = cgroup->protection[action->protection].current_bytes;
    journal->is_unsaved = true;
    MH_EACH(record, journal->protections) {
        if (record->cgroup_id == cgroup->id && record->kind == action->protection) {
            record->new_bytes = action->bytes;
            return;
        }
    }
    MH_PUSH(journal->protections, (struct mh_protection_record){
                                      .cgroup_id = cgroup->id,
                                      .kind = action->protection,
                                      .old_bytes = current_bytes,
                                      .previous_bytes = current_bytes,
                                      .new_bytes = action->bytes,
                                  });
}

void mh_protection_apply(struct mh_actor *actor, const struct mh_model *model, struct mh_action *action)
{
    struct mh_cgroup *cgroup = &model->cgroups.items[action->cgroup];
    struct mh_protection_value *value = &cgroup->protection[action->protection];
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, cgroup->path, cgroup->id);
    /* Someone may have written it since it was read. */
    uint64_t bytes = 0;
    if (fd < 0 || mh_memcg_read_protection(fd, action->protection, &bytes) < 0 ||
        bytes != value->current_bytes)
        return;
    action->error = mh_memcg_write_protection(fd, action->protection, action->bytes);
    action->is_complete = action->error == 0;
    if (action->is_complete)
        value->current_bytes = action->bytes;
}
