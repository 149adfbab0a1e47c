/* Finds which thread writes to which memory, from the page faults that follow write protection. */
#include "trace.h"
#include "memherd/base/clock.h"
#include "memherd/sample/look.h"
#include "pace.h"

#include <errno.h>

#define BUSY_CPUS 0.02
#define MOST_LOGS 1024
/* A trace ends when this share of the hot memory has faulted, or no more does. */
#define ENOUGH_SHARE 0.9
#define LONGEST_INTERVALS 32
/* Before the first trace has been timed: what write-protecting one page table entry takes. */
#define ENTRIES_A_USEC 50

static int open_logs(struct mh_process *process, uint64_t period, size_t *log_count)
{
    MH_EACH(thread, process->threads) {
        struct mh_thread_log entry = { .tid = thread->tid };
        if (thread->demand_cpus < BUSY_CPUS || *log_count == MOST_LOGS)
            continue;
        int r = mh_fault_log_open(thread->tid, period, &entry.log);
        if (r == -ESRCH)
            continue;
        if (r < 0)
            return r;
        MH_PUSH(process->survey->logs, entry);
        ++*log_count;
    }
    return 0;
}

int mh_look_for_owners(struct mh_sampler *sampler, struct mh_set *set, uint64_t *stall_usec)
{
    uint64_t busy_count = 0;
    MH_EACH_THREAD(thread, set)
        busy_count += thread->demand_cpus >= BUSY_CPUS;
    /* A log has room for twice a thread's even share. */
    uint64_t period = 1 + set->hot_folios / (MH_MAX(busy_count, 1) * (MH_FAULT_LOG_ENTRIES / 2));

    size_t log_count = 0;
    *stall_usec = 0;
    MH_EACH(slot, set->processes) {
        struct mh_process *process = *slot;
        struct mh_survey *survey = process->survey;
        const struct mh_cgroup *cgroup = &sampler->model.cgroups.items[process->cgroup];
        mh_pace(sampler);
        if (!mh_cgroup_holds(sampler->root, sampler->fs, cgroup->path, cgroup->id, process->pid) ||
            !mh_task_is_same(sampler->root, process->pid, process->start_ticks))
            continue;
        int r = open_logs(process, period, &log_count);
        if (r == 0 && survey->logs.count) {
            uint64_t started_usec = mh_cpu_usec();
            r = mh_faults_arm(sampler->root, process->live_tid);
            uint64_t took_usec = MH_MAX(mh_cpu_usec() - started_usec, 1);
            /* The shortest, since whatever else the machine does can only add to it. */
            if (!survey->trace_stall_usec || took_usec < survey->trace_stall_usec ||
                process->resident_bytes > survey->traced_bytes + survey->traced_bytes / 8) {
                survey->trace_stall_usec = took_usec;
                survey->traced_bytes = process->resident_bytes;
            }
            survey->traced_at_usec = mh_now_usec();
            survey->trace_period = period;
            survey->logged_faults = 0;
            *stall_usec = MH_MAX(*stall_usec, took_usec);
        }
        if (r < 0 && r != -ESRCH) {
            mh_survey_close_logs(survey);
            return r;
        }
    }
    return 0;
}

static int compare_page_to_area(const void *key, const void *item)
{
    uint64_t page = *(const uint64_t *)key;
    const struct mh_area *area = item;
    return page < area->first.page + area->shift ? -1 : page >= area->end_page + area->shift;
}

static void read_logs(const struct mh_model *model, struct mh_survey *survey, struct mh_touches *touches)
{
    MH_AUTO(mh_freep) uint64_t *addresses = MH_NEW(uint64_t, MH_FAULT_LOG_ENTRIES);
    MH_EACH(entry, survey->logs) {
        size_t count = mh_fault_log_read(entry->log, addresses);
        for (size_t i = 0; i < count; i++) {
            uint64_t page = addresses[i] / model->page_bytes;
            const struct mh_area *area = MH_FIND(survey->areas, &page, compare_page_to_area);
            if (area)
                MH_PUSH(touches->list, (struct mh_touch){ .at = { area->first.object, page - area->shift },
                                                          .tid = entry->tid });
        }
    }
    mh_survey_close_logs(survey);
}

static uint64_t predict_stall_usec(const struct mh_model *model, const struct mh_set *set,
                                   const struct mh_process *process)
{
    const struct mh_survey *survey = process->survey;
    if (survey->trace_stall_usec)
        return mh_scale(survey->trace_stall_usec, mh_share(process->resident_bytes, survey->traced_bytes));
    uint64_t hot_pages = mh_set_hot_bytes(set) / model->page_bytes;
    double entries_a_page = hot_pages ? mh_share(set->hot_folios, hot_pages) : 1;
    return mh_scale(process->resident_bytes / model->page_bytes, entries_a_page) / ENTRIES_A_USEC;
}

/* A job that sweeps its memory slowly takes several intervals to show all of it. */
static bool has_run_enough(const struct mh_model *model, const struct mh_set *set)
{
    uint64_t faults = 0;
    uint64_t faults_before = 0;
    uint64_t age_usec = UINT64_MAX;
    MH_EACH(process, set->processes) {
        struct mh_survey *survey = (*process)->survey;
        if (!survey->logs.count)
            continue;
        faults_before += survey->logged_faults;
        survey->logged_faults = 0;
        MH_EACH(entry, survey->logs)
            survey->logged_faults += mh_fault_log_length(entry->log) * survey->trace_period;
        faults += survey->logged_faults;
        age_usec = MH_MIN(age_usec, mh_excess(model->now_usec, survey->traced_at_usec));
    }
    if (age_usec < model->settings.interval_usec / 2)
        return false;
    return faults >= mh_scale(set->hot_folios, ENOUGH_SHARE) ||
           faults - faults_before <= faults / LONGEST_INTERVALS ||
           age_usec >= LONGEST_INTERVALS * model->settings.interval_usec;
}

void mh_trace_collect(const struct mh_model *model, struct mh_set *set)
{
    bool is_over = has_run_enough(model, set);
    MH_EACH(process, set->processes) {
        struct mh_survey *survey = (*process)->survey;
        uint64_t stall_usec = predict_stall_usec(model, set, *process);
        set->trace_stall_usec = MH_MAX(set->trace_stall_usec, stall_usec);
        set->is_traced |= survey->logs.count && !is_over;
        set->has_touches |= survey->logs.count && is_over;
        if (survey->logs.count && is_over)
            read_logs(model, survey, &set->touches);
    }
    MH_SORT(set->touches.list, mh_compare_page_ids);
}
