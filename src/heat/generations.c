#include "generations.h"
#include "totals.h"
#include "tracker.h"

/* The leading node stays so until another has this many times as much, since a change costs a reading. */
#define LEAD_FACTOR 2

struct mh_lineages mh_lineages_find(const struct mh_model *model, const struct mh_group *group)
{
    struct mh_lineages lineages = { 0 };
    for (int index = group->cgroup, end = mh_model_subtree_end(model, group); index < end; index++) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        if (cgroup->group != group || !cgroup->generations)
            continue;
        for (int node = 0; node < model->topology.count; node++)
            if (cgroup->generations[node].memcg_id)
                MH_PUSH(lineages.list, &cgroup->generations[node]);
    }
    return lineages;
}

bool mh_generations_choose_lead(const struct mh_model *model, struct mh_group *group)
{
    if (!model->misses_later_nodes)
        return false;
    MH_AUTO(mh_array_freep) struct mh_lineages lineages = mh_lineages_find(model, group);
    MH_AUTO(mh_freep) uint64_t *bytes = MH_NEW(uint64_t, (size_t)model->topology.count);
    int fullest = 0;
    MH_EACH(each, lineages.list) {
        int node = mh_topology_index(&model->topology, (*each)->node_id);
        for (int index = 0; index < MH_GENERATIONS; index++)
            bytes[node] += mh_generation_bytes(&(*each)->by_age[index]);
        fullest = bytes[node] > bytes[fullest] ? node : fullest;
    }
    int leading = mh_topology_index(&model->topology, group->leading_node_id);
    if (leading >= 0 && bytes[leading] >= bytes[fullest] / LEAD_FACTOR)
        return false;
    group->leading_node_id = model->topology.nodes[fullest].id;
    return true;
}

/* Page cache that nobody maps lies in the older generations whether it is read or not. It is not counted, by
 * taking the mapped pages to be the youngest. This gives the share of each generation's that are mapped. */
static void find_mapped_shares(const struct mh_group *group, const struct mh_lineages *lineages,
                               double *shares)
{
    uint64_t left_bytes = mh_excess(mh_mapped_cache(&group->counters), group->hidden_bytes);
    for (int index = 0; index < MH_GENERATIONS; index++) {
        uint64_t file_bytes = 0;
        MH_EACH(each, lineages->list)
            file_bytes += (*each)->by_age[index].file_bytes;
        shares[index] = mh_share(MH_MIN(left_bytes, file_bytes), file_bytes);
        left_bytes = mh_excess(left_bytes, file_bytes);
    }
}

int mh_generations_step(const struct mh_group *group, const struct mh_generations *generations, int index)
{
    uint64_t unused_usec = MH_MIN(mh_generation_unused_usec(generations, index), group->watched_usec);
    /* Walks come a little early, as mh_walks_span allows for. */
    return mh_step_of(group->settings.cold_after_usec, unused_usec + unused_usec / 9);
}

static void count_cold_anon(const struct mh_model *model, const struct mh_group *group)
{
    for (int index = group->cgroup, end = mh_model_subtree_end(model, group); index < end; index++) {
        struct mh_cgroup *cgroup = &model->cgroups.items[index];
        for (int node = 0; cgroup->group == group && cgroup->generations && node < model->topology.count;
             node++)
            for (int age = 0; age < MH_GENERATIONS; age++)
                if (mh_generations_step(group, &cgroup->generations[node], age) >= MH_COLD_STEP)
                    cgroup->cold_anon_bytes += cgroup->generations[node].by_age[age].anon_bytes;
    }
}

void mh_generations_count(const struct mh_model *model, struct mh_group *group)
{
    struct mh_tracker *tracker = group->tracker;
    MH_AUTO(mh_array_freep) struct mh_lineages lineages = mh_lineages_find(model, group);
    double mapped_shares[MH_GENERATIONS];
    find_mapped_shares(group, &lineages, mapped_shares);
    mh_freep(&tracker->counted);
    tracker->counted = MH_NEW(struct mh_usage, (size_t)model->topology.count);
    tracker->counted_bytes = group->counters.anon_bytes + group->counters.file_bytes;
    mh_totals_forget_heat(model, group);
    count_cold_anon(model, group);

    uint64_t used_bytes = 0;
    uint64_t unclear_bytes = 0;
    uint64_t missed_bytes = 0;
    MH_EACH(each, lineages.list) {
        struct mh_usage *usage = &tracker->counted[mh_topology_index(&model->topology, (*each)->node_id)];
        for (int index = 0; index < MH_GENERATIONS; index++) {
            const struct mh_generation *generation = &(*each)->by_age[index];
            uint64_t bytes = generation->anon_bytes + mh_scale(generation->file_bytes, mapped_shares[index]);
            uint64_t unused_usec = MH_MIN(mh_generation_unused_usec(*each, index), group->watched_usec);
            group->age_bytes[mh_age_bucket(unused_usec)] += bytes;
            int step = mh_generations_step(group, *each, index);
            group->heat.bytes[step] += (float)(index > 1 ? mh_generation_bytes(generation) : bytes);
            group->heat.swap_backed_bytes[step] += (float)generation->anon_bytes;
            group->heat.mapped_file_bytes[step] += (float)(bytes - generation->anon_bytes);

            /* The first walk finds all that was ever touched, which says nothing of now. Those that the
             * kernel has made since count as well. */
            bool was_seen = (uint64_t)index < group->walk_count || unused_usec < group->watched_usec / 2;
            bool is_missed = !mh_generations_are_seen(model, group, *each);
            if (!is_missed && mh_generation_is_cold(*each, index, group->settings.cold_after_usec))
                usage->cold_bytes += bytes;
            else if (was_seen && index < MH_OLDEST)
                usage->hot_bytes += bytes;

            if (!was_seen || mh_generation_is_cold(*each, index, group->reclaim.cold_age_usec)) {
                usage->unused_anon_bytes += generation->anon_bytes;
                usage->unused_file_bytes += generation->file_bytes;
            }
            if (is_missed)
                missed_bytes += bytes;
            else if (was_seen && !mh_generation_is_cold(*each, index, group->reclaim.needed_age_usec))
                *(index < MH_OLDEST ? &used_bytes : &unclear_bytes) += bytes;
            if (!is_missed && model->misses_old_files && index == MH_OLDEST)
                missed_bytes += bytes - generation->anon_bytes;
        }
    }
    used_bytes += missed_bytes;
    /* A page that is moved joins a young generation, used or not. */
    uint64_t moved_bytes = group->moved_bytes - tracker->moved_at_walk_bytes[MH_OLDEST - 1];
    if (group->walk_count > 2)
        used_bytes = MH_MAX(mh_excess(used_bytes, moved_bytes), MH_MIN(used_bytes, group->working_bytes));
    /* Under pressure the kernel walks too, so often that used and unused pages meet in the oldest. The last
     * figure then stands, and the first has to take them all. */
    bool is_first = group->walk_count == 2 && group->aged_at_usec == model->now_usec;
    group->working_bytes =
        MH_CLAMP(is_first ? UINT64_MAX : group->working_bytes, used_bytes, used_bytes + unclear_bytes);
}
