#include "cadence.h"
#include "locate.h"
#include "source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* At most one sample in this many is a sentinel, so that a small group saves by them too. */
#define LEAST_SENTINEL_STEP 4
/* A sample is hot by none, one, two or all three of the ages that the policy asks about. */
#define WARMTHS 4

/* The last cell is for those that are not in memory. */
static size_t cell_count(const struct mh_model *model)
{
    return (size_t)model->topology.count * WARMTHS + 1;
}

static struct mh_digest digest(const struct mh_model *model, const struct mh_group *group,
                               bool sentinels_only)
{
    struct mh_digest found = { .counts = MH_NEW(uint32_t, cell_count(model)) };
    MH_EACH(sample, group->tracker->samples) {
        if (sentinels_only && !sample->is_sentinel)
            continue;
        size_t warmth = (size_t)mh_sample_is_hot(sample, group->settings.cold_after_usec) +
                        mh_sample_is_hot(sample, group->reclaim.needed_age_usec) +
                        mh_sample_is_hot(sample, group->reclaim.cold_age_usec / 2);
        found.counts[sample->node < 0 ? cell_count(model) - 1 : (size_t)sample->node * WARMTHS + warmth]++;
        found.sample_count++;
        found.lukewarm_count += sample->node >= 0 && warmth && sample->unused_usec;
    }
    return found;
}

/* A shift has to exceed the noise of the samples that come and go. */
static bool differ(const struct mh_model *model, const struct mh_digest *before, const struct mh_digest *now)
{
    uint64_t distance = 0;
    for (size_t cell = 0; before->counts && cell < cell_count(model); cell++)
        distance += mh_distance(before->counts[cell], now->counts[cell]);
    return !before->counts || (double)distance / 2 > MH_SHIFT_SHARE * (double)now->sample_count +
                                                         2 * sqrt((double)before->lukewarm_count);
}

/* How long until a watch has lasted this long. UINT64_MAX if there is nothing to wait for. */
static uint64_t until_watched_usec(const struct mh_group *group, uint64_t watched_usec, uint64_t usec)
{
    return group->source.is_per_page && watched_usec < usec ? usec - watched_usec : UINT64_MAX;
}

/* The kernel's balancing moves pages without a word, and does not always bring them back. */
static bool were_moved(const struct mh_model *model, const struct mh_group *group)
{
    const uint64_t *before = group->tracker->node_bytes;
    if (!before || !group->has_counters || !mh_has_balancing(model) || group->hurry.since_usec)
        return false;
    uint64_t gained_bytes = 0;
    uint64_t lost_bytes = 0;
    for (int node = 0; node < model->topology.count; node++) {
        gained_bytes += mh_excess(group->charged_node_bytes[node], before[node]);
        lost_bytes += mh_excess(before[node], group->charged_node_bytes[node]);
    }
    return MH_MIN(gained_bytes, lost_bytes) >
           MH_MAX(mh_scale(group->total.hot_bytes, MH_NOISE_SHARE), MH_NOTABLE_BYTES);
}

static uint64_t due_usec(const struct mh_model *model, const struct mh_group *group)
{
    const struct mh_tracker *tracker = group->tracker;
    /* After a change it takes one reading to mark the new pages, and one to see them used. */
    if (tracker->sampled_before_usec < tracker->changed_at_usec || were_moved(model, group))
        return model->now_usec;
    uint64_t wait_usec = mh_excess(mh_sample_pause_usec(model, group), model->settings.interval_usec / 2);
    wait_usec =
        MH_MIN(wait_usec, until_watched_usec(group, group->watched_usec, group->settings.cold_after_usec));
    if (group->settings.protect != MH_PROTECT_OFF && group->is_glimpsed)
        wait_usec = MH_MIN(
            wait_usec, until_watched_usec(group, group->watched_usec, mh_group_glimpse_usec(model, group)));
    /* Samples that a change has brought are younger than the group's watch. */
    uint64_t youngest_usec = MH_MIN(mh_excess(group->watched_usec, tracker->blind_usec),
                                    tracker->sampled_at_usec - tracker->changed_at_usec);
    if (mh_group_moves_pages(group))
        wait_usec = MH_MIN(
            wait_usec, until_watched_usec(group, youngest_usec, mh_shortest_watch_usec(&model->settings)));
    /* In a hurry the gaps begin short, and double. */
    if (group->hurry.since_usec)
        wait_usec = MH_MIN(wait_usec, mh_excess(tracker->sampled_at_usec, group->hurry.since_usec));
    return tracker->sampled_at_usec + wait_usec;
}

static bool is_steady(const struct mh_model *model, const struct mh_group *group)
{
    uint64_t age_usec = group->source.is_per_page ? group->settings.cold_after_usec : 0;
    uint64_t calm_usec = model->now_usec - MH_MAX(group->tracker->changed_at_usec, group->shifted_at_usec);
    return model->settings.interval_usec && group->watched_usec >= age_usec &&
           calm_usec >= MH_MAX(age_usec, MH_STEADY_INTERVALS * model->settings.interval_usec) &&
           group->tracker->all_sampled_at_usec >= group->tracker->thorough_until_usec;
}

/* By page alone, so that a forked child has the same ones as its parent. */
static void choose_sentinels(struct mh_tracker *tracker)
{
    tracker->sentinel_step = (unsigned)MH_MAX(tracker->samples.count / MH_ROUGH_SAMPLES, LEAST_SENTINEL_STEP);
    MH_EACH(sample, tracker->samples)
        sample->is_sentinel = mh_hash(sample->at.page ^ tracker->seed) % tracker->sentinel_step == 0;
}

/* Finds where each sampled page is now, and has the source note which have been used. */
static int read_samples(struct mh_meter *meter, struct mh_group *group, enum mh_reading reading)
{
    struct mh_tracker *tracker = group->tracker;
    bool has_all = reading != MH_READ_SENTINELS;
    MH_AUTO(mh_freep) struct mh_sample **by_frame = MH_NEW(struct mh_sample *, tracker->samples.count);
    size_t count = (size_t)MH_TRY(mh_locate_samples(meter, group, has_all, by_frame));
    int failure = tracker->source->observe_samples
                      ? tracker->source->observe_samples(meter, group, by_frame, count, reading)
                      : 0;
    group->reading_gap_usec =
        tracker->sampled_at_usec ? meter->model->now_usec - tracker->sampled_at_usec : 0;
    tracker->sampled_before_usec = tracker->sampled_at_usec;
    tracker->sampled_at_usec = meter->model->now_usec;
    if (has_all)
        tracker->all_sampled_at_usec = tracker->sampled_at_usec;
    tracker->pass_count++;
    return failure;
}

static int read_all(struct mh_meter *meter, struct mh_group *group, enum mh_reading reading)
{
    const struct mh_model *model = meter->model;
    struct mh_tracker *tracker = group->tracker;
    /* A reading after a long gap cannot tell when a page was used, so another follows. */
    if (tracker->all_sampled_at_usec < tracker->sampled_at_usec)
        tracker->thorough_until_usec = model->now_usec + mh_sample_pause_usec(model, group) / 2 + 1;
    uint64_t started_usec = mh_cpu_usec();
    MH_TRY(read_samples(meter, group, reading));
    double cost_usec = mh_share(mh_cpu_usec() - started_usec, tracker->samples.count);
    if (tracker->samples.count >= MH_SAMPLES_A_STEP)
        meter->sample_cost_usec +=
            (cost_usec - meter->sample_cost_usec) / (meter->sample_cost_usec > 0 ? 16 : 1);
    tracker->unread_count = tracker->unread_bytes = 0;
    mh_freep(&tracker->node_bytes);
    if (group->has_counters && group->settings.place != MH_PLACE_OFF) {
        tracker->node_bytes = MH_NEW(uint64_t, (size_t)model->topology.count);
        memcpy(tracker->node_bytes, group->charged_node_bytes,
               (size_t)model->topology.count * sizeof(uint64_t));
    }

    struct mh_digest now = digest(model, group, false);
    if (differ(model, &tracker->steady, &now)) {
        group->shifted_at_usec = model->now_usec;
        free(tracker->steady.counts);
        tracker->steady = now;
    } else {
        free(now.counts);
    }
    choose_sentinels(tracker);
    free(tracker->sentinels.counts);
    tracker->sentinels = digest(model, group, true);
    return 0;
}

static int sentinels_agree(struct mh_meter *meter, struct mh_group *group)
{
    MH_TRY(read_samples(meter, group, MH_READ_SENTINELS));
    struct mh_digest now = digest(meter->model, group, true);
    bool agree = !differ(meter->model, &group->tracker->sentinels, &now);
    free(now.counts);
    return agree;
}

static int read_due(struct mh_meter *meter, struct mh_group *group)
{
    const struct mh_model *model = meter->model;
    if (meter->is_exact || !is_steady(model, group) || were_moved(model, group) ||
        !MH_TRY(sentinels_agree(meter, group)))
        return read_all(meter, group, MH_READ_ALL);
    uint64_t unread_usec = model->now_usec - group->tracker->all_sampled_at_usec;
    return unread_usec >= MH_AUDIT_INTERVALS * model->settings.interval_usec
               ? read_all(meter, group, MH_READ_AUDIT)
               : 0;
}

int mh_cadence_read(struct mh_meter *meter, struct mh_group *group)
{
    const struct mh_model *model = meter->model;
    struct mh_tracker *tracker = group->tracker;
    int failure = model->now_usec >= due_usec(model, group) ? read_due(meter, group) : 0;
    if (failure)
        tracker->changed_at_usec = model->now_usec;
    /* Pages that are used now and then would all look hot after a longer pause. */
    bool can_wait = is_steady(model, group) && tracker->sentinels.lukewarm_count <=
                                                   mh_scale(tracker->sentinels.sample_count, MH_SHIFT_SHARE);
    group->watch_due_usec = can_wait ? 0 : due_usec(model, group);
    return failure;
}
