#include "tasks.h"
#include "memherd/base/clock.h"
#include "memherd/base/qemu.h"
#include "memherd/kernel/task.h"
#include "survey.h"
#include "tracker.h"

#include <stdlib.h>
#include <unistd.h>

void mh_process_free(struct mh_process *process)
{
    mh_survey_free(process->survey);
    MH_CLEAR(process->threads);
    free(process);
}

static bool is_dead(const struct mh_task_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

static uint64_t age_usec(uint64_t start_ticks)
{
    return mh_excess(mh_boot_ticks(), start_ticks) * mh_tick_usec();
}

/* `before` is all zeroes for a thread that was born since the last reading. */
static void measure_cpu(const struct mh_root *root, const struct mh_task_stat *stat,
                        const struct mh_thread *before, uint64_t elapsed_usec, struct mh_thread *thread)
{
    bool has_wait = mh_task_read_times(root, thread->tid, &thread->run_usec, &thread->wait_usec) == 0;
    if (!has_wait)
        thread->run_usec = stat->cpu_ticks * mh_tick_usec();
    uint64_t run_usec = MH_MIN(mh_excess(thread->run_usec, before->run_usec), elapsed_usec);
    uint64_t wait_usec = mh_excess(thread->wait_usec, before->wait_usec);
    thread->used_cpus = mh_share(run_usec, elapsed_usec);

    /* Of the time that it did not spend in a queue, the share that it ran. */
    uint64_t unqueued_usec = MH_MAX(mh_excess(elapsed_usec, wait_usec), elapsed_usec / 16);
    thread->demand_cpus = mh_share(run_usec, MH_MAX(unqueued_usec, run_usec));
    if (!has_wait && stat->state == 'R' && run_usec)
        thread->demand_cpus = MH_MAX(thread->used_cpus, (before->demand_cpus + 1) / 2);
}

static void read_mask(struct mh_model *model, const struct mh_process *process, struct mh_thread *thread)
{
    struct mh_idset mask = { 0 };
    mh_task_get_affinity(thread->tid, &mask);
    thread->mask = mh_model_keep_mask(model, &mask);
    mh_idset_or(&mask, &model->isolated_cpus);
    bool is_free = mh_idset_covers(&mask, model->cgroups.items[process->cgroup].cpus);
    thread->owner = is_free ? MH_MASK_FREE : MH_MASK_PIN;
}

static void read_threads(struct mh_sampler *sampler, struct mh_process *process,
                         const struct mh_task_stat *leader, uint64_t elapsed_usec)
{
    struct mh_model *model = &sampler->model;
    struct mh_pids tids = { 0 };
    if (leader->thread_count > 1)
        mh_task_list_threads(sampler->root, process->pid, &tids);
    else
        MH_PUSH(tids.list, process->pid);
    MH_SORT(tids.list, mh_compare_pids);

    __typeof__(process->threads) threads = { 0 };
    MH_EACH(tid, tids.list) {
        struct mh_task_stat stat = *leader;
        if ((*tid != process->pid && mh_task_read_stat(sampler->root, *tid, &stat) < 0) || is_dead(&stat))
            continue;
        const struct mh_thread *known = MH_FIND(process->threads, tid, mh_compare_pids);
        struct mh_thread before =
            known && known->start_ticks == stat.start_ticks ? *known : (struct mh_thread){ 0 };
        struct mh_thread thread = {
            .tid = *tid,
            .start_ticks = stat.start_ticks,
            .vcpu = mh_qemu_vcpu_index(stat.name),
            .node = mh_topology_node_of_cpu(&model->topology, stat.cpu),
        };
        thread.node_cycles = thread.node == before.node ? before.node_cycles + 1 : 1;
        uint64_t lifetime_usec = MH_MAX(age_usec(stat.start_ticks), elapsed_usec);
        measure_cpu(sampler->root, &stat, &before, before.tid ? elapsed_usec : lifetime_usec, &thread);
        read_mask(model, process, &thread);
        MH_PUSH(threads, thread);
    }
    process->has_demand = process->threads.count > 0;
    MH_CLEAR(process->threads);
    process->threads = threads;
    MH_CLEAR(tids.list);
}

/* Once the first thread has exited, only the others show the process's memory. */
static bool find_live_thread(const struct mh_root *root, struct mh_process *process,
                             struct mh_task_stat *stat)
{
    process->live_tid = process->pid;
    if (!is_dead(stat))
        return true;
    struct mh_pids tids = { 0 };
    mh_task_list_threads(root, process->pid, &tids);
    MH_EACH(tid, tids.list)
        if (is_dead(stat) && mh_task_read_stat(root, *tid, stat) == 0)
            process->live_tid = *tid;
    MH_CLEAR(tids.list);
    return !is_dead(stat);
}

static void read_process(struct mh_sampler *sampler, const struct mh_group *group, struct mh_process *process,
                         const struct mh_task_stat *leader)
{
    struct mh_task_stat live = *leader;
    uint64_t now_usec = mh_now_usec();
    uint64_t elapsed_usec = process->read_at_usec ? now_usec - process->read_at_usec : 0;
    bool is_alive = find_live_thread(sampler->root, process, &live);
    process->resident_bytes = is_alive ? live.resident_pages * sampler->model.page_bytes : 0;
    process->parent = leader->parent;
    process->age_usec = age_usec(process->start_ticks);
    process->children_cpus =
        mh_share(mh_excess(leader->children_ticks, process->children_ticks) * mh_tick_usec(), elapsed_usec);
    process->children_ticks = leader->children_ticks;
    process->read_at_usec = now_usec;
    if (group->settings.place != MH_PLACE_OFF)
        read_threads(sampler, process, leader, elapsed_usec);
    else
        MH_CLEAR(process->threads);
}

double mh_tasks_update(struct mh_sampler *sampler, struct mh_group *group, struct mh_sightings *sightings)
{
    MH_SORT(sightings->list, mh_compare_pids);
    MH_EACH(process, group->processes)
        (*process)->cgroup = -1;

    __typeof__(group->processes) processes = { 0 };
    double used_cpus = 0;
    pid_t own_pid = getpid();
    MH_EACH(sighting, sightings->list) {
        struct mh_task_stat stat = { 0 };
        if (sighting->pid == own_pid || (processes.count && (*MH_LAST(processes))->pid == sighting->pid) ||
            mh_task_read_stat(sampler->root, sighting->pid, &stat) < 0 || stat.is_kernel_thread)
            continue;
        struct mh_process *process = mh_group_find_process(group, sighting->pid);
        if (!process || process->start_ticks != stat.start_ticks) {
            process = MH_NEW(struct mh_process, 1);
            *process =
                (struct mh_process){ .pid = sighting->pid, .start_ticks = stat.start_ticks, .set = -1 };
        }
        process->cgroup = sighting->cgroup;
        read_process(sampler, group, process, &stat);
        MH_EACH(thread, process->threads)
            used_cpus += thread->used_cpus;
        MH_PUSH(processes, process);
    }

    MH_EACH(process, group->processes) {
        if ((*process)->cgroup >= 0)
            continue;
        group->tracker->regions_are_stale |= (*process)->survey != NULL;
        mh_process_free(*process);
    }
    MH_CLEAR(group->processes);
    group->processes = processes;
    return used_cpus;
}
