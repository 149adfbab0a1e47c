/* Whether anonymous memory has somewhere to go, and whether sending it there frees anything. */
#include "reclaim.h"

#include <inttypes.h>

/* This share of the swap is left for the kernel, which needs it to avoid an OOM kill. */
#define RESERVE_SHARE 0.1
/* Memory that takes this share of its size in zram or zswap is not worth sending there. */
#define INCOMPRESSIBLE_SHARE 0.85
#define COMPRESSION_SAMPLE_BYTES (16 * MH_MIB)
#define INCOMPRESSIBLE_AGES 16

uint64_t mh_swap_room(const struct mh_model *model)
{
    return mh_excess(model->memory.swap_free_bytes, mh_scale(model->memory.swap_total_bytes, RESERVE_SHARE));
}

const char *mh_swap_obstacle(const struct mh_model *model, const struct mh_group *group)
{
    if (!model->memory.swap_total_bytes)
        return "there is no swap, so only file pages are taken: add zram or a swap file";
    if (mh_swap_room(model) < MH_LEAST_RECLAIM_BYTES)
        return "swap is nearly full, so only file pages are taken";
    if (model->cgroups.items[group->cgroup].swap_room_bytes < MH_LEAST_RECLAIM_BYTES)
        return "memory.swap.max leaves no swap, so only file pages are taken";
    if (model->now_usec < group->reclaim.incompressible_until_usec)
        return "its memory does not compress, so zram or zswap would free none; only file pages are taken";
    return NULL;
}

bool mh_may_swap(const struct mh_model *model, const struct mh_group *group)
{
    return group->settings.reclaim == MH_RECLAIM_ON && !mh_swap_obstacle(model, group);
}

uint64_t mh_swappable_bytes(const struct mh_model *model, const struct mh_group *group)
{
    return mh_may_swap(model, group) ? mh_swap_room(model) : 0;
}

/* memory.reclaim on a parent would reach every descendant. */
static int leaf_with_most_swap_cache(const struct mh_model *model, const struct mh_group *group)
{
    int best = -1;
    uint64_t most_bytes = 0;
    for (int index = group->cgroup, end = mh_model_subtree_end(model, group); index < end; index++) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        if (cgroup->group == group && cgroup->is_leaf && cgroup->counters.swap_cache_bytes > most_bytes) {
            best = index;
            most_bytes = cgroup->counters.swap_cache_bytes;
        }
    }
    return best;
}

/* A disk takes its time, so pages that were paged out to one stay in the swap cache until the kernel next
 * reclaims. They are first in line, so asking for that much takes just them. */
bool mh_plan_swap_cache(const struct mh_model *model, struct mh_group *group, struct mh_plan *plan)
{
    struct mh_reclaim_state *state = &group->reclaim;
    bool has_paused = model->now_usec - state->evicted_at_usec > 3 * model->settings.interval_usec / 2;
    uint64_t age_bytes = mh_scale(group->settings.reclaim_rate_bytes, mh_share(state->cold_age_usec, MH_SEC));
    if (state->unswept_bytes < 2 * MH_LEAST_RECLAIM_BYTES ||
        (!has_paused && state->unswept_bytes < 2 * age_bytes))
        return false;
    int leaf = leaf_with_most_swap_cache(model, group);
    if (leaf < 0)
        return false;

    uint64_t bytes = MH_MIN(state->unswept_bytes, model->cgroups.items[leaf].counters.swap_cache_bytes);
    struct mh_action action = {
        .kind = MH_ACTION_TRIM,
        .group = group,
        .cgroup = leaf,
        .memory_kind = state->cannot_aim ? MH_ANY_MEMORY : MH_SWAP_BACKED_MEMORY,
        /* It stops short, since memory.reclaim overshoots. */
        .bytes = MH_MIN(mh_excess(bytes, MH_LEAST_RECLAIM_BYTES), mh_reclaim_cycle_bytes(model, group)),
    };
    if (action.bytes < MH_LEAST_RECLAIM_BYTES)
        return false;
    mh_plan_add(plan, &action, "free_swap_cache swap_cache_bytes=%" PRIu64, state->unswept_bytes);
    return true;
}

void mh_swap_review(const struct mh_model *model, const struct mh_action *action)
{
    struct mh_reclaim_state *state = &action->group->reclaim;
    if (action->kind == MH_ACTION_TRIM && !action->error)
        state->unswept_bytes = mh_excess(state->unswept_bytes, action->asked_bytes);
    else if (action->kind == MH_ACTION_EVICT)
        state->unswept_bytes += action->swapped_bytes;

    state->swapped_bytes += action->swapped_bytes;
    state->compressed_bytes += action->compressed_bytes;
    if (state->swapped_bytes < COMPRESSION_SAMPLE_BYTES)
        return;
    if (mh_share(state->compressed_bytes, state->swapped_bytes) > INCOMPRESSIBLE_SHARE)
        state->incompressible_until_usec = model->now_usec + INCOMPRESSIBLE_AGES * state->cold_age_usec;
    state->swapped_bytes = state->compressed_bytes = 0;
}
