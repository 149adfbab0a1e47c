/* Runs the stages of placement, and plans the moves. */
#include "place.h"
#include "../reclaim/reclaim.h"
#include "backoff.h"
#include "memherd/model/tide.h"

/* A pass that has moved this share of a set's hot memory is followed by another, since the sample cannot see
 * the last few pages. */
#define GO_ON_SHARE 0.002
/* Pages are moved unwatched if this share of them is hot: a watch would cost more than the rest. */
#define ALL_HOT_SHARE 0.95
/* Room is asked for beyond what the sample shows, for the pages that it misses. */
#define ROOM_MARGIN_BYTES (8 * MH_MIB)

struct flows {
    uint64_t *in_bytes; /* by node */
    uint64_t *out_bytes;
    struct mh_idset tiered_nodes; /* which keep headroom */
};

static bool keeps_headroom(const struct mh_model *model, const struct mh_group *group)
{
    return group->settings.tier && group->source.is_per_page && mh_topology_has_slow_node(&model->topology);
}

static void count_flows(const struct mh_set *set, bool is_tiered, struct flows *flows)
{
    MH_EACH(spot, set->spots) {
        if (spot->is_hot && mh_spot_is_misplaced(set, spot)) {
            int target = mh_set_target(set, spot->at, spot->node);
            flows->in_bytes[target] += set->spot_bytes;
            flows->out_bytes[spot->node] += set->spot_bytes;
            if (is_tiered)
                mh_idset_add(&flows->tiered_nodes, target);
        }
    }
}

static void plan_move(const struct mh_model *model, struct mh_group *group, struct mh_set *set,
                      struct flows *flows, struct mh_plan *plan)
{
    const struct mh_placement *placement = &set->placement;
    bool may_move = placement->role == MH_ROLE_STEER ? placement->is_held : !placement->verdict_cycles;
    if (!may_move || !placement->target_count || group->is_paused || placement->is_left_to_kernel)
        return;

    uint64_t misplaced_count = 0;
    uint64_t hot_count = 0;
    uint64_t fresh_count = 0;
    MH_EACH(spot, set->spots) {
        bool is_misplaced = mh_spot_is_misplaced(set, spot);
        misplaced_count += is_misplaced;
        hot_count += is_misplaced & spot->is_hot;
        fresh_count += is_misplaced & spot->is_fresh;
    }

    uint64_t hot_bytes = mh_set_hot_bytes(set);
    uint64_t bytes = hot_count * set->spot_bytes;
    bool is_worth_it = placement->is_moving || (bytes && bytes >= mh_scale(hot_bytes, MH_PASS_SHARE));
    /* The samples can all be up while the pass has run out of room for their neighbours. */
    if (placement->lacks_room && keeps_headroom(model, group)) {
        is_worth_it = true;
        MH_EACH_ID(node, placement->targets) {
            flows->in_bytes[node] += mh_scale(hot_bytes, MH_SHIFT_SHARE);
            mh_idset_add(&flows->tiered_nodes, node);
        }
    }
    if (is_worth_it)
        count_flows(set, keeps_headroom(model, group), flows);
    if (is_worth_it && placement->lacks_room)
        group->holding[MH_DUTY_PLACE] = MH_HOLD_NODE_IS_FULL;
    const struct mh_trading *trading = group->settings.tier ? &model->trading : &(struct mh_trading){ 0 };
    if (!is_worth_it || model->now_usec < MH_MAX(placement->move.next_at_usec, trading->held_until_usec))
        return;
    if (mh_reclaim_goes_first(model, group)) {
        group->holding[MH_DUTY_PLACE] = MH_HOLD_RECLAIM_GOES_FIRST;
        return;
    }

    /* Fast memory may not hold all that is hot, so what is in use now comes back first. */
    bool is_mixed = group->settings.tier && mh_group_knows_pages(group) &&
                    fresh_count * set->spot_bytes >= mh_scale(hot_bytes, MH_NOISE_SHARE);
    uint64_t lately_usec = mh_excess(model->now_usec, MH_FRESH_INTERVALS * model->settings.interval_usec);
    struct mh_action action = {
        .kind = MH_ACTION_MOVE,
        .group = group,
        .set = set,
        .targets = placement->targets,
        .expected_bytes = bytes,
        .keeps_headroom = keeps_headroom(model, group),
        .since_usec = trading->has_traded ? trading->turned_at_usec
                      : is_mixed          ? lately_usec
                                          : 0,
        .cursor = placement->move_cursor,
        .file_cursor = placement->file_cursor,
        .moves_all =
            !mh_group_knows_pages(group) ||
            (fresh_count >= MH_FEWEST_SAMPLES && mh_share(fresh_count, misplaced_count) >= ALL_HOT_SHARE),
    };
    enum mh_why why = placement->spread.to          ? MH_WHY_SHARED_MEMORY_IS_UNEVEN
                      : mh_group_knows_pages(group) ? MH_WHY_HOT_MEMORY_IS_REMOTE
                                                    : MH_WHY_MEMORY_IS_REMOTE;
    mh_plan_add(plan, &action,
                (struct mh_reason){ .why = why, .bytes = hot_bytes, .share = mh_share(bytes, hot_bytes) });
}

static bool is_being_left(const struct flows *flows, int node)
{
    return flows->out_bytes[node] >= MH_NOTABLE_BYTES;
}

static bool is_open(const struct mh_model *model, const struct flows *flows, int node)
{
    return mh_node_room(&model->nodes[node].memory) >= MH_LEAST_BYTES || is_being_left(flows, node);
}

/* A move to full nodes waits for room, unless pages are also leaving one. Room on a target that none of the
 * pages are bound for is no help. */
static bool can_start(const struct mh_model *model, const struct flows *flows, struct mh_action *action)
{
    const struct mh_set *set = action->set;
    int open_count = 0;
    MH_EACH_ID(node, set->placement.targets) {
        open_count += is_open(model, flows, node);
        action->is_exchange |= is_being_left(flows, node);
    }
    if (!open_count || open_count == set->placement.target_count || !action->expected_bytes)
        return open_count;
    MH_EACH(spot, set->spots)
        if (spot->is_hot && mh_spot_is_misplaced(set, spot) &&
            is_open(model, flows, mh_set_target(set, spot->at, spot->node)))
            return true;
    return false;
}

static void drop_blocked_moves(const struct mh_model *model, const struct flows *flows, struct mh_plan *plan,
                               size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < plan->actions.count; i++) {
        struct mh_action *action = &plan->actions.items[i];
        if (can_start(model, flows, action))
            plan->actions.items[kept++] = *action;
        else
            action->set->placement.lacks_room = true;
    }
    plan->actions.count = kept;
}

void mh_place_decide(struct mh_model *model, struct mh_plan *plan, uint64_t *room_wanted_bytes)
{
    size_t node_count = (size_t)model->topology.count;
    MH_AUTO(mh_freep) double *spare_cpus = MH_NEW(double, node_count);
    MH_EACH_GROUP(group, model)
        mh_assign_roles(model, group);
    mh_choose_homes(model, spare_cpus);
    mh_choose_caches(model);
    MH_EACH_GROUP(group, model) {
        MH_EACH(set, group->sets)
            mh_choose_targets(model, group, set);
        if (group->is_paused)
            continue;
        MH_EACH(set, group->sets) {
            mh_divide_set(model, group, set, spare_cpus, plan);
            mh_choose_spread(model, group, set);
        }
    }
    mh_choose_hurry(model);
    mh_choose_suspension(model);
    MH_EACH_GROUP(group, model)
        if (!group->is_paused)
            mh_plan_affinity(model, group, plan);

    MH_AUTO(mh_freep) uint64_t *flow_bytes = MH_NEW(uint64_t, 4 * node_count);
    struct flows real = { .in_bytes = flow_bytes, .out_bytes = flow_bytes + node_count };
    struct flows imagined = { .in_bytes = flow_bytes + 2 * node_count,
                              .out_bytes = flow_bytes + 3 * node_count };
    size_t first_move = plan->actions.count;
    MH_EACH_GROUP(group, model)
        MH_EACH(set, group->sets)
            plan_move(model, group, set, group->settings.dry_run ? &imagined : &real, plan);
    drop_blocked_moves(model, &real, plan, first_move);

    for (int node = 0; node < model->topology.count; node++) {
        const struct mh_node_memory *memory = &model->nodes[node].memory;
        uint64_t kept_bytes = mh_idset_has(&real.tiered_nodes, node) ? mh_tier_headroom(memory) : 0;
        if (real.in_bytes[node])
            room_wanted_bytes[node] = mh_excess(real.in_bytes[node] + ROOM_MARGIN_BYTES + kept_bytes,
                                                mh_node_room(memory) + real.out_bytes[node]);
    }
    mh_plan_demotions(model, room_wanted_bytes, plan);
}

void mh_place_review(const struct mh_model *model, const struct mh_action *action)
{
    struct mh_placement *placement = &action->set->placement;
    if (action->kind == MH_ACTION_TRACE) {
        placement->trace_is_refused = action->error < 0;
        if (action->dry_run || action->error) {
            mh_back_off(model, &placement->trace, MH_SETBACK_INTERVALS);
            placement->check_at_usec = placement->trace.next_at_usec;
        }
        return;
    }

    placement->move_cursor = action->cursor;
    placement->file_cursor = action->file_cursor;
    placement->lacks_room = action->lacks_room;
    placement->pass_moved_bytes += action->done_bytes;
    placement->home_moved_bytes += action->done_bytes;
    action->group->hurry.has_moved |= action->done_bytes > 0;
    placement->is_moving = !action->error && !action->dry_run && !action->lacks_blocks &&
                           (!action->is_complete || action->is_waiting);
    if (placement->is_moving)
        return;

    placement->is_moving = !action->lacks_blocks &&
                           placement->pass_moved_bytes > mh_scale(mh_set_hot_bytes(action->set), GO_ON_SHARE);
    placement->pass_moved_bytes = 0;
    placement->spread.to = NULL;
    if (placement->is_moving)
        placement->move = (struct mh_backoff){ 0 };
    else
        /* What is left is pinned or shared with outsiders, or waits for room. */
        mh_back_off(model, &placement->move,
                    action->lacks_room && !action->lacks_blocks ? 2 : MH_SETBACK_INTERVALS);
}
