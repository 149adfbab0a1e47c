#include "memherd/model/model.h"

const struct mh_idset *mh_model_keep_mask(struct mh_model *model, const struct mh_idset *mask)
{
    return mh_idpool_keep(&model->masks, mask);
}

static void keep_again(struct mh_model *model, const struct mh_idset **mask)
{
    *mask = mh_model_keep_mask(model, *mask);
}

static void keep_used_masks(void *owner)
{
    struct mh_model *model = owner;
    MH_EACH(cgroup, model->cgroups) {
        keep_again(model, &cgroup->cpus);
        keep_again(model, &cgroup->memory_node_ids);
        keep_again(model, &cgroup->reading.cpus);
        keep_again(model, &cgroup->reading.memory_node_ids);
    }
    MH_EACH_GROUP(group, model) {
        MH_EACH(process, group->processes)
            MH_EACH(thread, (*process)->threads) {
                keep_again(model, &thread->mask);
                keep_again(model, &thread->post);
            }
        MH_EACH(set, group->sets) {
            keep_again(model, &set->barred_nodes);
            keep_again(model, &set->placement.range);
            keep_again(model, &set->placement.home);
            keep_again(model, &set->placement.targets);
            keep_again(model, &set->placement.verdict);
            keep_again(model, &set->placement.caches);
            keep_again(model, &set->placement.havens);
            keep_again(model, &set->placement.spread.to);
        }
    }
}

void mh_model_sweep_masks(struct mh_model *model)
{
    mh_idpool_sweep(&model->masks, keep_used_masks, model);
}

void mh_model_forget_masks(struct mh_model *model)
{
    mh_idpool_clear(&model->masks);
}

static int compare_id_to_group(const void *key, const void *item)
{
    return MH_ORDER(*(const uint64_t *)key, (*(struct mh_group *const *)item)->id);
}

struct mh_group *mh_model_find_group(const struct mh_model *model, uint64_t id)
{
    struct mh_group **slot = MH_FIND(model->groups, &id, compare_id_to_group);
    return slot ? *slot : NULL;
}

uint64_t mh_model_spare_bytes(const struct mh_model *model, int cgroup)
{
    uint64_t bytes = UINT64_MAX;
    for (; cgroup >= 0; cgroup = model->cgroups.items[cgroup].parent)
        bytes = MH_MIN(bytes, model->cgroups.items[cgroup].spare_bytes);
    return bytes;
}

uint64_t mh_model_floor_bytes(const struct mh_model *model, const struct mh_group *group)
{
    return mh_excess(model->cgroups.items[group->cgroup].usage_bytes,
                     MH_MIN(mh_group_above_keep(group), mh_model_spare_bytes(model, group->cgroup)));
}

void mh_model_spend_spare(struct mh_model *model, int cgroup, uint64_t bytes)
{
    for (; cgroup >= 0; cgroup = model->cgroups.items[cgroup].parent)
        model->cgroups.items[cgroup].spare_bytes = mh_excess(model->cgroups.items[cgroup].spare_bytes, bytes);
}

/* The kernel takes a page that it fails to swap for one in use, so a step has to stop short of the limit. */
uint64_t mh_model_swap_room(const struct mh_model *model, int cgroup)
{
    uint64_t bytes = UINT64_MAX;
    for (; cgroup >= 0; cgroup = model->cgroups.items[cgroup].parent)
        bytes = MH_MIN(bytes, model->cgroups.items[cgroup].swap_room_bytes);
    return bytes < 2 * MH_LEAST_BYTES ? 0 : bytes - MH_LEAST_BYTES;
}

void mh_model_spend_swap(struct mh_model *model, int cgroup, uint64_t bytes)
{
    for (; cgroup >= 0; cgroup = model->cgroups.items[cgroup].parent) {
        uint64_t *room_bytes = &model->cgroups.items[cgroup].swap_room_bytes;
        *room_bytes = *room_bytes == UINT64_MAX ? UINT64_MAX : mh_excess(*room_bytes, bytes);
    }
}

struct mh_recalled_home *mh_group_recalled_home(const struct mh_group *group, const struct mh_set *set)
{
    const struct mh_process *leader = set->processes.items[0];
    MH_EACH(home, group->recalled.homes)
        if (home->pid == leader->pid && home->start_ticks == leader->start_ticks)
            return home;
    return NULL;
}

void mh_group_recall_home(struct mh_model *model, struct mh_group *group, struct mh_set *set)
{
    struct mh_recalled_home *home = mh_group_recalled_home(group, set);
    if (!home)
        return;
    set->placement.home = mh_model_keep_mask(model, &home->nodes);
    set->placement.peak_cpus = home->peak_cpus;
    set->placement.why = MH_WHY_HOME_BEFORE_RESTART;
    *home = *MH_LAST(group->recalled.homes);
    group->recalled.homes.count--;
    MH_FIT(group->recalled.homes);
}

uint64_t mh_model_swap_floor_bytes(const struct mh_model *model)
{
    return mh_scale(model->memory.swap_total_bytes, 1 - model->settings.swap_limit_pct / 100);
}

int mh_model_subtree_end(const struct mh_model *model, const struct mh_group *group)
{
    int end = group->cgroup + 1;
    while (end < (int)model->cgroups.count && model->cgroups.items[end].parent >= group->cgroup)
        end++;
    return end;
}

uint64_t mh_model_refault_bytes(const struct mh_model *model, const struct mh_memory_counters *before,
                                const struct mh_memory_counters *after)
{
    /* MGLRU counts a refault only if the page comes back on the node that it left. Major faults catch the
     * rest of the mapped ones, and also a file's first use, which errs on the safe side. */
    bool misses_some = model->has_mglru && model->topology.count > 1;
    return MH_MAX(mh_excess(after->refault_bytes, before->refault_bytes),
                  misses_some ? mh_excess(after->major_fault_bytes, before->major_fault_bytes) : 0);
}
