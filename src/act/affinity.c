/* Keeps the journal and the threads' masks in step. */
#include "heirs.h"
#include "memherd/base/clock.h"

#include <errno.h>

/* A record with no thread left waits this long for a child that was being born as the last one changed. */
#define LINGER_CYCLES 2

/* Adds the thread to the record of that change, which is made if need be. */
static int enlist(struct mh_journal *journal, const struct mh_affinity_record *change,
                  const struct mh_thread *thread)
{
    size_t index = journal->affinities.count;
    for (; index > 0; index--) {
        const struct mh_affinity_record *record = &journal->affinities.items[index - 1];
        if (record->cgroup_id == change->cgroup_id && record->group_id == change->group_id &&
            mh_idset_equal(&record->new_mask, &change->new_mask) &&
            mh_idset_equal(&record->old_mask, &change->old_mask))
            break;
    }
    if (!index) {
        MH_PUSH(journal->affinities, *change);
        index = journal->affinities.count;
    }
    MH_PUSH(journal->affinities.items[index - 1].threads,
            (struct mh_task_id){ .tid = thread->tid, .start_ticks = thread->start_ticks });
    return (int)index - 1;
}

struct listing {
    struct mh_task_id thread;
    int record;
    bool is_seen;
};

struct claim {
    struct mh_actor *actor;
    const struct mh_model *model;
    MH_ARRAY(struct listing) listings; /* by tid */
    struct mh_pids recorded;
    size_t record_count; /* before any was added */
};

static bool is_steered(const struct mh_group *group)
{
    return group && group->settings.place == MH_PLACE_ON && !group->settings.dry_run;
}

/* The record that a thread's mask comes from, or NULL. A thread that was moving from one of memherd's masks
 * to another is listed twice. */
static const struct mh_affinity_record *find_origin(struct claim *claim, const struct mh_group *group,
                                                    const struct mh_process *process,
                                                    const struct mh_thread *thread, bool *is_listed)
{
    const struct mh_idset *cpuset = claim->model->cgroups.items[process->cgroup].cpus;
    const struct mh_affinity_record *records = claim->actor->journal.affinities.items;
    const struct mh_affinity_record *origin = NULL;
    *is_listed = false;
    if (!records)
        return NULL;
    struct listing *listing = MH_FIND(claim->listings, &thread->tid, mh_compare_pids);
    while (listing && listing > claim->listings.items && listing[-1].thread.tid == thread->tid)
        listing--;
    for (; listing && listing <= MH_LAST(claim->listings) && listing->thread.tid == thread->tid; listing++) {
        listing->is_seen = true;
        if (listing->thread.start_ticks == thread->start_ticks && !listing->thread.is_released &&
            mh_is_recorded_mask(thread->mask, &records[listing->record], cpuset))
            origin = &records[listing->record];
    }
    *is_listed = origin;
    for (size_t i = 0; !origin && thread->owner == MH_MASK_PIN && i < claim->record_count; i++)
        if (records[i].group_id == group->id && thread->start_ticks >= records[i].since_ticks &&
            mh_idset_equal(thread->mask, &records[i].new_mask) &&
            mh_is_heir(claim->actor->root, &claim->recorded, process->pid, records[i].since_ticks))
            origin = &records[i];
    return origin;
}

/* Returns how many of its threads were in the journal already. */
static size_t claim_process(struct claim *claim, const struct mh_group *group,
                            const struct mh_process *process)
{
    struct mh_journal *journal = &claim->actor->journal;
    const struct mh_cgroup *cgroup = &claim->model->cgroups.items[process->cgroup];
    size_t listed_count = 0;
    MH_EACH(thread, process->threads) {
        bool is_listed;
        const struct mh_affinity_record *origin = find_origin(claim, group, process, thread, &is_listed);
        if (!origin)
            continue;
        bool stays = origin->cgroup_id == cgroup->id && origin->group_id == group->id;
        journal->is_unsaved |= !is_listed || !stays;
        listed_count += is_listed;
        thread->owner = MH_MASK_OURS;
        /* A child that went straight to another cgroup would keep the mask for good. */
        mh_undo_descendants(claim->actor, origin, cgroup->cpus, thread->tid, group);
        if (stays) {
            thread->record = (int)(origin - journal->affinities.items);
            MH_PUSH(journal->affinities.items[thread->record].threads,
                    (struct mh_task_id){ .tid = thread->tid, .start_ticks = thread->start_ticks });
            continue;
        }
        struct mh_affinity_record change = {
            cgroup->id, group->id, origin->old_mask, origin->new_mask, origin->since_ticks, { 0 }, 0
        };
        thread->record = enlist(journal, &change, thread);
    }
    return listed_count;
}

/* Undoes the records of cgroups that are not steered any more, and drops those that have run empty. */
static void prune(struct mh_actor *actor, const struct mh_model *model, const struct mh_cgroup_index *index,
                  const struct mh_pids *recorded)
{
    struct mh_journal *journal = &actor->journal;
    size_t kept = 0;
    MH_EACH(record, journal->affinities) {
        const struct mh_place_of_cgroup *cgroup = mh_cgroup_index_find(index, record->cgroup_id);
        bool is_done = record->threads.count == 0 && ++record->empty_cycles > LINGER_CYCLES;
        if (record->threads.count)
            record->empty_cycles = 0;
        if (!cgroup || !is_steered(model->cgroups.items[cgroup->index].group)) {
            int r = mh_affinity_undo(actor, record, index, recorded);
            mh_report_undo(cgroup, "affinity", r, "not_placed");
            is_done = true;
        }
        if (is_done)
            MH_CLEAR(record->threads);
        else
            journal->affinities.items[kept++] = *record;
    }
    journal->is_unsaved |= kept != journal->affinities.count;
    journal->affinities.count = kept;
}

void mh_affinity_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index)
{
    struct mh_journal *journal = &actor->journal;
    struct claim claim = { .actor = actor, .model = model };
    mh_list_recorded(journal, &claim.recorded);
    prune(actor, model, index, &claim.recorded);
    claim.record_count = journal->affinities.count;
    MH_EACH(record, journal->affinities) {
        MH_EACH(thread, record->threads)
            MH_PUSH(claim.listings,
                    (struct listing){ *thread, (int)(record - journal->affinities.items), false });
        record->threads.count = 0;
    }
    MH_SORT(claim.listings, mh_compare_pids);

    size_t listed_count = 0;
    MH_EACH_GROUP(group, model)
        if (is_steered(group) && claim.record_count)
            MH_EACH(process, group->processes)
                listed_count += claim_process(&claim, group, *process);
    journal->is_unsaved |= listed_count != claim.listings.count;

    /* These have exited, or left for a cgroup that is not managed. */
    MH_EACH(listing, claim.listings) {
        const struct mh_affinity_record *record = &journal->affinities.items[listing->record];
        if (!listing->is_seen && mh_undo_thread(actor, record, &model->topology.cpus, listing->thread.tid,
                                                listing->thread.start_ticks) > 0)
            mh_report_undo(mh_cgroup_index_find(index, record->cgroup_id), "affinity", 1, "left_the_group");
    }
    /* Whatever was born before the last cycle has been seen, so an equal mask on it is someone's pin. */
    MH_EACH(record, journal->affinities)
        record->since_ticks = MH_MAX(record->since_ticks, actor->claimed_ticks);
    MH_CLEAR(claim.listings);
    MH_CLEAR(claim.recorded.list);
}

void mh_affinity_record(struct mh_actor *actor, const struct mh_model *model, const struct mh_action *action)
{
    struct mh_journal *journal = &actor->journal;
    MH_EACH(each, action->threads) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[each->process->cgroup];
        struct mh_affinity_record change = {
            .cgroup_id = cgroup->id,
            .group_id = action->group->id,
            .old_mask = *each->thread->mask,
            .new_mask = action->cpus,
            .since_ticks = mh_boot_ticks(),
        };
        if (each->thread->owner == MH_MASK_OURS)
            change.old_mask = journal->affinities.items[each->thread->record].old_mask;
        else if (mh_idset_covers(&change.old_mask, cgroup->cpus))
            mh_idset_fill(&change.old_mask);
        enlist(journal, &change, each->thread);
    }
    journal->is_unsaved = true;
}

/* It stays listed for one more cycle, so that a child it has just had is known for an heir. */
static void mark_released(struct mh_affinity_record *record, pid_t tid)
{
    MH_EACH(thread, record->threads)
        thread->is_released |= thread->tid == tid;
}

void mh_affinity_apply(struct mh_actor *actor, struct mh_action *action)
{
    MH_EACH(each, action->threads) {
        const struct mh_thread *thread = each->thread;
        struct mh_affinity_record *record =
            action->kind == MH_ACTION_RELEASE ? &actor->journal.affinities.items[thread->record] : NULL;
        /* Someone may have pinned it since it was read. */
        struct mh_idset mask = { 0 };
        if (!mh_task_is_same(actor->root, thread->tid, thread->start_ticks) ||
            mh_task_get_affinity(thread->tid, &mask) < 0 || !mh_idset_equal(&mask, thread->mask))
            continue;
        int r = mh_task_set_affinity(thread->tid, record ? &record->old_mask : &action->cpus);
        if (r < 0 && r != -ESRCH)
            action->error = r;
        action->done_threads += r == 0;
        if (r == 0 && record)
            mark_released(record, thread->tid);
    }
}
