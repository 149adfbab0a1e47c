/* Keeps the journal and the threads' masks in step. */
#include "heirs.h"
#include "memherd/base/clock.h"

#include <errno.h>

/* A record with no thread left waits this long for a child that was being born as the last one changed. */
#define LINGER_CYCLES 2
/* A mask and its cpuset are not read at the same moment, so one mismatch does not show that someone has
 * pinned it. */
#define MISFIT_READINGS 3

/* Adds the thread to the record of that change, which is made if need be. */
static int enlist(struct mh_journal *journal, const struct mh_affinity_record *change,
                  const struct mh_thread *thread)
{
    size_t index = journal->affinities.count;
    for (; index > 0; index--) {
        const struct mh_affinity_record *record = &journal->affinities.items[index - 1];
        if (record->cgroup_id == change->cgroup_id && record->group_id == change->group_id &&
            record->new_mask == change->new_mask && record->old_mask == change->old_mask)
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

struct holding {
    uint64_t group_id;
    int record;
};

struct claim {
    struct mh_actor *actor;
    const struct mh_model *model;
    MH_ARRAY(struct listing) listings; /* by tid */
    struct mh_pids recorded;
    MH_ARRAY(struct holding) holdings; /* by group, before any record was added */
    MH_ARRAY(int) own_records;         /* those of the group at hand */
};

static bool is_steered(const struct mh_group *group)
{
    return group && group->settings.place == MH_PLACE_ON && !group->settings.dry_run;
}

/* The record that a thread's mask comes from, or NULL. A thread that was moving from one of memherd's masks
 * to another is listed twice. */
static const struct mh_affinity_record *find_origin(struct claim *claim, const struct mh_process *process,
                                                    const struct mh_thread *thread, bool *is_listed,
                                                    const struct listing **misfit)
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
        if (listing->thread.start_ticks != thread->start_ticks || listing->thread.is_released)
            continue;
        const struct mh_affinity_record *record = &records[listing->record];
        if (!mh_is_listed_mask(thread->mask, record, cpuset))
            *misfit = listing;
        else if (!origin || mh_idset_equal(thread->mask, record->new_mask))
            origin = record;
    }
    *is_listed = origin;
    MH_EACH(index, claim->own_records) {
        const struct mh_affinity_record *record = &records[*index];
        if (!origin && thread->owner == MH_MASK_PIN && thread->start_ticks >= record->since_ticks &&
            mh_idset_equal(thread->mask, record->new_mask) &&
            mh_is_heir(claim->actor->root, &claim->recorded, process->pid, record->since_ticks))
            origin = record;
    }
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
        const struct listing *misfit = NULL;
        const struct mh_affinity_record *origin = find_origin(claim, process, thread, &is_listed, &misfit);
        if (!origin && misfit && misfit->thread.misfits < MISFIT_READINGS) {
            MH_PUSH(journal->affinities.items[misfit->record].threads, misfit->thread);
            MH_LAST(journal->affinities.items[misfit->record].threads)->misfits += !group->is_stale;
            listed_count++;
        }
        if (!origin)
            continue;
        bool stays = origin->cgroup_id == cgroup->id && origin->group_id == group->id;
        journal->is_unsaved |= !is_listed || !stays;
        listed_count += is_listed;
        thread->owner = MH_MASK_OURS;
        /* A child that went straight to another cgroup would keep the mask for good. */
        if (thread->has_run && !group->is_stale)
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
            if (r > 0 || (r < 0 && mh_report_is_news(actor, mh_hash(record->cgroup_id))))
                mh_report_undo(cgroup, "affinity", r, "not_placed");
            is_done = r >= 0;
        }
        if (is_done)
            MH_CLEAR(record->threads);
        else
            journal->affinities.items[kept++] = *record;
    }
    journal->is_unsaved |= kept != journal->affinities.count;
    journal->affinities.count = kept;
}

/* Takes the threads out of the records, which claiming puts back. */
static void list_records(struct claim *claim)
{
    struct mh_journal *journal = &claim->actor->journal;
    MH_EACH(record, journal->affinities) {
        int index = (int)(record - journal->affinities.items);
        MH_PUSH(claim->holdings, (struct holding){ record->group_id, index });
        MH_EACH(thread, record->threads)
            MH_PUSH(claim->listings, (struct listing){ *thread, index, false });
        record->threads.count = 0;
    }
    MH_SORT(claim->listings, mh_compare_pids);
    MH_SORT(claim->holdings, mh_compare_u64);
}

/* Returns how many of its threads were in the journal already. `next` is the first holding of this or a later
 * group. */
static size_t claim_group(struct claim *claim, const struct mh_group *group, size_t *next)
{
    claim->own_records.count = 0;
    for (; *next < claim->holdings.count && claim->holdings.items[*next].group_id <= group->id; ++*next)
        if (claim->holdings.items[*next].group_id == group->id)
            MH_PUSH(claim->own_records, claim->holdings.items[*next].record);

    size_t listed_count = 0;
    mh_trouble_take();
    MH_EACH(process, group->processes) {
        /* One that has not been read again is ours only if the journal still says so. */
        MH_EACH(thread, (*process)->threads)
            thread->owner = thread->owner == MH_MASK_OURS ? MH_MASK_PIN : thread->owner;
        if (is_steered(group) && claim->holdings.count)
            listed_count += claim_process(claim, group, *process);
    }
    /* Whatever was born before an earlier reading has been seen, so an equal mask on it is someone's pin. */
    if (!mh_trouble_take() && !group->is_stale)
        MH_EACH(index, claim->own_records) {
            struct mh_affinity_record *record = &claim->actor->journal.affinities.items[*index];
            record->since_ticks = MH_MAX(record->since_ticks, group->known_ticks);
        }
    return listed_count;
}

/* These have exited, or left for a cgroup that is not managed. One that cannot be undone stays listed. */
static void undo_unseen(struct claim *claim, const struct mh_cgroup_index *index)
{
    struct mh_journal *journal = &claim->actor->journal;
    MH_AUTO(mh_freep) int *counts = MH_NEW(int, journal->affinities.count);
    MH_EACH(listing, claim->listings) {
        struct mh_affinity_record *record = &journal->affinities.items[listing->record];
        int r = listing->is_seen
                    ? 0
                    : mh_undo_thread(claim->actor, record, &claim->model->topology.cpus, listing->thread);
        counts[listing->record] += r > 0;
        if (r < 0)
            MH_PUSH(record->threads, listing->thread);
    }
    for (size_t i = 0; i < journal->affinities.count; i++)
        if (counts[i])
            mh_report_undo(mh_cgroup_index_find(index, journal->affinities.items[i].cgroup_id), "affinity",
                           counts[i], "left_the_group");
}

void mh_affinity_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index)
{
    struct claim claim = { .actor = actor, .model = model };
    mh_list_recorded(&actor->journal, &claim.recorded);
    prune(actor, model, index, &claim.recorded);
    list_records(&claim);

    size_t listed_count = 0;
    size_t next = 0;
    MH_EACH_GROUP(group, model)
        listed_count += claim_group(&claim, group, &next);
    actor->journal.is_unsaved |= listed_count != claim.listings.count;
    undo_unseen(&claim, index);
    MH_CLEAR(claim.listings);
    MH_CLEAR(claim.holdings);
    MH_CLEAR(claim.own_records);
    MH_CLEAR(claim.recorded.list);
}

void mh_affinity_record(struct mh_actor *actor, const struct mh_model *model, const struct mh_action *action)
{
    struct mh_journal *journal = &actor->journal;
    MH_EACH(each, action->threads) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[each->process->cgroup];
        struct mh_idset old_mask = *each->thread->mask;
        if (each->thread->owner == MH_MASK_OURS)
            old_mask = *journal->affinities.items[each->thread->record].old_mask;
        else if (mh_idset_covers(&old_mask, cgroup->cpus))
            mh_idset_fill(&old_mask);
        struct mh_affinity_record change = {
            .cgroup_id = cgroup->id,
            .group_id = action->group->id,
            .old_mask = mh_idpool_keep(&journal->masks, &old_mask),
            .new_mask = mh_idpool_keep(&journal->masks, action->cpus),
            .since_ticks = mh_boot_ticks(),
        };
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

void mh_affinity_apply(struct mh_actor *actor, const struct mh_model *model, struct mh_action *action)
{
    const struct mh_process *checked = NULL;
    bool may_touch = false;
    MH_EACH(each, action->threads) {
        struct mh_thread *thread = each->thread;
        struct mh_affinity_record *record =
            action->kind == MH_ACTION_RELEASE ? &actor->journal.affinities.items[thread->record] : NULL;
        if (each->process != checked)
            may_touch = record || mh_actor_may_touch(actor, model, each->process);
        checked = each->process;
        /* Someone may have pinned it since it was read. */
        struct mh_idset mask = { 0 };
        if (!may_touch || !mh_task_is_same(actor->root, thread->tid, thread->start_ticks) ||
            mh_task_get_affinity(thread->tid, &mask) < 0 || !mh_idset_equal(&mask, thread->mask))
            continue;
        int r = mh_task_set_affinity(thread->tid, record ? record->old_mask : action->cpus);
        if (r < 0) {
            action->error = r == -ESRCH ? action->error : r;
            continue;
        }
        /* The next claim may come before the thread is read again. */
        action->done_threads++;
        thread->mask = record ? model->cgroups.items[each->process->cgroup].cpus : action->cpus;
        thread->owner = record ? MH_MASK_FREE : MH_MASK_OURS;
        if (record)
            mark_released(record, thread->tid);
    }
}
