/* Reclaim by generation. The source walks every half of a cold age: the oldest of four generations has
 * then gone unused for a whole one.
 *
 * Unmapped page cache ends up there too, in use or not. The kernel spares a page that has been read five
 * times since the last walk, so cache is judged only once a period is over, and the next walk waits for that.
 */
#include "reclaim.h"

/* Each node is an action of its own. On a large host the groups share about this many in a cycle, and each
 * gives from its fullest nodes first. */
#define ALL_ACTIONS 4096

/* What one of the group's cgroups has for the taking on one node. */
struct offer {
    int cgroup;
    int node;
    uint64_t early_bytes; /* can go before the period is over */
    uint64_t late_bytes;
};

struct offers {
    MH_ARRAY(struct offer) list;
    uint64_t early_bytes;
    uint64_t late_bytes;
    uint64_t anon_bytes;
    uint64_t file_bytes;
};

static void add_offer(const struct mh_model *model, const struct mh_action *bounds, int cgroup, int node,
                      struct offers *offers)
{
    const struct mh_group *group = bounds->group;
    const struct mh_generations *generations = &model->cgroups.items[cgroup].generations[node];
    if (!mh_generation_is_cold(generations, MH_OLDEST, group->reclaim.cold_age_usec))
        return;
    const struct mh_generation *oldest = &generations->by_age[MH_OLDEST];
    if (!mh_generation_bytes(oldest))
        return;
    uint64_t swap_bytes = bounds->memory_kind == MH_FILE_MEMORY ? 0 : mh_model_swap_room(model, cgroup);
    uint64_t anon_bytes = MH_MIN(oldest->anon_bytes, swap_bytes);
    uint64_t spare_bytes = mh_model_spare_bytes(model, cgroup);
    struct offer offer = { cgroup, node, .late_bytes = MH_MIN(anon_bytes + oldest->file_bytes, spare_bytes) };

    /* Anonymous pages go first, but those in use are skipped. Asking for half keeps clear of the cache. */
    uint64_t unmapped_bytes = mh_excess(group->counters.file_bytes, group->counters.mapped_file_bytes);
    uint64_t tmpfs_bytes = MH_MIN(unmapped_bytes, group->counters.shmem_bytes);
    if (unmapped_bytes < mh_stray_bytes(group))
        offer.early_bytes = offer.late_bytes;
    else if (tmpfs_bytes < mh_stray_bytes(group))
        offer.early_bytes = MH_MIN(anon_bytes / 2, spare_bytes);
    if (mh_file_obstacle(group))
        offer.early_bytes = offer.late_bytes = MH_MIN(anon_bytes / 2, spare_bytes);

    MH_PUSH(offers->list, offer);
    offers->early_bytes += offer.early_bytes;
    offers->late_bytes += offer.late_bytes;
    offers->anon_bytes += anon_bytes;
    offers->file_bytes += oldest->file_bytes + MH_MIN(anon_bytes, tmpfs_bytes);
}

static void find_offers(const struct mh_model *model, const struct mh_action *bounds, const bool *wants_node,
                        struct offers *offers)
{
    const struct mh_group *group = bounds->group;
    for (int index = group->cgroup, end = mh_model_subtree_end(model, group); index < end; index++) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        for (int node = 0; cgroup->group == group && cgroup->generations && node < model->topology.count;
             node++)
            if (wants_node[node])
                add_offer(model, bounds, index, node, offers);
    }
}

/* The cache that outlasts the end of a period is in use. */
static void follow_verdict(struct mh_reclaim_state *state, const struct offers *offers, bool is_judging)
{
    struct mh_probe_state *probe = &state->probe;
    if (is_judging && !probe->pass)
        *probe = (struct mh_probe_state){ .pass = 1, .judged_bytes = offers->file_bytes };
    if (is_judging || !probe->pass)
        return;
    state->kept_bytes = mh_excess(probe->judged_bytes, probe->taken_bytes + offers->file_bytes);
    probe->pass = 0;
}

static uint64_t offered_bytes(const struct offer *offer, bool is_late)
{
    return is_late ? offer->late_bytes : offer->early_bytes;
}

/* Marks the nodes that give in this cycle, and returns what they offer. */
static uint64_t choose_nodes(const struct mh_model *model, const struct offers *offers, bool is_late,
                             bool *gives)
{
    MH_AUTO(mh_freep) uint64_t *bytes = MH_NEW(uint64_t, (size_t)model->topology.count);
    MH_EACH(offer, offers->list)
        bytes[offer->node] += offered_bytes(offer, is_late);
    uint64_t all_bytes = 0;
    size_t quota = model->topology.count <= MH_SMALL_HOST_NODES ? MH_SMALL_HOST_NODES
                                                                : ALL_ACTIONS / model->groups.count + 1;
    for (; quota; quota--) {
        int fullest = 0;
        uint64_t most_bytes = 0;
        for (int node = 0; node < model->topology.count; node++) {
            if (bytes[node] > most_bytes) {
                fullest = node;
                most_bytes = bytes[node];
            }
        }
        if (!most_bytes)
            break;
        gives[fullest] = true;
        all_bytes += most_bytes;
        bytes[fullest] = 0;
    }
    return all_bytes;
}

static void plan_offers(const struct mh_model *model, struct mh_action bounds, const struct offers *offers,
                        bool is_late, bool is_wanted, struct mh_plan *plan)
{
    const struct mh_reclaim_state *state = &bounds.group->reclaim;
    MH_AUTO(mh_freep) bool *gives = MH_NEW(bool, (size_t)model->topology.count);
    uint64_t all_bytes = choose_nodes(model, offers, is_late, gives);
    uint64_t most_bytes =
        bounds.memory_kind == MH_FILE_MEMORY ? bounds.bytes : MH_MIN(bounds.bytes, bounds.swap_bytes);
    /* Cache that is not watched goes as all memory does whose use is unknown. */
    const struct mh_memory_counters *counters = &bounds.group->counters;
    if (mh_unmapped_cache(counters) + (model->misses_old_files ? mh_mapped_cache(counters) : 0) >=
        mh_stray_bytes(bounds.group))
        most_bytes = MH_MIN(most_bytes, offers->anon_bytes + MH_MAX(state->loss.blind_bytes,
                                                                    MH_LEAST_STEP_PAGES * model->page_bytes));
    /* A walk flushes no TLB, and a page that stays in one is used without a trace. Evicting flushes them, so
     * one batch goes first, and the rest once such pages have had a cycle to show themselves. */
    bool is_pilot =
        !state->evicted_at_usec || model->now_usec - state->evicted_at_usec >
                                       MH_MAX(state->cold_age_usec, 2 * bounds.group->elapsed_usec);
    MH_EACH(offer, offers->list) {
        if (!gives[offer->node])
            continue;
        uint64_t bytes = offered_bytes(offer, is_late);
        struct mh_action action = bounds;
        action.kind = MH_ACTION_RETIRE;
        action.cgroup = offer->cgroup;
        action.node = offer->node;
        if (!mh_model_swap_room(model, offer->cgroup)) {
            action.memory_kind = MH_FILE_MEMORY;
            action.swap_bytes = 0;
        }
        action.bytes = action.expected_bytes = mh_scale(bytes, MH_MIN(mh_share(most_bytes, all_bytes), 1));
        if (action.bytes < model->page_bytes)
            continue;
        action.bytes = is_pilot ? model->page_bytes : action.bytes;
        mh_plan_add(plan, &action,
                    (struct mh_reason){ .why = is_wanted ? MH_WHY_COLD : MH_WHY_MAKE_ROOM,
                                        .bytes = is_wanted ? offer->late_bytes : bounds.bytes,
                                        .age_usec = state->cold_age_usec });
    }
}

void mh_plan_retirement(const struct mh_model *model, struct mh_action bounds, uint64_t *room_wanted_bytes,
                        bool is_wanted, struct mh_plan *plan)
{
    struct mh_group *group = bounds.group;
    struct mh_reclaim_state *state = &group->reclaim;
    if (!mh_group_knows_cold(group))
        return;

    MH_AUTO(mh_freep) bool *wants_node = MH_NEW(bool, (size_t)model->topology.count);
    uint64_t swappable_bytes = mh_swappable_bytes(model, group);
    uint64_t unused_bytes = 0;
    uint64_t room_bytes = 0;
    for (int node = 0; node < model->topology.count; node++) {
        wants_node[node] = is_wanted || room_wanted_bytes[node] >= MH_LEAST_BYTES;
        uint64_t bytes = wants_node[node] ? mh_evictable_part(&group->nodes[node], swappable_bytes) : 0;
        unused_bytes += bytes;
        room_bytes += MH_MIN(room_wanted_bytes[node], bytes);
        if (!group->settings.dry_run)
            room_wanted_bytes[node] = mh_excess(room_wanted_bytes[node], bytes);
    }
    bounds.bytes = is_wanted ? bounds.bytes : MH_MIN(bounds.bytes, room_bytes);
    bool had_work = state->wants_generations;
    state->wants_generations = mh_reclaim_is_worth_it(group, unused_bytes);
    if (group->is_stale) {
        if (state->wants_generations && !had_work)
            mh_group_wake(group);
        return;
    }

    MH_AUTO(mh_array_freep) struct offers offers = { 0 };
    find_offers(model, &bounds, wants_node, &offers);
    bool is_late = mh_walks_span(model->now_usec - group->aged_at_usec, mh_group_horizon_usec(group) / 2);
    bool is_worth_it = mh_reclaim_is_worth_it(group, offers.late_bytes);
    state->delays_aging = is_worth_it && offers.early_bytes < offers.late_bytes && !group->settings.dry_run;
    follow_verdict(state, &offers, is_late && state->delays_aging);
    if (is_worth_it && (is_late || offers.early_bytes >= MH_LEAST_BYTES))
        plan_offers(model, bounds, &offers, is_late, is_wanted, plan);
}
