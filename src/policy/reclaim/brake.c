/* Holds reclaim when a group suffers, and fits its cold age to how it uses its memory. */
#include "memherd/policy/policy.h"
#include "reclaim.h"

#include <math.h>

/* The share of the working set that may refault in a minute. */
#define REFAULT_SHARE 0.002
#define LEAST_REFAULT_BYTES (256 * MH_KIB)
#define LONGEST_AGE_FACTOR 64
/* A lengthened cold age falls by a part in this many for each cold age that passes in peace. That is slow
 * enough for a periodic sweep to show as near misses before it would refault. */
#define RELAX_AGES 10
/* Near misses of this share of the group in a cold age are more than the sample's noise. */
#define NEAR_MISS_SHARE 0.01
/* A relapse is a sweep if it brings back this share of what was taken; a smaller one will do the second time.
 */
#define SWEEP_SHARE 0.66
#define REPEATED_SWEEP_SHARE 0.1
#define LEAST_SWEEP_SHARE 0.02 /* of the group */

uint64_t mh_working_set_bytes(const struct mh_group *group)
{
    const struct mh_memory_counters *counters = &group->counters;
    if (!mh_group_knows_working_set(group))
        return counters->anon_bytes + counters->file_bytes;
    uint64_t cache_bytes = mh_excess(counters->active_file_bytes, mh_mapped_cache(counters));
    cache_bytes =
        MH_MAX(cache_bytes, MH_MAX(group->reclaim.kept_bytes, (uint64_t)group->protect.cache_bytes));
    return mh_group_working_bytes(group) +
           MH_MIN(cache_bytes, mh_unmapped_cache(counters) + mh_unmapped_shmem(counters));
}

uint64_t mh_refault_allowance(const struct mh_group *group)
{
    return MH_MAX(mh_scale(mh_working_set_bytes(group), REFAULT_SHARE), LEAST_REFAULT_BYTES);
}

static bool stalls(const struct mh_group *group, uint64_t stall_usec, uint64_t elapsed_usec)
{
    return stall_usec > mh_scale(elapsed_usec, group->settings.max_pressure_pct / 100);
}

bool mh_policy_must_brake(const struct mh_model *model, const struct mh_group *group, uint64_t refault_bytes,
                          uint64_t stall_usec)
{
    return (double)refault_bytes > group->reclaim.refault_allowance.level ||
           stalls(group, stall_usec, model->settings.interval_usec);
}

static uint64_t longest_age(const struct mh_group *group)
{
    return LONGEST_AGE_FACTOR * group->settings.cold_after_usec;
}

/* Makes the cold age twice as long as a time for which pages that are in use have gone unused. */
static void outlast(struct mh_group *group, uint64_t unused_usec)
{
    struct mh_reclaim_state *state = &group->reclaim;
    state->cold_age_usec = MH_MIN(MH_MAX(state->cold_age_usec, 2 * unused_usec), longest_age(group));
    state->near_miss_bytes = 0;
}

/* Pages that are used just short of the cold age show, at no cost, that older ones would refault. */
static void follow_near_misses(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    /* Evicting flushes the TLBs, which makes pages that were in use all along look like near misses. */
    if (state->took_at_usec && model->now_usec - state->took_at_usec < state->cold_age_usec)
        return;
    state->near_miss_bytes =
        state->near_miss_bytes * exp(-mh_share(group->elapsed_usec, state->cold_age_usec)) +
        (double)group->new_near_miss_bytes;
    if (state->near_miss_bytes >
        (double)MH_MAX(mh_scale(group->total.resident_bytes, NEAR_MISS_SHARE), MH_LEAST_RECLAIM_BYTES))
        outlast(group, state->cold_age_usec);
}

static void begin_relapse(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    const struct mh_relapse *last = &state->relapse;
    bool is_repeated = last->began_at_usec && model->now_usec - last->began_at_usec <= longest_age(group) / 2;
    state->relapse = (struct mh_relapse){
        .began_at_usec = model->now_usec,
        .unused_usec = model->now_usec - (is_repeated ? last->began_at_usec : state->unused_since_usec),
        .taken_bytes = state->taken_bytes,
        .is_repeated = is_repeated,
    };
    state->taken_bytes = 0;
    outlast(group, state->cold_age_usec);
}

/* A working set that moves costs one doubling. A job that sweeps its memory gets an age beyond its period. */
static void follow_relapse(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    struct mh_relapse *relapse = &state->relapse;
    if (state->taken_bytes)
        begin_relapse(model, group);
    else if (model->now_usec - relapse->seen_at_usec > group->settings.cold_after_usec)
        return;
    relapse->seen_at_usec = model->now_usec;
    relapse->returned_bytes += group->new_refault_bytes;

    uint64_t sweep_bytes =
        mh_scale(relapse->taken_bytes, relapse->is_repeated ? REPEATED_SWEEP_SHARE : SWEEP_SHARE);
    /* The watch began somewhere within the first period, so that is longer than it seems. */
    if (relapse->returned_bytes >=
            MH_MAX(sweep_bytes, mh_scale(group->total.resident_bytes, LEAST_SWEEP_SHARE)) &&
        relapse->unused_usec <= longest_age(group) / 2)
        outlast(group, mh_scale(relapse->unused_usec, relapse->is_repeated ? 1 : 1.5));
}

void mh_brake_update(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    double allowed_bytes = (double)mh_refault_allowance(group);
    mh_bucket_fill(&state->refault_allowance, model->now_usec, allowed_bytes / 60, allowed_bytes);
    /* It was filled before the working set was known. */
    if (!state->took_at_usec)
        state->refault_allowance.level = allowed_bytes;
    state->refault_allowance.level -= (double)group->new_refault_bytes;
    follow_near_misses(model, group);

    bool refaults = state->refault_allowance.level < 0;
    if (!refaults && !stalls(group, group->new_stall_usec, group->elapsed_usec)) {
        state->cold_age_usec = MH_MAX(mh_excess(state->cold_age_usec, group->elapsed_usec / RELAX_AGES),
                                      group->settings.cold_after_usec);
        return;
    }

    state->refault_allowance.level = MH_MAX(state->refault_allowance.level, 0);
    state->step_bytes = 0;
    state->held_for = refaults ? "its memory refaults" : "its memory pressure is above max_pressure";
    bool is_our_doing = refaults && state->took_at_usec;
    uint64_t hold_usec = is_our_doing ? group->settings.cold_after_usec : model->settings.interval_usec;
    state->held_until_usec = MH_MAX(state->held_until_usec, model->now_usec + hold_usec);
    if (is_our_doing) {
        state->probe.scan_bytes = 0;
        follow_relapse(model, group);
    }
}

void mh_brake_review(const struct mh_model *model, const struct mh_action *action)
{
    struct mh_reclaim_state *state = &action->group->reclaim;
    uint64_t bytes = MH_MAX(action->done_bytes, action->swapped_bytes);
    if (!bytes || action->kind == MH_ACTION_TRIM)
        return;
    if (!state->taken_bytes)
        state->unused_since_usec = mh_excess(model->now_usec, state->cold_age_usec);
    state->taken_bytes += bytes;
    /* A group may have several actions in a cycle. */
    state->cycle_bytes = (state->took_at_usec == model->now_usec ? state->cycle_bytes : 0) + bytes;
    state->step_bytes = MH_MAX(state->step_bytes, 2 * state->cycle_bytes);
    state->took_at_usec = model->now_usec;
}
