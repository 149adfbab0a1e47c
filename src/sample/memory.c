#include "memory.h"
#include "cadence.h"
#include "pace.h"
#include "sets.h"
#include "tally.h"
#include "trace.h"
#include "vetting.h"
#include "window.h"

/* All groups share one pool. 2,048 samples give a share to about 2%. */
#define POOL_SAMPLES 131072
#define MOST_SAMPLES 2048
#define FEWEST_SAMPLES 32
/* A short budget takes no group below this: it is sampled less often instead. */
#define FAIR_SAMPLES 512
/* What samples may take of memherd's own memory: a part of this pool, and one for so much of the group's. */
#define FREE_SAMPLES 16384
#define BYTES_A_SAMPLE MH_MIB
/* A smaller change than this part of the group waits for the next reading of all samples. */
#define CHANGE_PARTS 64

static size_t choose_sample_count(const struct mh_sampler *sampler, const struct mh_group *group)
{
    const struct mh_model *model = &sampler->model;
    uint64_t share = POOL_SAMPLES / model->groups.count;
    uint64_t bytes = 0;
    MH_EACH(process, group->processes)
        bytes += (*process)->resident_bytes;
    bytes = group->has_counters ? MH_MIN(bytes, group->counters.charged_bytes) : bytes;
    share = MH_MIN(share, FREE_SAMPLES / model->groups.count + bytes / BYTES_A_SAMPLE);
    /* Only protection acts on the estimate itself; the others look closer first. */
    share = MH_MIN(share, group->settings.protect == MH_PROTECT_OFF ? MOST_SAMPLES : 2 * MOST_SAMPLES);

    /* The pool is no larger than one interval's budget can read. */
    double budget_usec = model->settings.cpu_budget_pct / 100 * (double)model->settings.interval_usec;
    if (budget_usec > 0 && sampler->sample_cost_usec > 0)
        share =
            MH_MIN(share, MH_MAX(mh_scale(1, budget_usec / sampler->sample_cost_usec) / model->groups.count,
                                 FAIR_SAMPLES));
    return MH_MAX(share, FEWEST_SAMPLES);
}

static void rebuild(const struct mh_sampler *sampler, struct mh_group *group)
{
    struct mh_tracker *tracker = group->tracker;
    if (!tracker->regions_are_stale)
        return;
    mh_tracker_rebuild(&sampler->model, group, choose_sample_count(sampler, group));
    if (tracker->unread_count > tracker->samples.count / CHANGE_PARTS ||
        tracker->unread_bytes > group->total.resident_bytes / CHANGE_PARTS)
        group->changed_at_usec = group->shifted_at_usec = sampler->model.now_usec;
}

static bool needs_samples(const struct mh_group *group)
{
    return group->source == MH_SOURCE_IDLE || group->settings.place != MH_PLACE_OFF || !group->has_counters;
}

static void survey(struct mh_sampler *sampler, struct mh_group *group, struct mh_process *process, bool vets)
{
    const struct mh_survey *before = process->survey;
    if (mh_survey_has_changed(process))
        group->tracker->unread_bytes += before && !before->is_doubted
                                            ? mh_distance(process->resident_bytes, before->resident_bytes)
                                            : process->resident_bytes;
    mh_survey_take(sampler, process, vets);
    group->tracker->regions_are_stale = true;
    mh_pace(sampler);
}

bool mh_memory_survey(struct mh_sampler *sampler, struct mh_group *group, struct mh_process *process)
{
    bool is_probed = group->source == MH_SOURCE_PRESSURE && group->settings.reclaim != MH_RECLAIM_OFF;
    if ((!needs_samples(group) && !is_probed) || !mh_survey_is_due(&sampler->model, process))
        return false;
    /* A policy that keeps a set from being placed is looked for again, as no action would have that done. */
    bool vets = group->settings.place != MH_PLACE_OFF && process->survey && process->survey->policy_bytes &&
                mh_vetting_is_due(&sampler->model, process);
    survey(sampler, group, process, vets);
    return true;
}

bool mh_look_for_policies(struct mh_sampler *sampler, struct mh_group *group, const struct mh_set *set)
{
    uint64_t policy_bytes = 0;
    MH_EACH(process, set->processes) {
        if (mh_vetting_is_due(&sampler->model, *process))
            survey(sampler, group, *process, true);
        policy_bytes += (*process)->survey->policy_bytes;
    }
    rebuild(sampler, group);
    mh_survey_close_pagemaps(group);
    return !mh_trouble_take() && policy_bytes <= set->policy_bytes + set->resident_bytes / CHANGE_PARTS;
}

/* Once in each round of the pressure source, a cold age after it has cooled the group. */
static void read_referenced(struct mh_sampler *sampler, struct mh_group *group)
{
    uint64_t cooled_at_usec = group->reclaim.probe.cooled_at_usec;
    if (group->source == MH_SOURCE_PRESSURE)
        group->heat.uses.span_usec = group->elapsed_usec;
    if (!cooled_at_usec || group->referenced_at_usec > cooled_at_usec ||
        sampler->model.now_usec - cooled_at_usec < group->reclaim.cold_age_usec)
        return;
    uint64_t bytes = 0;
    MH_EACH(process, group->processes) {
        if (mh_may_walk(sampler, *process))
            bytes += mh_maps_referenced_bytes(sampler->root, (*process)->live_tid);
        mh_pace(sampler);
    }
    if (!mh_trouble()) {
        group->referenced_at_usec = sampler->model.now_usec;
        group->referenced_bytes = bytes;
    }
}

void mh_memory_read(struct mh_sampler *sampler, struct mh_group *group, bool reads_pages)
{
    rebuild(sampler, group);
    if (reads_pages) {
        read_referenced(sampler, group);
        group->rest.watch_due_usec = needs_samples(group) ? mh_cadence_read(sampler, group) : 0;
    }
    mh_survey_close_pagemaps(group);
}

void mh_memory_sum_up(struct mh_model *model, struct mh_group *group)
{
    mh_window_forget_chunks(model, group);
    mh_sets_rebuild(model, group);
    mh_tally(model, group);
    MH_EACH(set, group->sets)
        mh_trace_collect(model, set);
}
