#include "totals.h"

#include <string.h>

/* While the sentinels show no change, what was cold is taken to have stayed so. */
static uint64_t age_of(const struct mh_group *group, const struct mh_sample *sample)
{
    const struct mh_tracker *tracker = group->tracker;
    bool has_aged = !sample->is_sentinel && sample->unused_usec >= group->settings.cold_after_usec;
    return sample->unused_usec + (has_aged ? tracker->sampled_at_usec - tracker->all_sampled_at_usec : 0);
}

static void count_for_group(const struct mh_model *model, struct mh_group *group,
                            const struct mh_sample *sample, uint64_t bytes)
{
    struct mh_usage *usage = &group->nodes[sample->node];
    if (sample->is_foreign || !group->has_counters)
        usage->resident_bytes += bytes;
    if (!mh_group_knows_pages(group))
        return;

    const struct mh_tracker *tracker = group->tracker;
    group->age_bytes[mh_age_bucket(age_of(group, sample))] += bytes;
    const struct mh_process *process = tracker->regions.items[sample->region].views[sample->view].process;
    if (mh_sample_is_own(sample)) {
        struct mh_heat *heat = &group->heat;
        int step = mh_step_of(group->settings.cold_after_usec, age_of(group, sample));
        heat->bytes[step] += (float)bytes;
        (sample->is_swap_backed ? heat->swap_backed_bytes : heat->mapped_file_bytes)[step] +=
            sample->is_foreign ? 0 : (float)bytes;
        heat->sample_bytes = (float)bytes;
        model->cgroups.items[process->cgroup].cold_anon_bytes +=
            step >= MH_COLD_STEP && sample->is_swap_backed ? bytes : 0;
    }
    if (mh_sample_is_hot(sample, group->settings.cold_after_usec))
        usage->hot_bytes += bytes;
    else if (sample->unused_usec >= group->settings.cold_after_usec)
        usage->cold_bytes += bytes;

    if (mh_sample_is_hot(sample, group->reclaim.needed_age_usec))
        group->working_bytes += sample->is_foreign ? 0 : bytes;
    /* The closer watch takes a cold age of its own, so it begins halfway. */
    if (mh_sample_is_hot(sample, group->reclaim.cold_age_usec / 2))
        return;
    if (sample->map_count == 1 && mh_sample_is_own(sample) && mh_takes_advice(process))
        *(sample->is_swap_backed ? &usage->unused_anon_bytes : &usage->unused_file_bytes) += bytes;
    else if (sample->is_swap_backed && !sample->is_locked && !sample->is_foreign &&
             sample->unused_usec >= group->reclaim.cold_age_usec)
        group->shared_cold_bytes += bytes;
}

static void count_for_set(const struct mh_group *group, const struct mh_sample *sample, struct mh_set *set)
{
    bool is_hot = !mh_group_knows_pages(group) || mh_sample_is_hot(sample, group->settings.cold_after_usec);
    /* The middle of a folio decides which range it is in. */
    struct mh_page_id at = sample->at;
    at.page = at.page - sample->frame % sample->folio_pages + sample->folio_pages / 2;
    MH_PUSH(set->spots, (struct mh_spot){ .at = at,
                                          .unused_usec = age_of(group, sample),
                                          .node = sample->node,
                                          .is_hot = is_hot,
                                          .is_fresh = is_hot && !sample->unused_usec });
}

static void count_samples(const struct mh_model *model, struct mh_group *group)
{
    const struct mh_tracker *tracker = group->tracker;
    uint64_t sample_bytes = model->page_bytes << tracker->stride_bits;
    MH_AUTO(mh_freep) double *hot_folios = MH_NEW(double, group->sets.count);
    const struct mh_region *region = NULL;
    int set = -1;
    MH_EACH(sample, tracker->samples) {
        if (region != &tracker->regions.items[sample->region]) {
            region = &tracker->regions.items[sample->region];
            set = mh_region_set(region);
        }
        if (sample->node < 0 || sample->is_duplicate)
            continue;
        count_for_group(model, group, sample, sample_bytes);
        if (set < 0 || !sample->is_movable || region->views[0].process->layout->is_pinned_for_device)
            continue;
        count_for_set(group, sample, &group->sets.items[set]);
        if (MH_LAST(group->sets.items[set].spots)->is_hot)
            hot_folios[set] += mh_share(UINT64_C(1) << tracker->stride_bits, sample->folio_pages);
    }

    for (size_t i = 0; i < group->sets.count; i++) {
        struct mh_set *each = &group->sets.items[i];
        MH_FIT(each->spots);
        each->spot_bytes = sample_bytes;
        each->hot_folios = (uint64_t)hot_folios[i];
        each->is_measured = group->source.is_per_page ? group->is_measured : tracker->pass_count > 0;
    }
}

/* Huge page pools are charged to no cgroup. A set maps one copy of them. */
static uint64_t hugetlb_bytes(const struct mh_group *group, int node)
{
    uint64_t total_bytes = 0;
    MH_EACH(set, group->sets) {
        uint64_t bytes = 0;
        MH_EACH(process, set->processes)
            bytes = MH_MAX(bytes, (*process)->layout->hugetlb_bytes[node]);
        total_bytes += bytes;
    }
    return total_bytes;
}

void mh_totals_forget_heat(const struct mh_model *model, struct mh_group *group)
{
    memset(group->age_bytes, 0, sizeof(group->age_bytes));
    group->heat = (struct mh_heat){ .uses = group->heat.uses };
    for (int index = group->cgroup, end = mh_model_subtree_end(model, group); index < end; index++)
        if (model->cgroups.items[index].group == group)
            model->cgroups.items[index].cold_anon_bytes = 0;
}

void mh_totals_add_up(const struct mh_model *model, struct mh_group *group)
{
    memset(group->nodes, 0, (size_t)model->topology.count * sizeof(*group->nodes));
    group->total = (struct mh_usage){ 0 };
    group->shared_cold_bytes = 0;
    group->is_measured = group->watched_usec > 0;
    group->is_glimpsed =
        group->source.is_per_page && !mh_walks_span(group->watched_usec, mh_group_glimpse_usec(model, group));
    if (!group->source.is_coarse) {
        group->working_bytes = 0;
        mh_totals_forget_heat(model, group);
    } else if (group->is_measured && group->tracker->counted) {
        memcpy(group->nodes, group->tracker->counted, (size_t)model->topology.count * sizeof(*group->nodes));
    }
    count_samples(model, group);
    group->working_error_bytes =
        mh_group_knows_pages(group)
            ? mh_scale(model->page_bytes,
                       mh_tracker_error_pages(group->tracker, group->reclaim.needed_age_usec))
            : 0;

    for (int node = 0; node < model->topology.count; node++) {
        struct mh_usage *usage = &group->nodes[node];
        usage->resident_bytes += hugetlb_bytes(group, node);
        if (group->has_counters)
            usage->resident_bytes += group->charged_node_bytes[node];
        /* These are estimates, and the whole is not. */
        usage->hot_bytes = MH_MIN(usage->hot_bytes, usage->resident_bytes);
        usage->cold_bytes = MH_MIN(usage->cold_bytes, usage->resident_bytes - usage->hot_bytes);

        group->total.resident_bytes += usage->resident_bytes;
        group->total.hot_bytes += usage->hot_bytes;
        group->total.cold_bytes += usage->cold_bytes;
        group->total.unused_anon_bytes += usage->unused_anon_bytes;
        group->total.unused_file_bytes += usage->unused_file_bytes;
    }
}
