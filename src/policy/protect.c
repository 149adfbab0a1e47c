#include "protect.h"
#include "reclaim.h"

#include <inttypes.h>
#include <math.h>

#define MARGIN_SHARE 0.1
/* Pages that refault are soon resident and counted, so they add at most this share. */
#define REFAULT_SHARE 0.1
#define CACHE_AGES 32
/* Protection equal to a limit leaves the kernel nothing to reclaim, and it kills instead. */
#define LIMIT_SHARE 0.9
#define CLAIM_STEP_BYTES (256 * MH_MIB)
/* Smaller changes than these are not written. */
#define RISE_SHARE 0.01
#define FALL_SHARE 0.04
/* With less than this share of memory left to give, hard protection would end in an OOM kill. */
#define SCARCE_SHARE 0.04
#define SCARCE_INTERVALS 30

static const char *obstacle(const struct mh_group *group)
{
    if (mh_source_obstacle(group))
        return mh_source_obstacle(group);
    return group->source != MH_SOURCE_PRESSURE && !mh_group_knows_working_set(group)
               ? "its working set is not measured yet"
               : NULL;
}

/* Use of unmapped cache and tmpfs leaves no trace until it has to be read back. It then counts, for long. */
static void follow_cache(struct mh_group *group, double ages)
{
    const struct mh_memory_counters *counters = &group->counters;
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
    state->refault_bytes = state->refault_bytes * exp(-ages) + (double)group->new_refault_bytes;
    follow_cache(group, ages);
    uint64_t bytes = mh_working_set_bytes(group);
    bytes += MH_MIN((uint64_t)state->refault_bytes, mh_scale(bytes, REFAULT_SHARE));

    bool is_hurt =
        group->new_refault_bytes > bytes / 10000 ||
        group->new_stall_usec > mh_scale(group->elapsed_usec, group->settings.max_pressure_pct / 100);
    if (bytes >= state->peak_bytes || is_hurt)
        state->peak_at_usec = model->now_usec;
    if (bytes >= state->peak_bytes)
        state->peak_bytes = bytes;
    else if (model->now_usec - state->peak_at_usec > group->settings.cold_after_usec)
        state->peak_bytes = bytes + mh_scale(state->peak_bytes - bytes, exp(-ages));
}

static uint64_t wanted_bytes(const struct mh_model *model, const struct mh_group *group)
{
    /* The kernel weighs protection against all that is charged, its own page tables and slabs included. */
    const struct mh_memory_counters *counters = &group->counters;
    uint64_t kernel_bytes = mh_excess(counters->charged_bytes, counters->anon_bytes + counters->file_bytes +
                                                                   counters->swap_cache_bytes);
    uint64_t peak_bytes = group->protect.peak_bytes;
    uint64_t bytes =
        mh_scale(peak_bytes, 1 + MARGIN_SHARE) + MH_MIN(kernel_bytes, mh_scale(peak_bytes, MARGIN_SHARE / 2));
    return MH_MIN(bytes, mh_scale(model->cgroups.items[group->cgroup].limit_bytes, LIMIT_SHARE));
}

/* What the administrator's protection of a cgroup takes from its parent's: no more than it uses, with room to
 * grow. The kernel would hand a surplus to siblings that nobody meant to protect. */
static uint64_t admin_claim(const struct mh_cgroup *cgroup, enum mh_protection kind)
{
    uint64_t usable_bytes = (cgroup->usage_bytes / CLAIM_STEP_BYTES + 2) * CLAIM_STEP_BYTES;
    return MH_MIN(cgroup->protection[kind].admin_bytes, usable_bytes);
}

static uint64_t host_limit(const struct mh_model *model)
{
    uint64_t bytes = mh_scale(model->memory.pageable_bytes, model->settings.protect_limit_pct / 100);
    MH_EACH(cgroup, model->cgroups)
        if (!cgroup->leads_to_group)
            bytes =
                mh_excess(bytes, MH_MIN(cgroup->protection[MH_MEMORY_MIN].admin_bytes, cgroup->usage_bytes));
    return bytes;
}

struct request {
    uint64_t bytes;
    struct mh_group *group;
};

/* Those that ask for less than an even share get it all, and the rest share what is left evenly. */
static void grant(const struct mh_model *model, struct request *requests, size_t count)
{
    mh_sort(requests, count, sizeof(*requests), mh_compare_u64);
    uint64_t left_bytes = host_limit(model);
    for (size_t i = 0; i < count; i++) {
        struct mh_group *group = requests[i].group;
        uint64_t most_bytes = left_bytes / (count - i);
        most_bytes =
            MH_MIN(most_bytes, mh_scale(model->cgroups.items[group->cgroup].limit_bytes, LIMIT_SHARE));
        if (requests[i].bytes > most_bytes)
            group->holding[MH_DUTY_PROTECT] = "the working sets together exceed protect_limit";
        /* Just under a ceiling that wavers, so that it is not rewritten each cycle. */
        uint64_t exact_bytes = MH_MIN(requests[i].bytes, mh_scale(most_bytes, 1 - FALL_SHARE / 2));
        uint64_t bytes = exact_bytes / MH_MIB * MH_MIB;
        uint64_t *granted_bytes = &group->protect.granted_bytes;
        /* A fall is judged before rounding, which alone is a large one for a small group. */
        if (*granted_bytes > most_bytes || bytes > mh_scale(*granted_bytes, 1 + RISE_SHARE) ||
            exact_bytes < mh_scale(*granted_bytes, 1 - FALL_SHARE))
            *granted_bytes = bytes;
        left_bytes -= *granted_bytes;
    }
}

/* Protected page cache counts as available, though the kernel may not take it. */
static void watch_for_scarcity(struct mh_model *model)
{
    uint64_t locked_bytes = 0;
    MH_EACH_GROUP(group, model) {
        const struct mh_memory_counters *counters = &group->counters;
        if (group->settings.protect == MH_PROTECT_ON)
            locked_bytes +=
                MH_MIN(group->protect.granted_bytes, mh_excess(counters->file_bytes, counters->shmem_bytes));
    }
    uint64_t left_bytes =
        mh_excess(model->memory.available_bytes, locked_bytes) + model->memory.swap_free_bytes;
    if (left_bytes < mh_scale(model->memory.total_bytes, SCARCE_SHARE))
        model->scarce_until_usec = model->now_usec + SCARCE_INTERVALS * model->settings.interval_usec;
}

static enum mh_protection kind_for(const struct mh_model *model, const struct mh_group *group)
{
    bool is_hard = group->settings.protect == MH_PROTECT_ON && mh_group_knows_working_set(group);
    return is_hard && model->now_usec >= model->scarce_until_usec ? MH_MEMORY_MIN : MH_MEMORY_LOW;
}

static void plan_write(const struct mh_model *model, int index, enum mh_protection kind, uint64_t bytes,
                       bool dry_run, struct mh_plan *plan)
{
    const struct mh_cgroup *cgroup = &model->cgroups.items[index];
    const struct mh_protection_value *value = &cgroup->protection[kind];
    struct mh_action action = {
        .kind = MH_ACTION_PROTECT,
        .dry_run = dry_run,
        .cgroup = index,
        .protection = kind,
        .bytes = MH_MAX(bytes / model->page_bytes * model->page_bytes, value->admin_bytes),
    };
    if (!cgroup->has_protection || action.bytes == value->current_bytes || value->is_contested)
        return;
    if (action.bytes == value->admin_bytes)
        mh_plan_add(plan, &action, "not_needed");
    else if (cgroup->group && cgroup->group->cgroup == index && cgroup->group->protect.granted_bytes)
        mh_plan_add(plan, &action, "working_set peak_bytes=%" PRIu64, cgroup->group->protect.peak_bytes);
    else
        mh_plan_add(plan, &action, cgroup->group ? "part_of_group" : "covers_children");
}

/* Of a cgroup's children together. */
struct claims {
    uint64_t ours_bytes;
    uint64_t theirs_bytes[MH_PROTECTIONS];
};

/* When a cgroup reclaims against its own limit, each child's protection counts in full, whatever its own is,
 * and of whichever kind. */
static void fit_limits(const struct mh_model *model, uint64_t *const values[MH_PROTECTIONS])
{
    size_t count = model->cgroups.count;
    MH_AUTO(mh_freep) struct claims *claims = MH_NEW(struct claims, count);
    MH_EACH(cgroup, model->cgroups) {
        for (enum mh_protection kind = 0; kind < MH_PROTECTIONS && cgroup->parent >= 0; kind++) {
            uint64_t bytes = values[kind][cgroup - model->cgroups.items];
            if (bytes > cgroup->protection[kind].admin_bytes)
                claims[cgroup->parent].ours_bytes += bytes;
            else
                claims[cgroup->parent].theirs_bytes[kind] += admin_claim(cgroup, kind);
        }
    }
    MH_EACH(cgroup, model->cgroups) {
        for (enum mh_protection kind = 0; kind < MH_PROTECTIONS && cgroup->parent >= 0; kind++) {
            const struct claims *all = &claims[cgroup->parent];
            uint64_t limit_bytes = mh_scale(model->cgroups.items[cgroup->parent].limit_bytes, LIMIT_SHARE);
            uint64_t room_bytes = mh_excess(limit_bytes, all->theirs_bytes[kind]);
            uint64_t *value = &values[kind][cgroup - model->cgroups.items];
            if (all->ours_bytes > room_bytes)
                *value = mh_scale(*value, mh_share(room_bytes, all->ours_bytes));
        }
    }
}

/* Each ancestor needs the sum of what its children claim, or the kernel scales them all down. */
static uint64_t *sum_tree(const struct mh_model *model, enum mh_protection kind)
{
    size_t count = model->cgroups.count;
    MH_AUTO(mh_freep) uint64_t *claimed_bytes = MH_NEW(uint64_t, count);
    MH_AUTO(mh_freep) bool *is_needed = MH_NEW(bool, count);
    uint64_t *values = MH_NEW(uint64_t, count);
    for (size_t index = count; index-- > 0;) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        const struct mh_group *group = cgroup->group;
        bool is_top = !group || group->cgroup == (int)index;
        uint64_t own_bytes = group && !group->settings.dry_run && kind_for(model, group) == kind
                                 ? group->protect.granted_bytes
                                 : 0;
        if (!is_top && model->recursive_protection)
            own_bytes = 0;
        if (own_bytes || is_needed[index])
            values[index] =
                MH_MIN(own_bytes + claimed_bytes[index], mh_scale(cgroup->limit_bytes, LIMIT_SHARE));
        if (cgroup->parent < 0)
            continue;
        /* A group's own protection already covers the cgroups that are part of it. */
        claimed_bytes[cgroup->parent] +=
            is_top ? MH_MAX(values[index], admin_claim(cgroup, kind)) : claimed_bytes[index];
        is_needed[cgroup->parent] |= is_top ? values[index] > 0 : is_needed[index];
    }
    return values;
}

static void plan_tree(const struct mh_model *model, struct mh_plan *plan)
{
    MH_AUTO(mh_freep) uint64_t *hard_bytes = sum_tree(model, MH_MEMORY_MIN);
    MH_AUTO(mh_freep) uint64_t *soft_bytes = sum_tree(model, MH_MEMORY_LOW);
    fit_limits(model, (uint64_t *const[]){ [MH_MEMORY_MIN] = hard_bytes, [MH_MEMORY_LOW] = soft_bytes });
    /* The soft kind first, so that a group that changes to it is never without. */
    for (int index = 0; index < (int)model->cgroups.count; index++)
        plan_write(model, index, MH_MEMORY_LOW, soft_bytes[index], false, plan);
    for (int index = 0; index < (int)model->cgroups.count; index++)
        plan_write(model, index, MH_MEMORY_MIN, hard_bytes[index], false, plan);
}

static void explain(const struct mh_model *model, struct mh_group *group)
{
    enum mh_protection kind = kind_for(model, group);
    if (group->settings.protect == MH_PROTECT_ON && kind == MH_MEMORY_LOW)
        group->holding[MH_DUTY_PROTECT] = mh_group_knows_working_set(group)
                                              ? "the host is nearly out of memory, so it has memory.low only"
                                              : "its working set is an estimate, so it has memory.low only";
    for (int index = group->cgroup; index >= 0; index = model->cgroups.items[index].parent)
        if (model->cgroups.items[index].protection[kind].is_contested)
            group->holding[MH_DUTY_PROTECT] =
                "another manager keeps writing its protection, or an ancestor's";
}

void mh_protect_decide(struct mh_model *model, struct mh_plan *plan)
{
    MH_ARRAY(struct request) requests = { 0 };
    MH_EACH_GROUP(group, model) {
        bool is_on = group->settings.protect != MH_PROTECT_OFF;
        group->holding[MH_DUTY_PROTECT] = is_on ? obstacle(group) : NULL;
        if (!is_on || group->holding[MH_DUTY_PROTECT]) {
            group->protect = (struct mh_protect_state){ 0 };
            continue;
        }
        follow_peak(model, group);
        /* A paused group's protection still gives way to a limit, and to a host that runs out. */
        uint64_t bytes = group->is_paused ? group->protect.granted_bytes : wanted_bytes(model, group);
        MH_PUSH(requests, (struct request){ .bytes = bytes, .group = group });
    }
    grant(model, requests.items, requests.count);
    watch_for_scarcity(model);

    plan_tree(model, plan);
    MH_EACH(request, requests) {
        struct mh_group *group = request->group;
        explain(model, group);
        if (group->settings.dry_run)
            plan_write(model, group->cgroup, kind_for(model, group), group->protect.granted_bytes, true,
                       plan);
    }
    MH_CLEAR(requests);
}
