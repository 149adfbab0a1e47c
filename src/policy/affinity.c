/* Brings each thread's affinity in line with its set's home. */
#include "place.h"

#include <inttypes.h>

/* With less of its hot memory away from home than this, a set is well placed. */
#define WELL_PLACED_SHARE 0.02
/* It strays when this share of its demand runs elsewhere. */
#define ASTRAY_SHARE 0.1

/* A set that the scheduler keeps beside its memory is left alone until it strays. */
static bool needs_confining(const struct mh_set *set)
{
    const struct mh_placement *placement = &set->placement;
    if (placement->is_confined || placement->split.members.count)
        return true;
    double astray_cpus = 0;
    bool has_our_mask = false;
    MH_EACH_THREAD(thread, set) {
        astray_cpus += mh_idset_has(placement->home, thread->node) ? 0 : thread->demand_cpus;
        has_our_mask |= thread->owner == MH_MASK_OURS;
    }

    uint64_t misplaced_bytes = 0;
    MH_EACH(spot, set->spots)
        misplaced_bytes += (spot->is_hot & mh_spot_is_misplaced(set, spot)) * set->spot_bytes;
    return has_our_mask || astray_cpus > ASTRAY_SHARE * placement->demand_cpus ||
           misplaced_bytes > mh_scale(mh_set_hot_bytes(set), WELL_PLACED_SHARE);
}

static void add_thread(struct mh_action *action, const struct mh_process *process, struct mh_thread *thread)
{
    MH_PUSH(action->threads, (struct mh_confined_thread){ .process = process, .thread = thread });
}

static void release_process(struct mh_action *release, const struct mh_process *process)
{
    MH_EACH(thread, process->threads)
        if (thread->owner == MH_MASK_OURS)
            add_thread(release, process, thread);
}

/* The threads of one team's node, or with `node` -1 those that range over the whole home. */
static void confine(struct mh_model *model, struct mh_group *group, struct mh_set *set, int node,
                    struct mh_plan *plan)
{
    const struct mh_placement *placement = &set->placement;
    struct mh_idset nodes = node < 0 ? *placement->home : (struct mh_idset){ 0 };
    mh_idset_add(&nodes, node);
    struct mh_idset usable;
    mh_set_usable_cpus(model, set, &usable);
    struct mh_idset cpus = { 0 };
    mh_topology_cpus_of(&model->topology, &nodes, &cpus);
    mh_idset_and(&cpus, &usable);
    struct mh_action action = { .kind = MH_ACTION_CONFINE, .group = group, .set = set };
    if (mh_idset_equal(&cpus, &usable) || mh_idset_is_empty(&cpus))
        action.kind = MH_ACTION_RELEASE;

    MH_EACH_THREAD(thread, set) {
        if (thread->owner == MH_MASK_PIN || mh_split_node_of_thread(&placement->split, thread->tid) != node)
            continue;
        if (action.kind == MH_ACTION_RELEASE ? thread->owner == MH_MASK_OURS
                                             : !mh_idset_equal(thread->mask, &cpus))
            add_thread(&action, *process_slot, thread);
    }
    if (!action.threads.count)
        return;
    action.cpus = mh_model_keep_mask(model, &cpus);
    mh_plan_add(plan, &action, "%s demand_cpus=%.1f hot_bytes=%" PRIu64,
                node < 0 ? placement->reason : "team_uses_own_memory", placement->demand_cpus,
                mh_set_hot_bytes(set));
}

void mh_plan_affinity(struct mh_model *model, struct mh_group *group, struct mh_plan *plan)
{
    MH_EACH(set, group->sets) {
        struct mh_placement *placement = &set->placement;
        if (placement->role != MH_ROLE_STEER || mh_idset_is_empty(placement->home) || !needs_confining(set))
            continue;
        placement->is_confined = true;
        confine(model, group, set, -1, plan);
        if (placement->split.members.count)
            MH_EACH_ID(node, placement->home)
                confine(model, group, set, node, plan);
    }

    /* A young process keeps the mask that it inherited: it may yet turn out to belong with its parent. */
    struct mh_action release = { .kind = MH_ACTION_RELEASE, .group = group };
    MH_EACH(slot, group->processes) {
        const struct mh_process *process = *slot;
        bool is_steered =
            process->set >= 0 && group->sets.items[process->set].placement.role == MH_ROLE_STEER;
        if (!is_steered && process->age_usec >= MH_MATURE_INTERVALS * model->settings.interval_usec)
            release_process(&release, process);
    }
    if (release.threads.count)
        mh_plan_add(plan, &release, "not_placed");
}
