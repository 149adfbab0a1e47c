/* Spends max_pressure: measures the time that a group loses, and finds on its curve how much memory the rest
 * of the budget buys. What is already evicted enters by its measured loss, which corrects the prediction. */
#include "memherd/model/rush.h"
#include "memherd/policy/policy.h"
#include "reclaim.h"

#include <math.h>

/* The loss is averaged over cold_after, but over no more intervals than this, or a rise would show too late.
 */
#define AVERAGED_INTERVALS 12
/* The budget of this many times cold_after can be owed. Evicted file pages are no longer memherd's doing
 * after as long. */
#define OWED_AGES 64

/* The memory that the group would miss. */
static uint64_t working_set_bytes(const struct mh_group *group)
{
    const struct mh_memory_counters *counters = &group->counters;
    if (!mh_group_knows_working_set(group))
        return counters->anon_bytes + counters->file_bytes;
    uint64_t cache_bytes = mh_group_used_cache_bytes(group);
    uint64_t hidden_bytes = group->source.is_per_page ? 0 : group->hidden_bytes;
    uint64_t bytes = mh_unswept_working_bytes(group) + hidden_bytes +
                     MH_MIN(cache_bytes, mh_unmapped_cache(counters) + mh_unmapped_shmem(counters));
    /* The kernel's lists count a huge page whole, however little of it is mapped, and may have hidden pages
     * among the young. */
    return mh_has_notable_holes(group) || hidden_bytes
               ? MH_MIN(bytes, counters->anon_bytes + counters->file_bytes)
               : bytes;
}

static double window_usec(const struct mh_model *model, const struct mh_group *group)
{
    uint64_t interval_usec = model->settings.interval_usec;
    return (double)MH_MAX(MH_MIN(group->settings.cold_after_usec, AVERAGED_INTERVALS * interval_usec),
                          2 * interval_usec);
}

static double refault_usec(const struct mh_model *model, const struct mh_loss *loss, uint64_t anon_bytes,
                           uint64_t file_bytes)
{
    return ((double)anon_bytes * mh_loss_swap_usec(loss) + (double)file_bytes * MH_ASSUMED_REFAULT_USEC) /
           (double)model->page_bytes;
}

/* An average never falls to 0, so a budget of none still has room for one refault that was long ago. */
static double budget_share(const struct mh_model *model, const struct mh_group *group)
{
    return MH_MAX(group->settings.max_pressure_pct / 100,
                  mh_loss_swap_usec(&group->reclaim.loss) / window_usec(model, group) / OWED_AGES);
}

bool mh_policy_must_brake(const struct mh_model *model, const struct mh_group *group, uint64_t refault_bytes,
                          uint64_t stall_usec)
{
    return MH_MAX((double)refault_bytes * group->reclaim.loss.usec_a_byte, (double)stall_usec) >
           budget_share(model, group) * window_usec(model, group);
}

/* The kernel counts what was read back for the job, to time the swap or to warm it, among its refaults. */
static uint64_t take_read_back_bytes(struct mh_group *group)
{
    struct mh_loss *loss = &group->reclaim.loss;
    uint64_t anon_bytes = mh_excess(mh_group_taken_back_bytes(group), group->new_file_refault_bytes);
    bool was_warmed =
        group->warmed_at_usec + group->elapsed_usec > group->read_at_usec && group->warmed_at_usec;
    uint64_t bytes = was_warmed ? anon_bytes : MH_MIN(anon_bytes, loss->read_back_bytes);
    loss->read_back_bytes = mh_excess(loss->read_back_bytes, bytes);
    loss->out_bytes = MH_MAX(loss->out_bytes - (double)bytes, 0);
    return bytes;
}

/* PSI misses swap-ins from zram, and may be off. It does see what else holds the group up, which stops
 * reclaim but is no debt. */
static void measure(const struct mh_model *model, struct mh_group *group, uint64_t own_refault_bytes)
{
    struct mh_loss *loss = &group->reclaim.loss;
    double elapsed_usec = (double)group->elapsed_usec;
    double refault_bytes = (double)own_refault_bytes;
    uint64_t file_bytes = group->new_file_refault_bytes + group->cache.strayed_bytes;
    double refaulted_usec = refault_usec(model, loss, mh_excess(own_refault_bytes, file_bytes), file_bytes);
    double lost_usec = MH_MAX(refaulted_usec, (double)group->new_stall_usec);
    double budget = budget_share(model, group);
    double weight = -expm1(-elapsed_usec / window_usec(model, group));
    loss->measured_share += weight * (lost_usec / elapsed_usec - loss->measured_share);
    /* A loss that lasts shows again, and one that does not must not hold reclaim for long. */
    loss->expected_share =
        MH_MIN(loss->expected_share + weight * (lost_usec / elapsed_usec - loss->expected_share), 2 * budget);

    double owed_usec = OWED_AGES * (double)group->settings.cold_after_usec;
    double own_bytes = MH_MIN(refault_bytes, loss->out_bytes);
    loss->debt_usec += refaulted_usec * own_bytes / MH_MAX(refault_bytes, 1) - budget * elapsed_usec;
    loss->debt_usec = MH_CLAMP(loss->debt_usec, 0, budget * owed_usec);
    loss->out_watched += weight * (loss->out_bytes * window_usec(model, group) / MH_SEC - loss->out_watched);
    loss->out_bytes -= own_bytes;
    loss->out_bytes = MH_MAX(MH_MIN(loss->out_bytes, (double)group->counters.swapped_bytes),
                             loss->out_bytes * exp(-elapsed_usec / owed_usec));
}

static void find_cost(const struct mh_model *model, struct mh_group *group)
{
    const struct mh_memory_counters *counters = &group->counters;
    /* tmpfs is counted with the files, and goes to the swap. */
    uint64_t anon_bytes = counters->anon_bytes + counters->shmem_bytes + counters->swapped_bytes + 1;
    uint64_t file_bytes = mh_excess(counters->file_bytes, counters->shmem_bytes);
    struct mh_loss *loss = &group->reclaim.loss;
    double former_usec = loss->swap_usec > 0 ? refault_usec(model, loss, anon_bytes, file_bytes) : 0;
    loss->swap_usec = model->swap_timing.count ? mh_timing_usec(model) : loss->swap_usec;
    double usec = refault_usec(model, loss, anon_bytes, file_bytes);
    loss->usec_a_byte = usec / (double)(anon_bytes + file_bytes);
    /* What is owed is refaults, so one timing that was held up does not outlast the next. */
    loss->debt_usec *= former_usec > 0 ? usec / former_usec : 1;
}

/* Of the budget, which may be overspent. */
static double left_share(const struct mh_model *model, const struct mh_group *group)
{
    const struct mh_loss *loss = &group->reclaim.loss;
    return budget_share(model, group) - mh_thin_lost_share(group) - loss->expected_share -
           loss->debt_usec / window_usec(model, group);
}

/* The refaults a second that take this share of the group's time. */
static double bytes_for(const struct mh_group *group, double share)
{
    return share * MH_SEC / group->reclaim.loss.usec_a_byte;
}

/* That the budget is spent does not make memory that is never used a part of the working set. */
static double needed_share(const struct mh_model *model, const struct mh_group *group)
{
    return MH_MAX(left_share(model, group), budget_share(model, group) / 2);
}

static void find_needed_age(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    double share = needed_share(model, group);
    struct mh_cut cut = mh_curve_cut(&state->curve, &group->heat, MH_COLD_STEP, bytes_for(group, share));
    state->needed_age_usec = mh_step_usec(group->settings.cold_after_usec, cut.step + cut.is_partial);
}

static void choose_cut(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    struct mh_loss *loss = &state->loss;
    uint64_t cold_after_usec = group->settings.cold_after_usec;
    uint64_t least_usec = MH_MAX(mh_sweep_age_usec(group, model->now_usec), cold_after_usec);
    struct mh_cut cut = mh_curve_cut(&state->curve, &group->heat, mh_step_of(cold_after_usec, least_usec),
                                     bytes_for(group, left_share(model, group)));
    state->cold_age_usec = MH_MAX(mh_step_usec(cold_after_usec, cut.step), least_usec);
    loss->left_share = left_share(model, group);
    loss->is_spent = loss->left_share <= 0 || mh_group_has_rushed(group);
    loss->spare_bytes = cut.is_partial ? (uint64_t)cut.bytes : UINT64_MAX;
    double added_share = cut.refault_bytes * loss->usec_a_byte / MH_SEC;
    loss->share_a_byte = added_share / MH_MAX(cut.bytes, 1);
    loss->chosen_share = loss->expected_share + mh_thin_lost_share(group) + added_share;
}

/* Memory that cannot be watched is taken to be like what has gone, with one refault more: so the first step
 * is one that would fit if all of it came back within cold_after, and the next grow as fast as they are borne
 * out. */
static void find_blind_step(const struct mh_model *model, struct mh_group *group)
{
    struct mh_loss *loss = &group->reclaim.loss;
    uint64_t cold_after_usec = group->settings.cold_after_usec;
    double page_bytes = (double)model->page_bytes;
    double back_bytes = loss->expected_share * window_usec(model, group) / loss->usec_a_byte;
    double rate =
        (back_bytes + page_bytes) / (loss->out_watched + page_bytes * mh_share(cold_after_usec, MH_SEC));
    rate = MH_MIN(rate, mh_share(MH_SEC, cold_after_usec));
    loss->blind_bytes = mh_scale(1, bytes_for(group, left_share(model, group) + loss->expected_share) / rate -
                                        loss->out_bytes);
}

static void take_reading(const struct mh_model *model, struct mh_group *group)
{
    struct mh_reclaim_state *state = &group->reclaim;
    find_cost(model, group);
    mh_curve_learn(&state->curve, &group->heat.uses, group->settings.cold_after_usec);
    uint64_t refault_bytes =
        mh_group_taken_back_bytes(group) - take_read_back_bytes(group) + group->cache.strayed_bytes;
    mh_thin_follow(group);
    if (group->elapsed_usec)
        measure(model, group, refault_bytes);
    mh_sweeps_follow(model, group, refault_bytes);
    mh_curve_find_rates(&state->curve, &group->heat, group->settings.cold_after_usec);
    mh_cache_learn(group);
    /* Placement alone goes by cold_after, and has the curve only to be sized. */
    if (mh_group_is_only_placed(group))
        return;
    mh_trial_follow(model, group, refault_bytes);
    find_needed_age(model, group);
    choose_cut(model, group);
    find_blind_step(model, group);
    mh_cache_follow(model, group, left_share(model, group), needed_share(model, group));
    if (!state->loss.is_spent)
        return;
    state->step_bytes = 0;
    state->probe.scan_bytes = 0;
}

void mh_loss_update(const struct mh_model *model, struct mh_group *group)
{
    if (!group->is_stale || group->elapsed_usec)
        take_reading(model, group);
    group->reclaim.needed_bytes = working_set_bytes(group);
}

void mh_loss_review(const struct mh_model *model, const struct mh_action *action)
{
    struct mh_reclaim_state *state = &action->group->reclaim;
    struct mh_loss *loss = &state->loss;
    uint64_t bytes = mh_action_evicts(action) ? MH_MAX(action->done_bytes, action->swapped_bytes) : 0;
    loss->out_bytes += (double)bytes;
    loss->read_back_bytes += action->read_back_bytes;
    loss->expected_share +=
        (action->kind == MH_ACTION_DROP ? state->cache.share_a_byte : loss->share_a_byte) * (double)bytes;
    if (!bytes)
        return;
    mh_trial_review(model, action, bytes);
    /* A group may have several actions in a cycle. */
    state->cycle_bytes = (state->took_at_usec == model->now_usec ? state->cycle_bytes : 0) + bytes;
    state->step_bytes = MH_MAX(state->step_bytes, 2 * state->cycle_bytes);
    state->took_at_usec = model->now_usec;
}
