#include "memherd/base/clock.h"
#include "memherd/kernel/memcg.h"
#include "settings.h"

#include <errno.h>
#include <string.h>

/* A record with no thread left waits this long for a child that was being born as the last one changed. */
#define LINGER_CYCLES 2
#define UNDO_PASSES 8

/* The kernel cuts a mask down to the cpuset, and gives the whole cpuset where nothing would be left. */
static bool is_recorded_mask(const struct mh_idset *mask, const struct mh_affinity_record *record,
                             const struct mh_idset *cpuset)
{
    struct mh_idset cut = record->new_mask;
    mh_idset_and(&cut, cpuset);
    return mh_idset_equal(mask, &record->new_mask) ||
           mh_idset_equal(mask, mh_idset_is_empty(&cut) ? cpuset : &cut);
}

static int undo_thread(const struct mh_actor *actor, const struct mh_affinity_record *record,
                       const struct mh_idset *cpuset, struct mh_task_id thread)
{
    struct mh_idset mask = { 0 };
    struct mh_idset after = { 0 };
    if (mh_task_get_affinity(thread.tid, &mask) < 0 || !is_recorded_mask(&mask, record, cpuset) ||
        !mh_task_is_same(actor->root, thread.tid, thread.start_ticks))
        return 0;
    int r = mh_task_set_affinity(thread.tid, &record->old_mask);
    /* EINVAL: its cpuset has none of the old CPUs now, and the kernel has already given it others. */
    if (r < 0)
        return r == -ESRCH || r == -EINVAL ? 0 : r;
    mh_task_get_affinity(thread.tid, &after);
    return !mh_idset_equal(&mask, &after);
}

/* The effective cpuset, which is the nearest ancestor's where the controller is off. */
static void read_cpuset(const struct mh_actor *actor, const char *path, struct mh_idset *cpus)
{
    MH_AUTO(mh_freep) char *ancestor = mh_strdup(path);
    for (;;) {
        MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, ancestor, 0);
        struct mh_idset node_ids;
        if (mh_memcg_read_cpuset(fd, cpus, &node_ids) == 0)
            return;
        if (!*ancestor)
            break;
        char *slash = strrchr(ancestor, '/');
        *(slash ? slash : ancestor) = '\0';
    }
    mh_idset_fill(cpus);
}

static void list_heirs(const struct mh_actor *actor, const struct mh_affinity_record *record, int cgroup_fd,
                       struct mh_affinity_record *heirs)
{
    struct mh_pids pids = { 0 };
    struct mh_pids tids = { 0 };
    mh_memcg_read_processes(cgroup_fd, &pids);
    MH_EACH(pid, pids.list)
        mh_task_list_threads(actor->root, *pid, &tids);
    MH_EACH(tid, tids.list) {
        struct mh_task_stat stat = { 0 };
        if (mh_task_read_stat(actor->root, *tid, &stat) == 0 && stat.start_ticks >= record->since_ticks)
            MH_PUSH(heirs->threads, (struct mh_task_id){ *tid, stat.start_ticks });
    }
    MH_CLEAR(pids.list);
    MH_CLEAR(tids.list);
}

static int undo_threads(const struct mh_actor *actor, const struct mh_affinity_record *record,
                        const struct mh_affinity_record *list, const struct mh_idset *cpuset, int *error)
{
    int count = 0;
    MH_EACH(thread, list->threads) {
        int r = undo_thread(actor, record, cpuset, *thread);
        if (r < 0)
            *error = r;
        else
            count += r;
    }
    return count;
}

int mh_affinity_undo(const struct mh_actor *actor, const struct mh_affinity_record *record,
                     const struct mh_place_of_cgroup *cgroup)
{
    struct mh_idset cpuset;
    read_cpuset(actor, cgroup ? cgroup->path : "", &cpuset);
    int error = 0;
    int count = undo_threads(actor, record, record, &cpuset, &error);

    /* A thread can hand the mask on just before it is given its own back, so this goes on until none has. */
    MH_AUTO(mh_close_fd) int fd = cgroup ? mh_cgroup_open(actor->fs, cgroup->path, cgroup->id) : -1;
    for (int pass = 0, changed = 1; fd >= 0 && changed && pass < UNDO_PASSES; pass++) {
        struct mh_affinity_record heirs = { 0 };
        list_heirs(actor, record, fd, &heirs);
        changed = undo_threads(actor, record, &heirs, &cpuset, &error);
        count += changed;
        MH_CLEAR(heirs.threads);
    }
    return error ? error : count;
}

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
            (struct mh_task_id){ thread->tid, thread->start_ticks });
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
    size_t record_count;               /* before any was added */
};

static bool is_steered(const struct mh_group *group)
{
    return group && group->settings.place == MH_PLACE_ON && !group->settings.dry_run;
}

/* The record that a thread's mask comes from, or NULL. A thread that was moving from one of memherd's masks
 * to another is listed twice. */
static const struct mh_affinity_record *find_origin(struct claim *claim, const struct mh_group *group,
                                                    const struct mh_idset *cpuset,
                                                    const struct mh_thread *thread, bool *is_listed)
{
    const struct mh_affinity_record *records = claim->actor->journal.affinities.items;
    const struct mh_affinity_record *origin = NULL;
    struct listing *listing = MH_FIND(claim->listings, &thread->tid, mh_compare_pids);
    while (listing && listing > claim->listings.items && listing[-1].thread.tid == thread->tid)
        listing--;
    for (; listing && listing <= MH_LAST(claim->listings) && listing->thread.tid == thread->tid; listing++) {
        listing->is_seen = true;
        if (listing->thread.start_ticks == thread->start_ticks &&
            is_recorded_mask(thread->mask, &records[listing->record], cpuset))
            origin = &records[listing->record];
    }
    *is_listed = origin;
    for (size_t i = 0; !origin && thread->owner == MH_MASK_PIN && i < claim->record_count; i++)
        if (records[i].group_id == group->id && thread->start_ticks >= records[i].since_ticks &&
            mh_idset_equal(thread->mask, &records[i].new_mask))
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
        const struct mh_affinity_record *origin = find_origin(claim, group, cgroup->cpus, thread, &is_listed);
        if (!origin)
            continue;
        bool stays = origin->cgroup_id == cgroup->id && origin->group_id == group->id;
        journal->is_unsaved |= !is_listed || !stays;
        listed_count += is_listed;
        thread->owner = MH_MASK_OURS;
        if (stays) {
            thread->record = (int)(origin - journal->affinities.items);
            MH_PUSH(journal->affinities.items[thread->record].threads,
                    (struct mh_task_id){ thread->tid, thread->start_ticks });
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
static void prune(struct mh_actor *actor, const struct mh_model *model, const struct mh_cgroup_index *index)
{
    struct mh_journal *journal = &actor->journal;
    size_t kept = 0;
    MH_EACH(record, journal->affinities) {
        const struct mh_place_of_cgroup *cgroup = mh_cgroup_index_find(index, record->cgroup_id);
        bool is_done = record->threads.count == 0 && ++record->empty_cycles > LINGER_CYCLES;
        if (record->threads.count)
            record->empty_cycles = 0;
        if (!cgroup || !is_steered(model->cgroups.items[cgroup->index].group)) {
            int r = mh_affinity_undo(actor, record, cgroup);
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
    prune(actor, model, index);
    struct claim claim = { .actor = actor, .model = model, .record_count = journal->affinities.count };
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
        if (!listing->is_seen && undo_thread(actor, record, &model->topology.cpus, listing->thread) > 0)
            mh_report_undo(mh_cgroup_index_find(index, record->cgroup_id), "affinity", 1, "left_the_group");
    }
    /* Whatever was born before the last cycle has been seen, so an equal mask on it is someone's pin. */
    MH_EACH(record, journal->affinities)
        record->since_ticks = MH_MAX(record->since_ticks, actor->claimed_ticks);
    MH_CLEAR(claim.listings);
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

static void delist(struct mh_affinity_record *record, pid_t tid)
{
    size_t kept = 0;
    MH_EACH(thread, record->threads)
        if (thread->tid != tid)
            record->threads.items[kept++] = *thread;
    record->threads.count = kept;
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
        if (r == 0 && record) {
            delist(record, thread->tid);
            actor->journal.is_unsaved = true;
        }
    }
}
