/* Turns the groups' grants into values for their cgroups and ancestors, beside the administrator's. */
#include "memherd/policy/policy.h"
#include "protect.h"

/* A neighbour's usage counts in steps this coarse, so that its ancestors are not rewritten as it wavers. */
#define CLAIM_STEP_BYTES (256 * MH_MIB)

enum tree {
    SOFT,
    HARD,
    HARD_IF_SAFE, /* as it would be if memory were short nowhere */
};

/* What the administrator's protection of a cgroup asks of its parent's: no more than it uses, with room to
 * grow. The kernel would hand a surplus to siblings that nobody meant to protect. */
static uint64_t admin_claim(const struct mh_cgroup *cgroup, enum mh_protection kind)
{
    uint64_t usable_bytes = (cgroup->usage_bytes / CLAIM_STEP_BYTES + 2) * CLAIM_STEP_BYTES;
    return MH_MIN(cgroup->protection[kind].admin_bytes, usable_bytes);
}

uint64_t *mh_backed_claims(const struct mh_model *model, enum mh_protection kind)
{
    size_t count = model->cgroups.count;
    MH_AUTO(mh_freep) uint64_t *asked_bytes = MH_NEW(uint64_t, count);
    MH_AUTO(mh_freep) uint64_t *backing_bytes = MH_NEW(uint64_t, count);
    uint64_t *claims = MH_NEW(uint64_t, count);
    MH_EACH(cgroup, model->cgroups)
        if (cgroup->parent >= 0)
            asked_bytes[cgroup->parent] += admin_claim(cgroup, kind);
    for (size_t index = 0; index < count; index++) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        uint64_t bytes = cgroup->protection[kind].admin_bytes;
        if (cgroup->parent >= 0) {
            double share = mh_share(admin_claim(cgroup, kind), asked_bytes[cgroup->parent]);
            bytes = MH_MIN(bytes, mh_scale(backing_bytes[cgroup->parent], share));
        }
        backing_bytes[index] = bytes;
        claims[index] = MH_MIN(bytes, admin_claim(cgroup, kind));
    }
    return claims;
}

enum mh_hold mh_shortage_hold(const struct mh_model *model, const struct mh_group *group)
{
    if (model->is_tight)
        return MH_HOLD_HOST_IS_TIGHT;
    for (int index = group->cgroup; index >= 0; index = model->cgroups.items[index].parent) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        if (cgroup->is_tight || cgroup->gives_way)
            return cgroup->is_tight ? MH_HOLD_LIMIT_IS_TIGHT : MH_HOLD_GIVES_WAY;
    }
    return MH_NO_HOLD;
}

static uint64_t grant_in(const struct mh_model *model, const struct mh_group *group, enum tree tree)
{
    if (!group || group->settings.dry_run || (tree != SOFT && !mh_group_deserves_hard(group)) ||
        (tree == HARD && mh_shortage_hold(model, group)) || (tree == SOFT && model->wastes_swap))
        return 0;
    return group->protect.granted_bytes;
}

static bool is_top(const struct mh_model *model, const struct mh_cgroup *cgroup)
{
    return !cgroup->group || cgroup == &model->cgroups.items[cgroup->group->cgroup];
}

/* When a cgroup reclaims against its own limit, each child's protection counts in full, whatever its own is.
 */
static void fit_limits(const struct mh_model *model, enum mh_protection kind, const uint64_t *backed,
                       uint64_t *values)
{
    size_t count = model->cgroups.count;
    MH_AUTO(mh_freep) uint64_t *ours_bytes = MH_NEW(uint64_t, count);
    MH_AUTO(mh_freep) uint64_t *theirs_bytes = MH_NEW(uint64_t, count);
    for (size_t index = 0; index < count; index++) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        if (cgroup->parent >= 0 && values[index] > cgroup->protection[kind].admin_bytes)
            ours_bytes[cgroup->parent] += values[index];
        else if (cgroup->parent >= 0)
            theirs_bytes[cgroup->parent] += MH_MAX(values[index], backed[index]);
    }
    for (size_t index = 0; index < count; index++) {
        int parent = model->cgroups.items[index].parent;
        if (parent < 0)
            continue;
        uint64_t limit_bytes = mh_scale(model->cgroups.items[parent].limit_bytes, MH_PROTECT_LIMIT_SHARE);
        uint64_t room_bytes = mh_excess(limit_bytes, theirs_bytes[parent]);
        if (ours_bytes[parent] > room_bytes)
            values[index] = mh_scale(values[index], mh_share(room_bytes, ours_bytes[parent]));
    }
}

/* Each ancestor needs the sum of what its children claim, or the kernel scales them all down. */
static uint64_t *sum_tree(const struct mh_model *model, enum tree tree, const uint64_t *backed)
{
    size_t count = model->cgroups.count;
    MH_AUTO(mh_freep) uint64_t *claimed_bytes = MH_NEW(uint64_t, count);
    MH_AUTO(mh_freep) bool *is_needed = MH_NEW(bool, count);
    uint64_t *values = MH_NEW(uint64_t, count);
    for (size_t index = count; index-- > 0;) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        bool is_part = !is_top(model, cgroup);
        uint64_t own_bytes =
            is_part && model->recursive_protection ? 0 : grant_in(model, cgroup->group, tree);
        if (own_bytes || is_needed[index])
            values[index] =
                MH_MIN(own_bytes + claimed_bytes[index], mh_protection_ceiling(model, (int)index));
        if (cgroup->parent < 0)
            continue;
        /* A group's own protection already covers the cgroups that are part of it. */
        claimed_bytes[cgroup->parent] +=
            is_part ? claimed_bytes[index] : MH_MAX(values[index], backed[index]);
        is_needed[cgroup->parent] |= is_part ? is_needed[index] : values[index] > 0;
    }
    fit_limits(model, tree == SOFT ? MH_MEMORY_LOW : MH_MEMORY_MIN, backed, values);
    return values;
}

/* A value that no ancestor backs is given no room, but the kernel lets it share what memherd has put there.
 * Returns, for each cgroup, how much of its protection may go that way. */
static uint64_t *find_diverted(const struct mh_model *model, enum mh_protection kind, const uint64_t *backed,
                               const uint64_t *values)
{
    size_t count = model->cgroups.count;
    MH_AUTO(mh_freep) uint64_t *own_bytes = MH_NEW(uint64_t, count);
    MH_AUTO(mh_freep) uint64_t *children_bytes = MH_NEW(uint64_t, count);
    uint64_t *diverted_bytes = MH_NEW(uint64_t, count);
    for (size_t index = 0; index < count; index++) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        own_bytes[index] = mh_excess(MH_MIN(cgroup->protection[kind].admin_bytes, cgroup->usage_bytes),
                                     MH_MAX(values[index], backed[index]));
        if (cgroup->parent >= 0)
            children_bytes[cgroup->parent] += own_bytes[index];
    }
    for (size_t index = 0; index < count; index++) {
        int parent = model->cgroups.items[index].parent;
        if (parent >= 0)
            diverted_bytes[index] = diverted_bytes[parent] + children_bytes[parent] - own_bytes[index];
    }
    return diverted_bytes;
}

static void set_pledges(struct mh_model *model, const uint64_t *backed)
{
    MH_AUTO(mh_freep) uint64_t *values = sum_tree(model, HARD_IF_SAFE, backed);
    MH_AUTO(mh_freep) uint64_t *diverted_bytes = find_diverted(model, MH_MEMORY_MIN, backed, values);
    for (size_t index = 0; index < model->cgroups.count; index++) {
        struct mh_cgroup *cgroup = &model->cgroups.items[index];
        uint64_t bytes = cgroup->has_protection ? values[index] : 0;
        uint64_t own_bytes = MH_MIN(bytes, grant_in(model, cgroup->group, HARD_IF_SAFE));
        cgroup->pledge =
            (struct mh_pledge){ .bytes = MH_MAX(bytes, admin_claim(cgroup, MH_MEMORY_MIN)),
                                .own_bytes = mh_excess(own_bytes, diverted_bytes[index]),
                                .is_ours = bytes > 0,
                                .is_holder = own_bytes > 0,
                                .is_diverted = own_bytes && diverted_bytes[index] > own_bytes / 10 };
    }
}

void mh_plan_protection(const struct mh_model *model, int index, enum mh_protection kind, uint64_t bytes,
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
    const struct mh_protect_state *state =
        cgroup->group && is_top(model, cgroup) ? &cgroup->group->protect : NULL;
    struct mh_reason reason = { .why = cgroup->group ? MH_WHY_PART_OF_GROUP : MH_WHY_COVERS_CHILDREN };
    if (action.bytes == value->admin_bytes)
        reason.why = MH_WHY_NOT_NEEDED;
    else if (state && state->granted_bytes)
        reason = (struct mh_reason){ .why = state->peak_bytes ? MH_WHY_WORKING_SET : MH_WHY_PROVISIONAL,
                                     .bytes = state->peak_bytes };
    mh_plan_add(plan, &action, reason);
}

void mh_policy_plan_protection(struct mh_model *model, struct mh_plan *plan)
{
    MH_AUTO(mh_freep) uint64_t *soft_backed = mh_backed_claims(model, MH_MEMORY_LOW);
    MH_AUTO(mh_freep) uint64_t *hard_backed = mh_backed_claims(model, MH_MEMORY_MIN);
    MH_AUTO(mh_freep) uint64_t *soft_bytes = sum_tree(model, SOFT, soft_backed);
    MH_AUTO(mh_freep) uint64_t *hard_bytes = sum_tree(model, HARD, hard_backed);
    set_pledges(model, hard_backed);
    /* The soft kind first, as it is what remains when the guard takes the other back. */
    for (int index = 0; index < (int)model->cgroups.count; index++)
        mh_plan_protection(model, index, MH_MEMORY_LOW, soft_bytes[index], false, plan);
    for (int index = 0; index < (int)model->cgroups.count; index++)
        mh_plan_protection(model, index, MH_MEMORY_MIN, hard_bytes[index], false, plan);
}
