#include "tasks.h"
#include "memherd/base/clock.h"
#include "memherd/base/qemu.h"
#include "memherd/kernel/task.h"
#include "turn.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A turn is never so short that reading the group's counters is most of it. */
#define LEAST_TASKS_A_TURN 32
/* Reading the CPU clock is a system call, so one serves for this many tasks. */
#define TASKS_A_CHECK 8

struct pass {
    struct mh_sampler *sampler;
    struct mh_group *group;
    uint64_t cpu_deadline_usec;
    size_t task_count;
    bool is_cut_short;
    int failure; /* after which the rest stay as they were */
};

void mh_process_free(struct mh_group *group, struct mh_process *process)
{
    mh_heat_forget_process(group, process);
    MH_CLEAR(process->threads);
    free(process);
}

static uint64_t age_usec(uint64_t start_ticks)
{
    return mh_excess(mh_boot_ticks(), start_ticks) * mh_tick_usec();
}

/* Whether the pass gets to this task. If it has run out of time, the next begins here. */
static bool reaches(struct pass *pass, pid_t pid, pid_t tid)
{
    if (pass->is_cut_short)
        return false;
    if (++pass->task_count % TASKS_A_CHECK)
        return true;
    mh_pace(&pass->sampler->meter);
    pass->is_cut_short = pass->task_count >= LEAST_TASKS_A_TURN && mh_cpu_usec() >= pass->cpu_deadline_usec;
    if (pass->is_cut_short)
        pass->group->turn->cursor = (struct mh_task_cursor){ pid, tid };
    return !pass->is_cut_short;
}

/* `before` is all zeroes for a thread that was born since the last reading. */
static void measure_cpu(const struct mh_thread *before, uint64_t elapsed_usec, struct mh_thread *thread)
{
    uint64_t run_usec = MH_MIN(mh_excess(thread->run_usec, before->run_usec), elapsed_usec);
    uint64_t wait_usec = mh_excess(thread->wait_usec, before->wait_usec);
    thread->used_cpus = mh_share(run_usec, elapsed_usec);

    /* Of the time that it did not spend in a queue, the share that it ran. */
    uint64_t unqueued_usec = MH_MAX(mh_excess(elapsed_usec, wait_usec), elapsed_usec / 16);
    thread->demand_cpus = mh_share(run_usec, MH_MAX(unqueued_usec, run_usec));
}

static int read_mask(struct mh_model *model, const struct mh_process *process, struct mh_thread *thread)
{
    struct mh_idset mask = { 0 };
    MH_TRY(mh_task_get_affinity(thread->tid, &mask));
    thread->mask = mh_model_keep_mask(model, &mask);
    mh_idset_or(&mask, &model->isolated_cpus);
    thread->is_pinned = !mh_idset_covers(&mask, model->cgroups.items[process->cgroup].cpus);
    return 0;
}

/* `known` may be NULL. Returns 0, a failure, or -ESRCH for a thread that has gone. */
static int read_thread(struct mh_sampler *sampler, const struct mh_process *process,
                       const struct mh_task_stat *leader, const struct mh_thread *known,
                       struct mh_thread *thread)
{
    struct mh_model *model = &sampler->model;
    bool has_wait =
        MH_TRY(mh_task_read_times(sampler->root, thread->tid, &thread->run_usec, &thread->wait_usec)) == 0;
    thread->read_at_usec = mh_now_usec();
    double share =
        known ? MH_MIN(mh_share(thread->read_at_usec - known->read_at_usec, model->settings.interval_usec), 1)
              : 1;
    /* Most threads sleep, and one that has not run is where and what it was. */
    if (known && has_wait && thread->run_usec == known->run_usec) {
        thread->start_ticks = known->start_ticks;
        thread->vcpu = known->vcpu;
        thread->is_real_time = known->is_real_time;
        thread->cpu = known->cpu;
        thread->node = known->node;
        thread->node_cycles = known->node_cycles + 1;
        thread->post = known->post;
        mh_thread_note_demand(thread, known, share);
        return read_mask(model, process, thread);
    }

    struct mh_task_stat stat = *leader;
    if ((thread->tid != process->pid && MH_TRY(mh_task_read_stat(sampler->root, thread->tid, &stat)) < 0) ||
        mh_task_is_dead(&stat))
        return -ESRCH;
    struct mh_thread before =
        known && known->start_ticks == stat.start_ticks ? *known : (struct mh_thread){ 0 };
    thread->start_ticks = stat.start_ticks;
    thread->is_young = !before.tid && age_usec(stat.start_ticks) < model->settings.interval_usec;
    thread->post = before.post;
    thread->vcpu = mh_qemu_vcpu_index(stat.name);
    thread->is_real_time = !mh_task_is_time_shared(thread->tid);
    thread->cpu = stat.cpu;
    thread->node = mh_topology_node_of_cpu(&model->topology, stat.cpu);
    thread->node_cycles = thread->node == before.node ? before.node_cycles + 1 : 1;
    if (!has_wait)
        thread->run_usec = stat.cpu_ticks * mh_tick_usec();
    uint64_t since_usec = before.tid ? before.read_at_usec : process->read_at_usec;
    uint64_t elapsed_usec = since_usec ? thread->read_at_usec - since_usec : 0;
    measure_cpu(&before, before.tid ? elapsed_usec : MH_MAX(age_usec(stat.start_ticks), elapsed_usec),
                thread);
    if (!has_wait && stat.state == 'R' && thread->used_cpus > 0)
        thread->demand_cpus = MH_MAX(thread->used_cpus, (before.demand_cpus + 1) / 2);
    /* The first reading of a process covers the thread's whole life. */
    before.floor_cpus = since_usec ? before.floor_cpus : thread->demand_cpus;
    mh_thread_note_demand(thread, &before, share);
    return read_mask(model, process, thread);
}

static void read_threads(struct pass *pass, struct mh_process *process, const struct mh_task_stat *leader,
                         pid_t first_tid)
{
    MH_AUTO(mh_array_freep) struct mh_pids tids = { 0 };
    if (leader->thread_count > 1)
        mh_keep_failure(&pass->failure, mh_task_list_threads(pass->sampler->root, process->pid, &tids));
    else
        MH_PUSH(tids.list, process->pid);
    if (pass->failure)
        return;
    MH_SORT(tids.list, mh_compare_pids);

    __typeof__(process->threads) threads = { 0 };
    MH_EACH(tid, tids.list) {
        const struct mh_thread *known = MH_FIND(process->threads, tid, mh_compare_pids);
        struct mh_thread thread = { .tid = *tid };
        bool is_read = *tid >= first_tid && !pass->failure && reaches(pass, process->pid, *tid);
        if (is_read &&
            mh_keep_failure(&pass->failure, read_thread(pass->sampler, process, leader, known, &thread)))
            MH_PUSH(threads, thread);
        else if (known && (!is_read || pass->failure))
            MH_PUSH(threads, *known);
    }
    process->has_demand |= process->threads.count > 0 && !first_tid;
    MH_CLEAR(process->threads);
    MH_FIT(threads);
    process->threads = threads;
}

/* Threads do not change their names, so those are read only when one has come or gone. */
static int find_migration(const struct mh_root *root, struct mh_process *process, const char *name)
{
    if (!mh_starts_with(name, "qemu") && strcmp(name, "kvm") != 0)
        return 0;
    MH_AUTO(mh_array_freep) struct mh_pids tids = { 0 };
    MH_TRY(mh_task_list_threads(root, process->pid, &tids));
    uint64_t hash = 0;
    MH_EACH(tid, tids.list)
        hash ^= mh_hash((uint64_t)*tid);
    if (hash == process->thread_hash)
        return 0;
    bool is_migrating = false;
    MH_EACH(tid, tids.list) {
        struct mh_task_stat stat;
        is_migrating |=
            MH_TRY(mh_task_read_stat(root, *tid, &stat)) == 0 && mh_qemu_is_migration_thread(stat.name);
    }
    process->is_migrating = is_migrating;
    process->thread_hash = hash;
    return 0;
}

/* Nothing else shows that the cache of files which are not open is in use. */
static int count_reads(const struct mh_root *root, struct mh_group *group, struct mh_process *process)
{
    MH_AUTO(mh_freep) char *text = NULL;
    if (mh_unmapped_cache(&group->counters) < group->cache.bytes + MH_NOTABLE_BYTES ||
        MH_TRY(mh_task_read(root, process->pid, "io", &text)) < 0)
        return 0;
    uint64_t bytes = mh_key_or_zero(text, "rchar") + 1;
    bool is_new = process->age_usec < group->elapsed_usec;
    group->read_bytes += process->read_bytes || is_new ? (double)mh_excess(bytes, process->read_bytes) : 0;
    process->read_bytes = bytes;
    return 0;
}

static void read_process(struct pass *pass, struct mh_process *process, const struct mh_task_stat *leader,
                         pid_t first_tid)
{
    struct mh_sampler *sampler = pass->sampler;
    struct mh_task_stat live = *leader;
    uint64_t now_usec = mh_now_usec();
    process->live_tid = process->pid;
    mh_keep_failure(&pass->failure, mh_task_find_live(sampler->root, &process->live_tid, &live));
    mh_keep_failure(&pass->failure, find_migration(sampler->root, process, leader->name));
    if (pass->failure)
        return;
    process->resident_bytes = mh_task_is_dead(&live) ? 0 : live.resident_pages * sampler->model.page_bytes;
    process->virtual_bytes = live.virtual_bytes;
    process->parent = leader->parent;
    process->age_usec = age_usec(process->start_ticks);
    mh_keep_failure(&pass->failure, count_reads(sampler->root, pass->group, process));
    if (mh_group_moves_pages(pass->group)) {
        read_threads(pass, process, leader, first_tid);
    } else {
        MH_CLEAR(process->threads);
        process->has_demand = false;
    }
    process->read_at_usec = now_usec;
    int r =
        pass->is_cut_short || pass->failure ? 0 : mh_heat_read_process(&sampler->meter, pass->group, process);
    /* Reading its mappings counts for many tasks. */
    if (mh_keep_failure(&pass->failure, r) && r)
        pass->task_count = (pass->task_count / TASKS_A_CHECK + 2) * TASKS_A_CHECK - 1;
}

/* Returns NULL for a process that has gone, or is not known yet. */
static struct mh_process *visit(struct pass *pass, const struct mh_sighting *sighting,
                                struct mh_task_cursor first)
{
    struct mh_process *process = mh_group_find_process(pass->group, sighting->pid);
    pid_t first_tid = sighting->pid == first.pid ? first.tid : 0;
    if (sighting->pid < first.pid || pass->failure || !reaches(pass, sighting->pid, first_tid))
        return process;
    struct mh_task_stat stat = { 0 };
    if (!mh_keep_failure(&pass->failure, mh_task_read_stat(pass->sampler->root, sighting->pid, &stat)) ||
        stat.is_kernel_thread)
        return pass->failure ? process : NULL;
    if (!process || process->start_ticks != stat.start_ticks) {
        process = MH_NEW(struct mh_process, 1);
        *process = (struct mh_process){
            .pid = sighting->pid, .live_tid = sighting->pid, .start_ticks = stat.start_ticks, .set = -1
        };
    }
    process->cgroup = sighting->cgroup;
    read_process(pass, process, &stat, first_tid);
    return process;
}

int mh_tasks_update(struct mh_sampler *sampler, struct mh_group *group, struct mh_sightings *sightings,
                    uint64_t cpu_deadline_usec)
{
    struct mh_turn *turn = group->turn;
    struct pass pass = { .sampler = sampler, .group = group, .cpu_deadline_usec = cpu_deadline_usec };
    struct mh_task_cursor first = turn->cursor;
    turn->cursor = (struct mh_task_cursor){ 0 };
    MH_SORT(sightings->list, mh_compare_pids);
    MH_EACH(process, group->processes)
        (*process)->cgroup = -1;

    __typeof__(group->processes) processes = { 0 };
    pid_t own_pid = getpid();
    MH_EACH(sighting, sightings->list) {
        if (sighting->pid == own_pid ||
            (sighting > sightings->list.items && sighting[-1].pid == sighting->pid))
            continue;
        struct mh_process *process = visit(&pass, sighting, first);
        if (process) {
            process->cgroup = sighting->cgroup;
            MH_PUSH(processes, process);
        }
    }

    MH_EACH(process, group->processes)
        if ((*process)->cgroup < 0)
            mh_process_free(group, *process);
    MH_CLEAR(group->processes);
    MH_FIT(processes);
    group->processes = processes;
    return pass.failure ? pass.failure : !pass.is_cut_short;
}
