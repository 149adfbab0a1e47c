#include "reclaim.h"

#include <errno.h>
#include <inttypes.h>

/* Less than this, or than this share of the group, is not worth a pass over its memory. */
#define LEAST_BYTES MH_MIB
#define LEAST_SHARE 0.005
/* The first step, as a share of what the rate allows. */
#define FIRST_STEP_SHARE 0.125
/* This share of the swap is left for the kernel, which needs it to avoid an OOM kill. */
#define SWAP_RESERVE_SHARE 0.1
/* Memory that takes this share of its size in zram or zswap is not worth sending there. */
#define INCOMPRESSIBLE_SHARE 0.85
#define COMPRESSION_SAMPLE_BYTES (16 * MH_MIB)
#define INCOMPRESSIBLE_AGES 16
#define PROBE_TURN_AGES 3

static uint64_t host_swap_room(const struct mh_model *model)
{
    return mh_excess(model->memory.swap_free_bytes,
                     mh_scale(model->memory.swap_total_bytes, SWAP_RESERVE_SHARE));
}

/* Why the group's anonymous memory cannot go, or NULL. */
static const char *swap_obstacle(const struct mh_model *model, const struct mh_group *group)
{
    if (!model->memory.swap_total_bytes)
        return "there is no swap, so only file pages are taken: add zram or a swap file";
    if (host_swap_room(model) < LEAST_BYTES)
        return "swap is nearly full, so only file pages are taken";
    if (model->cgroups.items[group->cgroup].swap_room_bytes < LEAST_BYTES)
        return "memory.swap.max leaves no swap, so only file pages are taken";
    if (model->now_usec < group->reclaim.incompressible_until_usec)
        return "its memory does not compress, so zram or zswap would free none; only file pages are taken";
    return NULL;
}

static bool may_swap(const struct mh_model *model, const struct mh_group *group)
{
    return group->settings.reclaim == MH_RECLAIM_ON && !swap_obstacle(model, group);
}

static const char *obstacle(const struct mh_model *model, const struct mh_group *group)
{
    if (mh_source_obstacle(group))
        return mh_source_obstacle(group);
    if (group->source == MH_SOURCE_PRESSURE && !group->has_stall)
        return "PSI is off, and there is no other way to tell what is cold: boot with psi=1";
    return model->now_usec < group->reclaim.held_until_usec ? group->reclaim.held_for : NULL;
}

static uint64_t above_keep(const struct mh_group *group)
{
    const struct mh_memory_counters *counters = &group->counters;
    uint64_t resident_bytes = counters->anon_bytes + counters->file_bytes;
    uint64_t whole_bytes = resident_bytes + mh_excess(counters->swapped_bytes, counters->swap_cache_bytes);
    return mh_excess(resident_bytes,
                     group->settings.keep_bytes + mh_scale(whole_bytes, group->settings.keep_pct / 100));
}

static uint64_t unused_bytes(const struct mh_model *model, const struct mh_group *group,
                             const struct mh_usage *usage)
{
    return usage->unused_file_bytes +
           (may_swap(model, group) ? MH_MIN(usage->unused_anon_bytes, host_swap_room(model)) : 0);
}

uint64_t mh_reclaimable_on(const struct mh_model *model, const struct mh_group *group, int node)
{
    if (group->settings.reclaim == MH_RECLAIM_OFF || group->settings.dry_run || !group->has_counters)
        return 0;
    return MH_MIN(unused_bytes(model, group, &group->nodes[node]), above_keep(group));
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

static uint64_t cycle_bytes(const struct mh_model *model, const struct mh_group *group)
{
    return mh_scale(group->settings.reclaim_rate_bytes, mh_share(model->settings.interval_usec, MH_SEC));
}

/* What every step of the group's keeps to. */
static struct mh_action bounded_action(const struct mh_model *model, struct mh_group *group,
                                       uint64_t swap_bytes)
{
    uint64_t step_bytes =
        MH_MAX(group->reclaim.step_bytes, mh_scale(cycle_bytes(model, group), FIRST_STEP_SHARE));
    /* A huge page goes whole. The rate holds all the same, as the next step waits for longer. */
    step_bytes = MH_MAX(MH_MIN(step_bytes, cycle_bytes(model, group)), 512 * model->page_bytes);
    uint64_t floor_room_bytes = MH_MIN(above_keep(group), mh_model_spare_bytes(model, group->cgroup));
    bool swaps = may_swap(model, group) && swap_bytes;
    return (struct mh_action){
        .group = group,
        .cgroup = group->cgroup,
        .node = -1,
        .bytes = MH_MIN(step_bytes, floor_room_bytes),
        .memory_kind = swaps ? MH_ANY_MEMORY : MH_FILE_MEMORY,
        .swap_bytes = swaps ? MH_MIN(swap_bytes, model->cgroups.items[group->cgroup].swap_room_bytes) : 0,
    };
}

static bool is_worth_it(const struct mh_group *group, uint64_t bytes)
{
    return bytes >= MH_MAX(LEAST_BYTES, mh_scale(group->total.resident_bytes, LEAST_SHARE));
}

/* Mapped pages, which can be watched one by one. */
static void plan_eviction(const struct mh_model *model, struct mh_action action, uint64_t *room_wanted_bytes,
                          bool is_wanted, struct mh_plan *plan)
{
    struct mh_group *group = action.group;
    for (int node = 0; node < model->topology.count && !is_wanted; node++)
        if (room_wanted_bytes[node] >= LEAST_BYTES &&
            is_worth_it(group, unused_bytes(model, group, &group->nodes[node])))
            action.node = node;
    const struct mh_usage *usage = action.node < 0 ? &group->total : &group->nodes[action.node];
    uint64_t candidate_bytes = unused_bytes(model, group, usage);
    if (!group->is_measured || (!is_wanted && action.node < 0) || !is_worth_it(group, candidate_bytes))
        return;

    /* Enough that, a cold age from now, pages come due as fast as the rate lets them go. */
    action.kind = MH_ACTION_EVICT;
    action.watch_bytes = mh_scale(cycle_bytes(model, group),
                                  1 / MH_MAX(mh_share(candidate_bytes, usage->resident_bytes), 0.125));
    action.expected_bytes = MH_MIN(MH_MIN(usage->cold_bytes, candidate_bytes), action.bytes);
    if (action.node < 0) {
        mh_plan_add(plan, &action, "cold cold_bytes=%" PRIu64 " cold_age_s=%" PRIu64, usage->cold_bytes,
                    group->reclaim.cold_age_usec / MH_SEC);
        return;
    }

    uint64_t wanted_bytes = room_wanted_bytes[action.node];
    action.bytes =
        MH_MIN(action.bytes, mh_excess(wanted_bytes + 512 * model->page_bytes, group->reclaim.unswept_bytes));
    if (!group->settings.dry_run)
        room_wanted_bytes[action.node] = mh_excess(wanted_bytes, candidate_bytes);
    mh_plan_add(plan, &action, "make_room room_wanted_bytes=%" PRIu64 " cold_age_s=%" PRIu64, wanted_bytes,
                group->reclaim.cold_age_usec / MH_SEC);
}

/* The leaf with most to give: memory.reclaim on a parent would reach every descendant. */
static int richest_leaf(const struct mh_model *model, const struct mh_group *group, bool by_cache)
{
    int richest = -1;
    uint64_t most_bytes = 0;
    for (int index = group->cgroup; index < (int)model->cgroups.count; index++) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        if (index > group->cgroup && cgroup->parent < group->cgroup)
            break;
        uint64_t bytes = MH_MIN(by_cache ? cgroup->cache_bytes : cgroup->usage_bytes,
                                MH_MAX(mh_model_spare_bytes(model, index), 1));
        if (cgroup->group == group && cgroup->is_leaf && bytes > most_bytes) {
            richest = index;
            most_bytes = bytes;
        }
    }
    return richest;
}

/* Memory whose use cannot be seen is probed: small steps, which the brake ends when pages come back. */
static bool plan_probe(const struct mh_model *model, struct mh_action action, struct mh_plan *plan)
{
    struct mh_group *group = action.group;
    const struct mh_memory_counters *counters = &group->counters;
    bool only_cache = group->source != MH_SOURCE_PRESSURE;
    uint64_t bytes = only_cache ? mh_unmapped_cache(counters)
                     : action.memory_kind == MH_FILE_MEMORY
                         ? mh_excess(counters->file_bytes, counters->shmem_bytes)
                         : counters->anon_bytes + counters->file_bytes;
    bytes = mh_excess(bytes, group->reclaim.kept_bytes);
    action.kind = MH_ACTION_TRIM;
    action.cgroup = richest_leaf(model, group, only_cache);
    if (model->now_usec - group->found_at_usec < group->settings.cold_after_usec || action.cgroup < 0 ||
        bytes < 4 * LEAST_BYTES)
        return false;

    /* A kernel that cannot keep to file pages may swap, unless there is no swap. */
    bool wants_files = only_cache || action.memory_kind == MH_FILE_MEMORY;
    if (group->reclaim.cannot_aim && wants_files && model->memory.swap_total_bytes && !action.swap_bytes) {
        group->holding[MH_DUTY_RECLAIM] =
            "before Linux 6.11 unmapped page cache cannot be taken without swapping";
        return false;
    }
    action.memory_kind = wants_files && !group->reclaim.cannot_aim ? MH_FILE_MEMORY : MH_ANY_MEMORY;

    uint64_t paced_bytes =
        mh_scale(bytes, mh_share(model->settings.interval_usec, group->reclaim.cold_age_usec));
    paced_bytes = MH_MAX(only_cache ? paced_bytes * PROBE_TURN_AGES : paced_bytes / 4, LEAST_BYTES);
    action.bytes = MH_MIN(MH_MIN(action.bytes, paced_bytes), mh_model_spare_bytes(model, action.cgroup));
    if (!wants_files)
        action.bytes = MH_MIN(action.bytes, action.swap_bytes);
    action.expected_bytes = action.bytes;
    mh_plan_add(plan, &action, "%s unmeasured_bytes=%" PRIu64, only_cache ? "probe_page_cache" : "probe",
                bytes);
    return true;
}

/* A disk takes its time, so pages that were paged out to one stay in the swap cache until the kernel next
 * reclaims. They are first in line, so asking for that much takes just them. */
static bool plan_sweep(const struct mh_model *model, struct mh_group *group, struct mh_plan *plan)
{
    const struct mh_reclaim_state *state = &group->reclaim;
    bool has_paused = model->now_usec - state->evicted_at_usec > 3 * model->settings.interval_usec / 2;
    uint64_t age_bytes = mh_scale(group->settings.reclaim_rate_bytes, mh_share(state->cold_age_usec, MH_SEC));
    struct mh_action action = {
        .kind = MH_ACTION_TRIM,
        .group = group,
        .cgroup = richest_leaf(model, group, false),
        .memory_kind = state->cannot_aim ? MH_ANY_MEMORY : MH_SWAP_BACKED_MEMORY,
        /* It stops short, since memory.reclaim overshoots. */
        .bytes = MH_MIN(mh_excess(state->unswept_bytes, LEAST_BYTES), cycle_bytes(model, group)),
    };
    if (action.bytes < LEAST_BYTES || action.cgroup < 0 ||
        (!has_paused && state->unswept_bytes < 2 * age_bytes))
        return false;
    mh_plan_add(plan, &action, "free_swap_cache swap_cache_bytes=%" PRIu64, state->unswept_bytes);
    return true;
}

/* A probe makes MGLRU age the group, which spoils the watch. So it gets one cold age in a few, and only while
 * there is nothing to evict, or what there is will not go. */
static bool is_probes_turn(const struct mh_model *model, const struct mh_group *group)
{
    uint64_t age_usec = group->reclaim.cold_age_usec;
    uint64_t barren_usec = model->now_usec - MH_MAX(group->reclaim.evicted_at_usec, group->found_at_usec);
    if (group->source == MH_SOURCE_PRESSURE)
        return true;
    return (model->now_usec - group->found_at_usec) / age_usec % PROBE_TURN_AGES == 1 &&
           (!is_worth_it(group, unused_bytes(model, group, &group->total)) || barren_usec > 3 * age_usec);
}

/* Without a way to aim at one node, a group that has much of its memory there gives from all. */
static bool is_in_the_way(const struct mh_model *model, const struct mh_group *group,
                          const uint64_t *room_wanted_bytes)
{
    for (int node = 0; group->source == MH_SOURCE_PRESSURE && node < model->topology.count; node++)
        if (room_wanted_bytes[node] >= LEAST_BYTES &&
            group->nodes[node].resident_bytes > group->total.resident_bytes / 4)
            return true;
    return false;
}

static void plan_group(const struct mh_model *model, struct mh_group *group, uint64_t swap_bytes,
                       uint64_t *room_wanted_bytes, struct mh_plan *plan)
{
    const char **holding = &group->holding[MH_DUTY_RECLAIM];
    *holding = obstacle(model, group);
    if (*holding || plan_sweep(model, group, plan))
        return;

    struct mh_action action = bounded_action(model, group, swap_bytes);
    if (action.bytes < model->page_bytes * 16) {
        *holding = "it is down to keep, or to its memory.min or memory.low";
        return;
    }
    double full_pct = 100 - 100 * mh_share(model->memory.available_bytes, model->memory.total_bytes);
    bool is_wanted =
        full_pct > group->settings.reclaim_above_pct || is_in_the_way(model, group, room_wanted_bytes);
    if (!is_wanted)
        *holding = "the host is no fuller than reclaim_above";
    else if (group->settings.reclaim == MH_RECLAIM_ON)
        *holding = swap_obstacle(model, group);

    if (!is_wanted || !is_probes_turn(model, group) || !plan_probe(model, action, plan))
        plan_eviction(model, action, room_wanted_bytes, is_wanted, plan);
}

static int compare_coldness(const void *a, const void *b)
{
    const struct mh_group *left = *(struct mh_group *const *)a;
    const struct mh_group *right = *(struct mh_group *const *)b;
    int order = MH_ORDER(mh_share(right->total.cold_bytes, right->total.resident_bytes),
                         mh_share(left->total.cold_bytes, left->total.resident_bytes));
    return order ? order : MH_ORDER(left->id, right->id);
}

void mh_reclaim_decide(struct mh_model *model, struct mh_plan *plan, uint64_t *room_wanted_bytes)
{
    MH_ARRAY(struct mh_group *) groups = { 0 };
    MH_EACH_GROUP(group, model) {
        if (group->settings.reclaim != MH_RECLAIM_OFF) {
            mh_brake_update(model, group);
            group->reclaim.unswept_bytes =
                MH_MIN(group->reclaim.unswept_bytes, group->counters.swap_cache_bytes);
            MH_PUSH(groups, group);
        }
    }
    MH_SORT(groups, compare_coldness);
    find_spare_memory(model);

    /* Those that have anything to swap get even shares of it, or a huge page each while it lasts. */
    size_t swapping_count = 0;
    MH_EACH(group, groups)
        swapping_count += (*group)->total.unused_anon_bytes || !(*group)->is_measured;
    uint64_t left_bytes = host_swap_room(model);
    uint64_t share_bytes = MH_MAX(left_bytes / MH_MAX(swapping_count, 1), 512 * model->page_bytes);
    MH_EACH(group, groups) {
        bool swaps = (*group)->total.unused_anon_bytes || !(*group)->is_measured;
        uint64_t swap_bytes = swaps ? MH_MIN(share_bytes, left_bytes) : 0;
        left_bytes -= swap_bytes;
        plan_group(model, *group, swap_bytes, room_wanted_bytes, plan);
    }
    MH_CLEAR(groups);
}

void mh_reclaim_review(const struct mh_model *model, const struct mh_action *action)
{
    struct mh_reclaim_state *state = &action->group->reclaim;
    if (action->kind == MH_ACTION_TRIM && action->error == -EINVAL && !state->cannot_aim) {
        state->cannot_aim = true;
    } else if (action->error) {
        state->held_for = "the kernel refused the last step; see the log";
        state->held_until_usec = model->now_usec + 8 * state->cold_age_usec;
    }
    if (action->kind == MH_ACTION_TRIM)
        state->unswept_bytes = mh_excess(state->unswept_bytes, action->asked_bytes);
    else
        state->unswept_bytes += action->swapped_bytes;
    if (!action->done_bytes || action->dry_run)
        return;

    state->took_since_brake = true;
    state->took_at_usec = model->now_usec;
    if (action->kind == MH_ACTION_EVICT)
        state->evicted_at_usec = model->now_usec;
    state->step_bytes = MH_MAX(state->step_bytes, 2 * action->done_bytes);

    state->swapped_bytes += action->swapped_bytes;
    state->compressed_bytes += action->compressed_bytes;
    if (state->swapped_bytes < COMPRESSION_SAMPLE_BYTES)
        return;
    if (mh_share(state->compressed_bytes, state->swapped_bytes) > INCOMPRESSIBLE_SHARE)
        state->incompressible_until_usec = model->now_usec + INCOMPRESSIBLE_AGES * state->cold_age_usec;
    state->swapped_bytes = state->compressed_bytes = 0;
}
