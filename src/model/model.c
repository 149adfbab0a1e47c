#include "memherd/model/model.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define FEW_MASKS 64

static int compare_masks(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct mh_idset));
}

const struct mh_idset *mh_model_keep_mask(struct mh_model *model, const struct mh_idset *mask)
{
    struct mh_idset **kept = tfind(mask, &model->masks, compare_masks);
    if (kept)
        return *kept;
    struct mh_idset *copy = MH_NEW(struct mh_idset, 1);
    *copy = *mask;
    if (!tsearch(copy, &model->masks, compare_masks))
        abort();
    model->mask_count++;
    return copy;
}

static void keep_again(struct mh_model *model, const struct mh_idset **mask)
{
    *mask = *mask ? mh_model_keep_mask(model, *mask) : NULL;
}

void mh_model_sweep_masks(struct mh_model *model)
{
    if (model->mask_count < 2 * model->swept_mask_count + FEW_MASKS)
        return;
    void *old_masks = MH_TAKE(model->masks);
    model->mask_count = 0;
    MH_EACH(cgroup, model->cgroups) {
        keep_again(model, &cgroup->cpus);
        keep_again(model, &cgroup->memory_node_ids);
        keep_again(model, &cgroup->reading.cpus);
        keep_again(model, &cgroup->reading.memory_node_ids);
    }
    MH_EACH_GROUP(group, model) {
        MH_EACH(process, group->processes)
            MH_EACH(thread, (*process)->threads)
                keep_again(model, &thread->mask);
        MH_EACH(set, group->sets) {
            keep_again(model, &set->barred_nodes);
            keep_again(model, &set->placement.home);
            keep_again(model, &set->placement.targets);
            keep_again(model, &set->placement.verdict);
        }
    }
    tdestroy(old_masks, free);
    model->swept_mask_count = model->mask_count;
}

void mh_model_forget_masks(struct mh_model *model)
{
    tdestroy(model->masks, free);
    model->masks = NULL;
    model->mask_count = model->swept_mask_count = 0;
}

uint64_t mh_model_spare_bytes(const struct mh_model *model, int cgroup)
{
    uint64_t bytes = UINT64_MAX;
    for (; cgroup >= 0; cgroup = model->cgroups.items[cgroup].parent)
        bytes = MH_MIN(bytes, model->cgroups.items[cgroup].spare_bytes);
    return bytes;
}

void mh_model_spend_spare(struct mh_model *model, int cgroup, uint64_t bytes)
{
    for (; cgroup >= 0; cgroup = model->cgroups.items[cgroup].parent)
        model->cgroups.items[cgroup].spare_bytes = mh_excess(model->cgroups.items[cgroup].spare_bytes, bytes);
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
