/* Decides which groups are surveyed and sampled in a cycle. */
#include "memory.h"
#include "generations.h"
#include "memherd/base/clock.h"
#include "sets.h"
#include "tally.h"
#include "temperature.h"
#include "trace.h"
#include "window.h"

/* All groups share one pool. 2,048 samples give a share to about 2%. */
#define POOL_SAMPLES 131072
#define MOST_SAMPLES 2048
#define FEWEST_SAMPLES 64
/* A short budget takes no group below this: it is sampled less often instead. */
#define FAIR_SAMPLES 512

#define SURVEY_EVERY_INTERVALS 64
#define QUIET_INTERVALS 4

/* The pool is no larger than one interval's budget can read. */
static void rebuild(const struct mh_sampler *sampler, struct mh_group *group)
{
    const struct mh_model *model = &sampler->model;
    double budget_usec = model->settings.cpu_budget_pct / 100 * (double)model->settings.interval_usec;
    uint64_t pool = POOL_SAMPLES;
    if (budget_usec > 0 && sampler->sample_cost_usec > 0)
        pool = MH_MIN(pool, mh_scale(1, budget_usec / sampler->sample_cost_usec));
    /* Only protection acts on the estimate itself; the others look closer first. */
    uint64_t most = group->settings.protect == MH_PROTECT_OFF ? MOST_SAMPLES : 2 * MOST_SAMPLES;
    uint64_t sample_count = MH_MIN(pool / model->groups.count, most);
    mh_tracker_rebuild(
        model, group,
        MH_MAX(sample_count,
               MH_MAX(FEWEST_SAMPLES, MH_MIN(FAIR_SAMPLES, POOL_SAMPLES / model->groups.count))));
}

static void read_temperature(struct mh_sampler *sampler, struct mh_group *group)
{
    uint64_t started_usec = mh_cpu_usec();
    mh_temperature_read(sampler, group);
    size_t count = group->tracker->samples.count;
    double cost_usec = mh_share(mh_cpu_usec() - started_usec, count);
    if (count >= FEWEST_SAMPLES)
        sampler->sample_cost_usec +=
            (cost_usec - sampler->sample_cost_usec) / (sampler->sample_cost_usec > 0 ? 16 : 1);
}

void mh_memory_refresh(struct mh_sampler *sampler, struct mh_group *group, uint64_t max_age_usec)
{
    MH_EACH(process, group->processes) {
        if (mh_survey_is_due(&sampler->model, *process, max_age_usec)) {
            if (mh_survey_is_due(&sampler->model, *process, UINT64_MAX))
                group->changed_at_usec = sampler->model.now_usec;
            mh_survey_take(sampler, *process);
            group->tracker->regions_are_stale = true;
        }
    }
    if (group->tracker->regions_are_stale)
        rebuild(sampler, group);
}

/* A group in which nothing has happened for a while is sampled less often. */
static bool is_due(const struct mh_model *model, const struct mh_group *group)
{
    uint64_t interval_usec = model->settings.interval_usec;
    uint64_t pause_usec = MH_MIN(QUIET_INTERVALS * interval_usec, group->settings.cold_after_usec / 3);
    uint64_t since_usec = model->now_usec - group->tracker->sampled_at_usec;
    /* After a change it takes one reading to mark the new pages, and one to see them used. */
    bool has_changed = group->tracker->sampled_before_usec < group->changed_at_usec;
    bool comes_of_age = group->source == MH_SOURCE_IDLE &&
                        group->watched_usec < group->settings.cold_after_usec &&
                        group->watched_usec + since_usec >= group->settings.cold_after_usec;
    return has_changed || comes_of_age || since_usec + interval_usec / 2 >= pause_usec;
}

static bool needs_samples(const struct mh_group *group)
{
    return group->source == MH_SOURCE_IDLE || group->settings.place != MH_PLACE_OFF || !group->has_counters;
}

/* Once in each round of the pressure source, a cold age after it has cooled the group. */
static void read_referenced(const struct mh_sampler *sampler, struct mh_group *group)
{
    uint64_t cooled_at_usec = group->reclaim.probe.cooled_at_usec;
    if (!cooled_at_usec || group->referenced_at_usec > cooled_at_usec ||
        sampler->model.now_usec - cooled_at_usec < group->reclaim.cold_age_usec)
        return;
    group->referenced_at_usec = sampler->model.now_usec;
    group->referenced_bytes = 0;
    MH_EACH(process, group->processes)
        group->referenced_bytes += mh_maps_referenced_bytes(sampler->root, (*process)->live_tid);
}

bool mh_sample_memory(struct mh_sampler *sampler, uint64_t cpu_deadline_usec)
{
    struct mh_model *model = &sampler->model;
    size_t count = model->groups.count;
    bool is_whole = mh_generations_sample(sampler, cpu_deadline_usec);
    size_t turn = 0;
    for (; turn < count && (turn == 0 || mh_cpu_usec() < cpu_deadline_usec); turn++) {
        struct mh_group *group = model->groups.items[(sampler->next_group + turn) % count];
        bool is_probed = group->source == MH_SOURCE_PRESSURE && group->settings.reclaim != MH_RECLAIM_OFF;
        if (!needs_samples(group) && !is_probed)
            continue;
        read_referenced(sampler, group);
        mh_memory_refresh(sampler, group, SURVEY_EVERY_INTERVALS * model->settings.interval_usec);
        if (needs_samples(group) && is_due(model, group))
            read_temperature(sampler, group);
        mh_survey_close_pagemaps(group);
    }
    sampler->next_group = count ? (sampler->next_group + turn) % count : 0;

    MH_EACH_GROUP(group, model) {
        if (group->tracker->regions_are_stale)
            rebuild(sampler, group);
        mh_window_forget_chunks(model, group);
        mh_sets_rebuild(model, group);
        mh_tally(model, group);
        MH_EACH(set, group->sets)
            mh_trace_collect(model, set);
    }
    return is_whole && turn == count;
}
