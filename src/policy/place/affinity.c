/* Gives the busy threads of each steered set a post in its home, and sees whether they can be kept there. */
#include "backoff.h"
#include "place.h"

/* Pages go home while this share of the demand runs there, and the set is given up once as much runs
 * elsewhere. In between, a move would gain too little to tell. */
#define HELD_SHARE 0.6
/* It is given up for 2^this intervals at first, which gives its pages time to follow its threads. */
#define LEAST_YIELD_BITS 4
/* Nudges are felt, so a set whose pages wait in between is given up too, after this many times as long. A
 * light one gets as long, since it can pay for a nudge only now and then. */
#define HALF_HELD_PATIENCE 4

/* A set that the scheduler keeps beside its memory is left alone until it strays, unless it was the
 * kernel's balancing that kept it there. */
static bool needs_confining(const struct mh_model *model, const struct mh_set *set)
{
    const struct mh_placement *placement = &set->placement;
    if (model->suspension.is_wanted || placement->is_confined || placement->split.members.count ||
        placement->caches)
        return true;
    double astray_cpus = 0;
    bool has_post = false;
    MH_EACH_THREAD(thread, set) {
        astray_cpus += (1 - mh_thread_share_on(thread, placement->home)) * thread->demand_cpus;
        has_post |= thread->post != NULL;
    }
    return has_post || astray_cpus > MH_NOISE_SHARE * placement->demand_cpus ||
           mh_misplaced_share(set) > MH_NOISE_SHARE;
}

static void add_thread(struct mh_action *action, const struct mh_process *process, struct mh_thread *thread)
{
    MH_PUSH(action->threads, (struct mh_confined_thread){ .process = process, .thread = thread });
}

static void add_action(struct mh_model *model, struct mh_plan *plan, struct mh_action *action,
                       const struct mh_idset *cpus, enum mh_why why)
{
    if (!action->threads.count)
        return;
    action->cpus = mh_model_keep_mask(model, cpus);
    mh_plan_add(plan, action,
                (struct mh_reason){ .why = why,
                                    .bytes = mh_set_hot_bytes(action->set),
                                    .cpus = action->set->placement.demand_cpus });
}

/* The threads of one team's node, or with `node` -1 those that range over the whole home. Returns the demand
 * of those that have been where they belong with nothing more to be done for it. */
static double confine(struct mh_model *model, struct mh_group *group, struct mh_set *set, int node,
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
    if (placement->caches)
        mh_idset_and(&cpus, placement->caches);
    struct mh_posted posted = { 0 };
    bool is_everywhere = mh_idset_equal(&cpus, &usable) || mh_idset_is_empty(&cpus);
    if (!is_everywhere)
        mh_choose_posted(set, node, mh_topology_core_count(&model->topology, &cpus), &posted);

    struct mh_action keep = { .kind = MH_ACTION_CONFINE, .group = group, .set = set };
    struct mh_action release = { .kind = MH_ACTION_RELEASE, .group = group, .set = set };
    double held = 0;
    MH_EACH_THREAD(thread, set) {
        if (mh_split_node_of_thread(&placement->split, thread->tid) != node)
            continue;
        bool is_posted = MH_FIND(posted.tids, &thread->tid, mh_compare_pids);
        if (!is_posted && thread->post && !mh_thread_is_bound(set, thread))
            add_thread(&release, *process_slot, thread);
        if (is_posted && !(thread->post && mh_idset_equal(thread->post, &cpus)))
            add_thread(&keep, *process_slot, thread);
        else
            held += thread->demand_cpus * mh_thread_share_on(thread, &nodes);
    }
    MH_CLEAR(posted.tids);
    enum mh_why why = node < 0 ? placement->why : MH_WHY_TEAM_USES_OWN_MEMORY;
    add_action(model, plan, &release, &cpus, is_everywhere ? why : MH_WHY_THREADS_WORK_IN_BURSTS);
    add_action(model, plan, &keep, &cpus, why);
    return held;
}

static void judge_hold(const struct mh_model *model, struct mh_set *set, double held)
{
    struct mh_placement *placement = &set->placement;
    double all = placement->demand_cpus;
    /* Where threads sleep says nothing. */
    placement->is_held = all >= MH_IDLE_SET_CPUS ? held > HELD_SHARE * all : placement->held_cycles >= 0;
    if (all < MH_IDLE_SET_CPUS || model->is_early)
        return;
    int loss = held < (1 - HELD_SHARE) * all
                   ? (all < MH_NOISE_CPUS ? 1 : HALF_HELD_PATIENCE)
                   : !placement->is_held && mh_misplaced_share(set) > MH_NOTABLE_SHARE;
    placement->held_cycles = loss ? MH_MIN(placement->held_cycles, 0) - loss
                                  : MH_MAX(placement->held_cycles, 0) + placement->is_held;
    if (placement->held_cycles >= MH_SETBACK_INTERVALS) {
        placement->held_cycles = MH_SETBACK_INTERVALS;
        placement->yield = (struct mh_backoff){ 0 };
    } else if (placement->held_cycles <= -HALF_HELD_PATIENCE * MH_STEADY_INTERVALS) {
        placement->yield.failures = MH_MAX(placement->yield.failures, LEAST_YIELD_BITS - 1);
        mh_back_off(model, &placement->yield, MH_GIVE_UP_INTERVALS);
    }
}

static void release_the_unsteered(struct mh_group *group, struct mh_plan *plan)
{
    struct mh_action release = { .kind = MH_ACTION_RELEASE, .group = group };
    MH_EACH(slot, group->processes) {
        const struct mh_set *set = (*slot)->set >= 0 ? &group->sets.items[(*slot)->set] : NULL;
        bool is_steered = set && set->placement.role == MH_ROLE_STEER && !set->placement.is_left_to_kernel;
        MH_EACH(thread, (*slot)->threads)
            if (thread->post && (!is_steered || mh_thread_is_bound(set, thread)))
                add_thread(&release, *slot, thread);
    }
    if (release.threads.count)
        mh_plan_add(plan, &release, (struct mh_reason){ .why = MH_WHY_LEFT_TO_KERNEL });
}

void mh_plan_affinity(struct mh_model *model, struct mh_group *group, struct mh_plan *plan)
{
    MH_EACH(set, group->sets) {
        struct mh_placement *placement = &set->placement;
        placement->is_confined &= !placement->is_left_to_kernel;
        if (placement->role != MH_ROLE_STEER || mh_idset_is_empty(placement->home) ||
            placement->is_left_to_kernel || !needs_confining(model, set))
            continue;
        placement->is_confined = true;
        double held = confine(model, group, set, -1, plan);
        if (placement->split.members.count)
            MH_EACH_ID(node, placement->home)
                held += confine(model, group, set, node, plan);
        if (group->settings.dry_run)
            placement->is_held = true;
        else if (!group->is_stale)
            judge_hold(model, set, held);
    }
    release_the_unsteered(group, plan);
}
