/* Which groups give memory in a cycle, by which way, and within what bounds. */
#include "reclaim.h"
#include "memherd/model/rush.h"

#include <errno.h>

/* The first step is this share of what the rate allows, so that a wrong guess shows while it is cheap. */
#define FIRST_STEP_SHARE 0.125
/* Eviction takes a cold age to find memory and one to watch it. After this many, neither moves nor probes
 * wait for it. */
#define PATIENT_AGES 3

static enum mh_hold obstacle(const struct mh_model *model, const struct mh_group *group)
{
    if (mh_source_obstacle(group))
        return mh_source_obstacle(group);
    if (group->warmed_at_usec && model->now_usec < group->warmed_at_usec + group->reclaim.cold_age_usec)
        return MH_HOLD_WARMED;
    if (group->reclaim.loss.is_spent ||
        group->reclaim.loss.spare_bytes < MH_LEAST_STEP_PAGES * model->page_bytes)
        return MH_HOLD_MAX_PRESSURE;
    return model->now_usec < group->reclaim.held_until_usec ? MH_HOLD_STEP_WAS_REFUSED : MH_NO_HOLD;
}

void mh_add_reclaimable(const struct mh_model *model, const struct mh_group *group, double *bytes)
{
    if (group->settings.reclaim == MH_RECLAIM_OFF || group->settings.dry_run || group->is_paused ||
        !group->has_counters)
        return;
    uint64_t swappable_bytes = mh_swappable_bytes(model, group);
    uint64_t most_bytes = mh_group_above_keep(group);
    for (int node = 0; node < model->topology.count; node++)
        bytes[node] += (double)MH_MIN(mh_evictable_part(&group->nodes[node], swappable_bytes), most_bytes);
}

static bool host_is_full_enough(const struct mh_model *model, const struct mh_group *group)
{
    return 100 - 100 * mh_share(model->memory.available_bytes, model->memory.total_bytes) >
           group->settings.reclaim_above_pct;
}

bool mh_reclaim_goes_first(const struct mh_model *model, const struct mh_group *group)
{
    if (group->source.eviction != MH_EVICT_BY_GENERATION || group->settings.dry_run ||
        !mh_may_swap(model, group) || !host_is_full_enough(model, group) || obstacle(model, group) ||
        model->now_usec - MH_MAX(group->found_at_usec, group->reclaim.leads_since_usec) >
            PATIENT_AGES * group->settings.cold_after_usec)
        return false;
    uint64_t bytes = group->is_measured ? group->total.unused_anon_bytes : group->total.resident_bytes;
    return MH_MIN(bytes, mh_group_above_keep(group)) >
           mh_scale(group->total.resident_bytes, MH_NOTABLE_SHARE);
}

/* A group's first placement needs a source that knows pages, and after that reclaim one that evicts exactly.
 */
static void follow_lead(const struct mh_model *model, struct mh_group *group)
{
    uint64_t *since_usec = &group->reclaim.leads_since_usec;
    if (group->settings.reclaim != MH_RECLAIM_ON)
        *since_usec = 0;
    if (*since_usec || !group->is_measured || !mh_may_swap(model, group) ||
        !host_is_full_enough(model, group))
        return;
    uint64_t interval_usec = model->settings.interval_usec;
    uint64_t age_usec = model->now_usec - group->found_at_usec;
    bool is_moving = mh_group_locality(group, &model->topology) < 1 - MH_SHIFT_SHARE;
    MH_EACH(set, group->sets)
        is_moving |= set->placement.is_moving;
    if (!group->source.is_per_page)
        *since_usec = group->found_at_usec + 1;
    else if (age_usec > (is_moving ? MH_MAX(PATIENT_AGES * group->settings.cold_after_usec,
                                            MH_STALE_INTERVALS * interval_usec)
                                   : MH_STEADY_INTERVALS * interval_usec))
        *since_usec = model->now_usec;
}

/* memherd's own protection is no floor; the administrator's is. */
static void find_spare_memory(struct mh_model *model)
{
    MH_EACH(cgroup, model->cgroups) {
        uint64_t floor_bytes = MH_MAX(cgroup->protection[MH_MEMORY_MIN].admin_bytes,
                                      cgroup->protection[MH_MEMORY_LOW].admin_bytes);
        uint64_t leaving_bytes = cgroup->group ? cgroup->group->reclaim.unswept_bytes : 0;
        cgroup->spare_bytes =
            floor_bytes ? mh_excess(cgroup->usage_bytes, floor_bytes + MH_MIN(leaving_bytes, ~floor_bytes))
                        : UINT64_MAX;
        /* An ancestor's figure covers its protected children, and must not shield their siblings too. */
        if (!cgroup->group)
            cgroup->spare_bytes = model->recursive_protection ? cgroup->spare_bytes : UINT64_MAX;
    }
}

static bool has_floor(const struct mh_model *model, const struct mh_group *group)
{
    return group->settings.keep_bytes || group->settings.keep_pct > 0 ||
           mh_model_spare_bytes(model, group->cgroup) != UINT64_MAX;
}

/* What every step of the group's keeps to. */
static struct mh_action bounded_action(const struct mh_model *model, struct mh_group *group,
                                       uint64_t swap_bytes)
{
    uint64_t step_bytes =
        MH_MAX(group->reclaim.step_bytes, mh_scale(mh_reclaim_cycle_bytes(model, group), FIRST_STEP_SHARE));
    /* A huge page goes whole. The rate holds all the same, as the next step waits for longer. */
    step_bytes =
        MH_MAX(MH_MIN(step_bytes, mh_reclaim_cycle_bytes(model, group)), mh_group_grain_bytes(model, group));
    uint64_t floor_room_bytes =
        MH_MIN(mh_group_above_keep(group), mh_model_spare_bytes(model, group->cgroup));
    /* Where the kernel chooses the pages, it may take a huge page too many on each node. */
    if (has_floor(model, group) && group->source.eviction != MH_EVICT_BY_ADDRESS)
        floor_room_bytes =
            mh_excess(floor_room_bytes, (uint64_t)model->topology.count * mh_group_grain_bytes(model, group));
    bool swaps = mh_may_swap(model, group) && swap_bytes;
    return (struct mh_action){
        .group = group,
        .cgroup = group->cgroup,
        .node = -1,
        .bytes = MH_MIN(MH_MIN(step_bytes, floor_room_bytes), group->reclaim.loss.spare_bytes),
        .times_swap = swaps && mh_timing_is_due(model, group),
        .memory_kind = swaps ? MH_ANY_MEMORY : MH_FILE_MEMORY,
        .swap_bytes = swaps ? MH_MIN(swap_bytes, mh_model_swap_room(model, group->cgroup)) : 0,
    };
}

/* A probe makes MGLRU age the group, which spoils the watch on its pages. So a round begins only while there
 * is nothing to evict, or what there is will not go. */
static bool is_probes_turn(const struct mh_model *model, const struct mh_group *group)
{
    const struct mh_reclaim_state *state = &group->reclaim;
    uint64_t since_usec =
        MH_MAX(MH_MAX(state->evicted_at_usec, state->probe.ended_at_usec), group->found_at_usec);
    return group->source.eviction == MH_EVICT_BY_PROBE || state->probe.pass ||
           !mh_reclaim_is_worth_it(group,
                                   mh_evictable_part(&group->total, mh_swappable_bytes(model, group))) ||
           model->now_usec - since_usec > PATIENT_AGES * state->cold_age_usec;
}

/* Without a way to aim at one node, a group that has much of its memory there gives from all. */
static bool is_in_the_way(const struct mh_model *model, const struct mh_group *group,
                          const uint64_t *room_wanted_bytes)
{
    for (int node = 0; group->source.eviction == MH_EVICT_BY_PROBE && node < model->topology.count; node++)
        if (room_wanted_bytes[node] >= MH_LEAST_BYTES &&
            group->nodes[node].resident_bytes > group->total.resident_bytes / 4)
            return true;
    return false;
}

static void plan_group(const struct mh_model *model, struct mh_group *group, uint64_t swap_bytes,
                       uint64_t *room_wanted_bytes, struct mh_plan *plan)
{
    enum mh_hold *holding = &group->holding[MH_DUTY_RECLAIM];
    *holding = obstacle(model, group);
    if (*holding || mh_plan_swap_cache(model, group, plan) ||
        (host_is_full_enough(model, group) && mh_plan_split(group, plan)))
        return;

    struct mh_action action = bounded_action(model, group, swap_bytes);
    if (action.bytes < MH_LEAST_STEP_PAGES * model->page_bytes) {
        *holding = has_floor(model, group) ? MH_HOLD_FLOOR : MH_NO_HOLD;
        return;
    }
    bool is_wanted = host_is_full_enough(model, group) || is_in_the_way(model, group, room_wanted_bytes);
    if (!is_wanted)
        *holding = MH_HOLD_RECLAIM_ABOVE;
    else if (group->settings.reclaim == MH_RECLAIM_ON)
        *holding = mh_swap_hindrance(model, group);
    *holding = *holding ? *holding : mh_file_hindrance(group);
    if (is_wanted && (mh_plan_thinning(model, group, plan) || mh_plan_drop(model, action, plan)))
        return;

    if (group->source.eviction == MH_EVICT_BY_GENERATION) {
        mh_plan_retirement(model, action, room_wanted_bytes, is_wanted, plan);
        return;
    }
    bool probes = is_wanted && is_probes_turn(model, group) && mh_plan_probe(model, action, plan);
    if (!probes && group->source.eviction == MH_EVICT_BY_ADDRESS)
        mh_plan_eviction(model, action, room_wanted_bytes, is_wanted, plan);
}

/* Groups below one protected ancestor share what it has to spare, so each step is booked before the next. */
static void book_steps(struct mh_model *model, const struct mh_plan *plan, size_t first)
{
    for (size_t i = first; i < plan->actions.count; i++) {
        const struct mh_action *action = &plan->actions.items[i];
        if (action->dry_run || !mh_action_evicts(action))
            continue;
        for (int index = action->cgroup; index >= 0; index = model->cgroups.items[index].parent) {
            uint64_t *spare_bytes = &model->cgroups.items[index].spare_bytes;
            *spare_bytes = *spare_bytes == UINT64_MAX ? UINT64_MAX : mh_excess(*spare_bytes, action->bytes);
        }
    }
}

static int compare_cost(const void *a, const void *b)
{
    const struct mh_group *left = *(struct mh_group *const *)a;
    const struct mh_group *right = *(struct mh_group *const *)b;
    int order = MH_ORDER(left->reclaim.loss.share_a_byte, right->reclaim.loss.share_a_byte);
    order = order ? order
                  : MH_ORDER(mh_share(right->total.cold_bytes, right->total.resident_bytes),
                             mh_share(left->total.cold_bytes, left->total.resident_bytes));
    return order ? order : MH_ORDER(left->id, right->id);
}

static bool has_something_to_swap(const struct mh_group *group)
{
    return !group->is_measured || group->total.unused_anon_bytes || group->shared_cold_bytes ||
           mh_unmapped_shmem(&group->counters) >= MH_LEAST_BYTES;
}

void mh_reclaim_decide(struct mh_model *model, struct mh_plan *plan, uint64_t *room_wanted_bytes)
{
    MH_AUTO(mh_array_freep) MH_ARRAY(struct mh_group *) groups = { 0 };
    MH_EACH_GROUP(group, model) {
        if (!group->is_stale)
            group->reclaim.wants_generations = group->reclaim.delays_aging = false;
        group->reclaim.unswappable_bytes = 0;
        follow_lead(model, group);
        if (group->settings.reclaim == MH_RECLAIM_OFF)
            continue;
        /* What was read ahead in vain lies in the swap cache, where no address reaches it. */
        if (mh_group_has_rushed(group) && group->source.eviction == MH_EVICT_BY_ADDRESS)
            group->reclaim.unswept_bytes = UINT64_MAX;
        group->reclaim.unswept_bytes =
            MH_MIN(group->reclaim.unswept_bytes, mh_unmapped_swap_cache(&group->counters));
        if (mh_group_knows_cold(group) && !mh_may_swap(model, group))
            group->reclaim.unswappable_bytes =
                MH_MIN(group->total.unused_anon_bytes, group->total.cold_bytes);
        if (!group->is_paused)
            MH_PUSH(groups, group);
    }
    MH_SORT(groups, compare_cost);
    find_spare_memory(model);

    /* Those that have anything to swap get even shares of it, or a huge page each while it lasts. */
    size_t swapping_count = 0;
    MH_EACH(group, groups)
        swapping_count += has_something_to_swap(*group);
    uint64_t shared_bytes = 0;
    MH_EACH(group, groups) {
        uint64_t room_bytes = has_something_to_swap(*group) ? mh_swappable_bytes(model, *group) : 0;
        uint64_t share_bytes =
            MH_MAX(room_bytes / MH_MAX(swapping_count, 1), mh_group_grain_bytes(model, *group));
        uint64_t swap_bytes = MH_MIN(share_bytes, mh_excess(room_bytes, shared_bytes));
        shared_bytes += swap_bytes;
        size_t first = plan->actions.count;
        plan_group(model, *group, swap_bytes, room_wanted_bytes, plan);
        book_steps(model, plan, first);
    }
    /* What the steps really take is booked as they are carried out. */
    find_spare_memory(model);
}

void mh_reclaim_review(const struct mh_model *model, const struct mh_action *action)
{
    struct mh_reclaim_state *state = &action->group->reclaim;
    if (action->kind == MH_ACTION_EVICT)
        state->cursor = action->cursor;
    else if (action->kind == MH_ACTION_COOL)
        state->probe.cursor = action->cursor;
    else if (action->kind == MH_ACTION_SPLIT && action->bytes)
        mh_thin_review(model, action);
    else if (action->kind == MH_ACTION_SPLIT)
        mh_split_review(action);
    bool has_aimed = (action->kind == MH_ACTION_TRIM || action->kind == MH_ACTION_PROBE) &&
                     action->memory_kind != MH_ANY_MEMORY;
    if (has_aimed && action->error == -EOPNOTSUPP) {
        state->cannot_aim = true;
        state->probe.pass = state->probe.scan_bytes = state->probe.judged_bytes = 0;
    } else if (action->error) {
        state->held_until_usec = model->now_usec + MH_RECHECK_AGES * state->cold_age_usec;
    }
    mh_probe_review(model, action);
    if (action->dry_run)
        return;
    mh_swap_review(model, action);
    mh_loss_review(model, action);
    if ((action->kind == MH_ACTION_EVICT || action->kind == MH_ACTION_RETIRE) &&
        (action->done_bytes || action->swapped_bytes))
        state->evicted_at_usec = model->now_usec;
}
