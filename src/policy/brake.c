#include "memherd/policy/policy.h"
#include "reclaim.h"

/* The share of the working set that may refault in a minute. */
#define REFAULT_SHARE 0.002
#define LEAST_REFAULT_BYTES (256 * MH_KIB)
#define LONGEST_AGE_FACTOR 16
/* A lengthened cold age falls by a part in this many for each cold age that passes in peace. */
#define RELAX_AGES 20
/* What came back is left alone for this many cold ages, and then tried again. */
#define KEEP_AGES 8

uint64_t mh_working_set_bytes(const struct mh_group *group)
{
    const struct mh_memory_counters *counters = &group->counters;
    if (!group->is_measured)
        return counters->anon_bytes + counters->file_bytes;
    uint64_t cache_bytes = mh_excess(counters->active_file_bytes, mh_mapped_cache(counters));
    cache_bytes = MH_MAX(cache_bytes, group->reclaim.kept_bytes);
    return group->working_bytes + MH_MIN(cache_bytes, mh_unmapped_cache(counters));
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

static void relax(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    state->cold_age_usec = MH_MAX(mh_excess(state->cold_age_usec, group->elapsed_usec / RELAX_AGES),
                                  group->settings.cold_after_usec);
    if (model->now_usec - state->kept_at_usec > KEEP_AGES * state->cold_age_usec)
        state->kept_bytes = 0;
}

void mh_brake_update(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    double allowed_bytes =
        MH_MAX(REFAULT_SHARE * (double)mh_working_set_bytes(group), (double)LEAST_REFAULT_BYTES);
    mh_bucket_fill(&state->refault_allowance, model->now_usec, allowed_bytes / 60, allowed_bytes);
    /* It was filled before the working set was known. */
    if (!state->took_at_usec)
        state->refault_allowance.level = allowed_bytes;
    state->refault_allowance.level -= (double)group->new_refault_bytes;
    bool refaults = state->refault_allowance.level < 0;
    if (!refaults && !stalls(group, group->new_stall_usec, group->elapsed_usec)) {
        relax(model, group);
        return;
    }

    state->refault_allowance.level = MH_MAX(state->refault_allowance.level, 0);
    state->step_bytes = 0;
    state->held_for = refaults ? "its memory refaults" : "its memory pressure is above max_pressure";
    uint64_t hold_usec =
        refaults && state->took_at_usec ? group->settings.cold_after_usec : model->settings.interval_usec;
    state->held_until_usec = MH_MAX(state->held_until_usec, model->now_usec + hold_usec);
    if (!refaults || !state->took_at_usec)
        return;

    const struct mh_memory_counters *counters = &group->counters;
    state->kept_bytes =
        group->is_measured ? mh_unmapped_cache(counters) : counters->anon_bytes + counters->file_bytes;
    state->kept_at_usec = model->now_usec;
    if (state->took_since_brake)
        state->cold_age_usec =
            MH_MIN(2 * state->cold_age_usec, LONGEST_AGE_FACTOR * group->settings.cold_after_usec);
    state->took_since_brake = false;
}
