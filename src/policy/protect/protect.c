#include "protect.h"
#include "memherd/model/rush.h"
#include "memherd/policy/policy.h"

#include <math.h>

/* The working set is an estimate, and grows between readings. */
#define MARGIN_SHARE 0.1
/* Where few samples are hot, the margin is this many times their standard error. */
#define MARGIN_ERRORS 3
/* A value is rounded down by no more than one part in so many, which is within the margin. */
#define LEAST_UNITS 16
/* Cache that had to be read again fades over this many times cold_after: nothing else will show that it is
 * still used. */
#define CACHE_AGES 32
/* Smaller changes than these are noise, and are not written. Too little protection does more harm than too
 * much. */
#define RISE_SHARE (MH_NOISE_SHARE / 2)
#define FALL_SHARE (2 * MH_NOISE_SHARE)

static bool can_follow_peak(const struct mh_group *group)
{
    return group->source.is_blind || mh_group_knows_working_set(group);
}

/* Use of unmapped cache and tmpfs leaves no trace until it has to be read back. It then counts, for long. */
void mh_protect_follow_cache(struct mh_group *group)
{
    if (group->settings.protect == MH_PROTECT_OFF || !group->read_at_usec || !can_follow_peak(group))
        return;
    const struct mh_memory_counters *counters = &group->counters;
    double ages = mh_share(group->elapsed_usec, group->settings.cold_after_usec);
    uint64_t tmpfs_bytes = mh_unmapped_shmem(counters);
    uint64_t new_bytes =
        group->new_file_refault_bytes +
        MH_MIN(mh_excess(group->new_refault_bytes, group->new_file_refault_bytes), tmpfs_bytes);
    double bytes = group->protect.cache_bytes * exp(-ages / CACHE_AGES) + (double)new_bytes;
    group->protect.cache_bytes = MH_MIN(bytes, (double)(mh_unmapped_cache(counters) + tmpfs_bytes));
}

/* The recent peak of the working set. It rises at once, and falls slowly and only in peace. */
static void follow_peak(const struct mh_model *model, struct mh_group *group)
{
    struct mh_protect_state *state = &group->protect;
    double ages = mh_share(group->elapsed_usec, group->settings.cold_after_usec);
    state->refault_bytes = state->refault_bytes * exp(-ages) + (double)mh_group_taken_back_bytes(group);
    uint64_t bytes = group->reclaim.needed_bytes;
    /* Pages that refault are soon resident and counted, so they add little. */
    bytes += MH_MIN((uint64_t)state->refault_bytes, mh_scale(bytes, MARGIN_SHARE));
    bytes = MH_MAX(bytes, mh_scale(group->reclaim.needed_bytes + MARGIN_ERRORS * group->working_error_bytes,
                                   1 / (1 + MARGIN_SHARE)));

    bool is_hurt =
        group->new_refault_bytes > bytes / 10000 ||
        group->new_stall_usec > mh_scale(group->elapsed_usec, group->settings.max_pressure_pct / 100);
    if (bytes >= state->peak_bytes || is_hurt)
        state->peak_at_usec = model->now_usec;
    if (bytes >= state->peak_bytes)
        state->peak_bytes = bytes;
    else if (model->now_usec - state->peak_at_usec > group->settings.cold_after_usec)
        state->peak_bytes = bytes + mh_scale(state->peak_bytes - bytes, exp(-ages));
    /* What reclaim has since found cold and taken, with no harm, was no part of it. */
    if (group->reclaim.took_at_usec > state->peak_at_usec)
        state->peak_bytes =
            MH_CLAMP(group->counters.anon_bytes + group->counters.file_bytes, bytes, state->peak_bytes);
}

static uint64_t hugetlb_bytes(const struct mh_model *model, const struct mh_group *group)
{
    return model->charges_hugetlb ? group->counters.unlisted_bytes : 0;
}

static uint64_t with_margin(const struct mh_model *model, const struct mh_group *group,
                            uint64_t working_bytes)
{
    /* The kernel weighs protection against all that is charged, its own page tables and slabs included. */
    const struct mh_memory_counters *counters = &group->counters;
    uint64_t kernel_bytes =
        mh_excess(counters->charged_bytes, counters->anon_bytes + counters->file_bytes +
                                               counters->swap_cache_bytes + hugetlb_bytes(model, group));
    uint64_t bytes = mh_scale(working_bytes, 1 + MARGIN_SHARE) + hugetlb_bytes(model, group) +
                     MH_MIN(kernel_bytes, mh_scale(working_bytes, MARGIN_SHARE / 2));
    return MH_MIN(bytes, mh_scale(model->cgroups.items[group->cgroup].limit_bytes, MH_PROTECT_LIMIT_SHARE));
}

static uint64_t ours_in_force(const struct mh_protection_value *value)
{
    return value->current_bytes > value->admin_bytes ? value->current_bytes : 0;
}

/* What an earlier daemon has set stands until this one knows better. */
static void begin(const struct mh_model *model, struct mh_group *group)
{
    struct mh_protect_state *state = &group->protect;
    const struct mh_protection_value *values = model->cgroups.items[group->cgroup].protection;
    uint64_t hard_bytes = ours_in_force(&values[MH_MEMORY_MIN]);
    state->has_begun = true;
    state->is_founded = hard_bytes;
    if (state->granted_bytes)
        return;
    state->granted_bytes = MH_MAX(hard_bytes, ours_in_force(&values[MH_MEMORY_LOW]));
    state->peak_bytes = mh_scale(mh_excess(hard_bytes, hugetlb_bytes(model, group)), 1 / (1 + MARGIN_SHARE));
    state->peak_at_usec = model->now_usec;
}

/* Until its working set is measured, a group asks for all that it has. That is no part of its peak. */
static uint64_t wanted_bytes(const struct mh_model *model, struct mh_group *group)
{
    struct mh_protect_state *state = &group->protect;
    if (!state->has_begun)
        begin(model, group);
    if (!group->read_at_usec)
        return state->granted_bytes;
    uint64_t bytes = state->granted_bytes;
    if (can_follow_peak(group)) {
        state->is_founded = mh_group_knows_working_set(group);
        follow_peak(model, group);
        bytes = with_margin(model, group, state->peak_bytes);
    } else if (!state->peak_bytes) {
        bytes = with_margin(model, group, group->reclaim.needed_bytes);
    }
    /* A paused group's protection still gives way to a limit, and to a host that runs out. */
    return group->is_paused ? state->granted_bytes : bytes;
}

static uint64_t host_limit(const struct mh_model *model)
{
    MH_AUTO(mh_freep) uint64_t *backed = mh_backed_claims(model, MH_MEMORY_MIN);
    uint64_t bytes = mh_scale(model->memory.pageable_bytes, model->settings.protect_limit_pct / 100);
    MH_EACH(cgroup, model->cgroups)
        if (!cgroup->leads_to_group)
            bytes = mh_excess(bytes, MH_MIN(backed[cgroup - model->cgroups.items], cgroup->usage_bytes));
    return bytes;
}

static uint64_t round_down(const struct mh_model *model, uint64_t bytes)
{
    uint64_t unit_bytes = MH_MIB;
    while (unit_bytes > model->page_bytes && unit_bytes > bytes / LEAST_UNITS)
        unit_bytes /= 2;
    return bytes / unit_bytes * unit_bytes;
}

struct request {
    uint64_t bytes;
    struct mh_group *group;
};

/* Those that ask for less than an even share get it all, and the rest share what is left evenly. Returns
 * what nobody has got. */
static uint64_t grant(const struct mh_model *model, struct request *requests, size_t count,
                      uint64_t left_bytes)
{
    mh_sort(requests, count, sizeof(*requests), mh_compare_u64);
    for (size_t i = 0; i < count; i++) {
        struct mh_group *group = requests[i].group;
        uint64_t most_bytes = left_bytes / (count - i);
        most_bytes = MH_MIN(most_bytes, mh_protection_ceiling(model, group->cgroup));
        if (requests[i].bytes > most_bytes)
            group->holding[MH_DUTY_PROTECT] = mh_ceiling_hold(model, group, requests[i].bytes);
        /* Just under a ceiling that wavers, so that it is not rewritten each cycle. */
        uint64_t exact_bytes = MH_MIN(requests[i].bytes, mh_scale(most_bytes, 1 - FALL_SHARE / 2));
        uint64_t bytes = round_down(model, exact_bytes);
        uint64_t *granted_bytes = &group->protect.granted_bytes;
        /* A fall is judged before rounding, which alone is a large one for a small group. */
        if (*granted_bytes > most_bytes || bytes > mh_scale(*granted_bytes, 1 + RISE_SHARE) ||
            exact_bytes < mh_scale(*granted_bytes, 1 - FALL_SHARE))
            *granted_bytes = bytes;
        left_bytes -= *granted_bytes;
    }
    return left_bytes;
}

static enum mh_hold why_not_hard(const struct mh_model *model, const struct mh_group *group)
{
    if (!group->protect.is_founded)
        return group->source.is_blind ? MH_HOLD_ESTIMATE : MH_HOLD_NOT_MEASURED_YET;
    return mh_shortage_hold(model, group);
}

static void explain(const struct mh_model *model, struct mh_group *group)
{
    enum mh_hold *holding = &group->holding[MH_DUTY_PROTECT];
    const struct mh_pledge *pledge = &model->cgroups.items[group->cgroup].pledge;
    bool wants_hard = group->protect.mode == MH_PROTECT_ON;
    if (group->protect.mode != group->settings.protect)
        *holding = MH_HOLD_POD_IS_OUTRANKED;
    if (pledge->is_diverted)
        *holding = MH_HOLD_DIVERTED;
    if (wants_hard && why_not_hard(model, group))
        *holding = why_not_hard(model, group);
    if (model->wastes_swap)
        *holding = MH_HOLD_SWAP_IS_WASTED;
    for (int index = group->cgroup; index >= 0; index = model->cgroups.items[index].parent)
        if (model->cgroups.items[index].protection[wants_hard ? MH_MEMORY_MIN : MH_MEMORY_LOW].is_contested)
            *holding = MH_HOLD_CONTESTED;
}

static void rehearse(const struct mh_model *model, const struct mh_group *group, struct mh_plan *plan)
{
    bool is_hard = mh_group_deserves_hard(group) && !why_not_hard(model, group);
    mh_plan_protection(model, group->cgroup, is_hard ? MH_MEMORY_MIN : MH_MEMORY_LOW,
                       group->protect.granted_bytes, true, plan);
}

void mh_protect_decide(struct mh_model *model, struct mh_plan *plan)
{
    /* Provisional ones get what the others leave, and Burstable pods what is left after that. */
    MH_ARRAY(struct request) requests[4] = { 0 };
    uint64_t left_bytes = 0;
    mh_pods_rank(model);
    MH_EACH_GROUP(group, model) {
        bool is_on = group->settings.protect != MH_PROTECT_OFF;
        group->holding[MH_DUTY_PROTECT] =
            is_on && group->read_at_usec ? mh_source_obstacle(group) : MH_NO_HOLD;
        if (is_on && group->protect.mode == MH_PROTECT_OFF)
            group->holding[MH_DUTY_PROTECT] = MH_HOLD_POD_IS_OUTRANKED;
        else if (is_on && mh_qos_of(model, group) && !mh_protection_ceiling(model, group->cgroup))
            group->holding[MH_DUTY_PROTECT] = mh_ceiling_hold(model, group, UINT64_MAX);
        if (!is_on || group->holding[MH_DUTY_PROTECT]) {
            group->protect = (struct mh_protect_state){ 0 };
            continue;
        }
        struct request request = { .bytes = wanted_bytes(model, group), .group = group };
        size_t rank = (mh_qos_of(model, group) == MH_QOS_BURSTABLE ? 2U : 0U) + !group->protect.peak_bytes;
        MH_PUSH(requests[rank], request);
        /* To cover those takes nothing from anybody. */
        left_bytes += MH_MIN(hugetlb_bytes(model, group), request.bytes);
    }
    left_bytes += host_limit(model);
    for (size_t rank = 0; rank < MH_COUNT(requests); rank++)
        left_bytes = grant(model, requests[rank].items, requests[rank].count, left_bytes);

    mh_policy_plan_protection(model, plan);
    for (size_t rank = 0; rank < MH_COUNT(requests); rank++) {
        MH_EACH(request, requests[rank]) {
            explain(model, request->group);
            if (request->group->settings.dry_run)
                rehearse(model, request->group, plan);
        }
        MH_CLEAR(requests[rank]);
    }
}
