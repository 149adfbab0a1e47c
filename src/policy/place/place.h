/* Placement, in stages: a role for each set, a home, teams within the home, and then the actions. */
#pragma once
#include "memherd/model/plan.h"

/* Sets, by node, how much more room the moves need. */
void mh_place_decide(struct mh_model *model, struct mh_plan *plan, uint64_t *room_wanted_bytes);
void mh_place_review(const struct mh_model *model, const struct mh_action *action);

/* A stay this long repays the move there. To leave sooner is restless. */
#define MH_STAY_INTERVALS 32
/* After so many restless moves, no more are believed in. */
#define MH_RESTLESS_MOVES 6
/* A setback is remembered for this long, so that a cause that comes and goes is not met again each time. */
#define MH_SETBACK_INTERVALS 64
/* What keeps failing is given up for at most this long, as the job may change. */
#define MH_GIVE_UP_INTERVALS 1024

static inline bool mh_spot_is_misplaced(const struct mh_set *set, const struct mh_spot *spot)
{
    return mh_set_target(set, spot->at, spot->node) != spot->node;
}

/* Of its hot memory. */
static inline double mh_misplaced_share(const struct mh_set *set)
{
    uint64_t bytes = 0;
    MH_EACH(spot, set->spots)
        bytes += spot->is_hot && mh_spot_is_misplaced(set, spot) ? set->spot_bytes : 0;
    return mh_share(bytes, mh_set_hot_bytes(set));
}

static inline size_t mh_busy_thread_count(const struct mh_set *set)
{
    size_t count = 0;
    MH_EACH_THREAD(thread, set)
        count += thread->demand_cpus >= MH_BUSY_CPUS;
    return count;
}

/* hurry.c: which sets are looked at after a short interval. */
void mh_choose_hurry(struct mh_model *model);

/* balancing.c */
bool mh_kernel_goes_first(const struct mh_model *model, struct mh_group *group, struct mh_set *set);
void mh_choose_suspension(struct mh_model *model);

/* Why nothing can be placed on this host, if so. */
enum mh_hold mh_host_obstacle(const struct mh_model *model);
/* Whether it has lived and been watched for long enough to be given a role. */
bool mh_set_is_known(const struct mh_model *model, const struct mh_set *set);
/* role.c: who places each of the group's sets, and how much CPU it wants. */
void mh_assign_roles(struct mh_model *model, struct mh_group *group);
/* Whether someone has chosen CPUs for this thread in particular, or it cannot be moved at all. */
static inline bool mh_thread_is_bound(const struct mh_set *set, const struct mh_thread *thread)
{
    return thread->is_real_time ||
           (thread->is_pinned &&
            !(set->placement.range && mh_idset_equal(thread->mask, set->placement.range)));
}

/* The CPUs that every process of the set may use, isolated ones aside. */
void mh_set_usable_cpus(const struct mh_model *model, const struct mh_set *set, struct mh_idset *cpus);

/* Whether it may have memory on the node, and whether its hot memory may be put there. */
static inline bool mh_set_may_use(const struct mh_model *model, const struct mh_set *set, int node)
{
    const struct mh_idset *node_ids = model->cgroups.items[set->processes.items[0]->cgroup].memory_node_ids;
    const struct mh_node *facts = &model->topology.nodes[node];
    return facts->memory_bytes && !mh_idset_has(set->barred_nodes, node) &&
           (!node_ids || mh_idset_has(node_ids, facts->id));
}

static inline bool mh_set_may_hold(const struct mh_model *model, const struct mh_set *set, int node)
{
    return (model->nodes[node].cpu_count || !mh_idset_is_empty(&model->topology.nodes[node].cpus)) &&
           mh_set_may_use(model, set, node);
}

/* A paused set stays where it is, so to the others it is just load. */
static inline bool mh_set_is_steered(const struct mh_group *group, const struct mh_set *set)
{
    return set->placement.role == MH_ROLE_STEER && !group->is_paused;
}

/* home.c: the home of every set that has a role. Sets, by node, the CPUs that nobody wants. */
void mh_choose_homes(struct mh_model *model, double *spare_cpus);
/* The nodes that its memory belongs on, given its home. */
void mh_choose_targets(struct mh_model *model, const struct mh_group *group, struct mh_set *set);

/* parts.c: adds the nodes on which a set seems to be local as it lies, and says whether they are several. */
bool mh_find_parts(const struct mh_model *model, const struct mh_set *set, struct mh_idset *nodes);
/* Makes the threads and the memory of each of those nodes a team, both as the split and as its candidate. */
void mh_guess_teams(const struct mh_model *model, const struct mh_group *group, struct mh_set *set);

/* A set's first teams need only a check. If that disagrees, a whole trace follows. */
static inline bool mh_awaits_check(const struct mh_placement *placement)
{
    return placement->candidate.ranges.count && !placement->split_at_usec && placement->trace.failures == 1;
}

/* balancing.c: whether the set's teams seem to have become remote while they were left to the kernel. */
bool mh_teams_are_doubted(const struct mh_model *model, const struct mh_set *set);
/* Sets is_left_to_kernel, once the cycle's touches are taken. */
void mh_choose_custody(const struct mh_model *model, struct mh_set *set);

/* caches.c: the part of its home that each set is kept in. */
void mh_choose_caches(struct mh_model *model);

/* verdict.c: gives the set this home if it is urgent, or has been the verdict for long enough. */
void mh_propose_home(struct mh_model *model, const struct mh_group *group, struct mh_set *set,
                     const struct mh_idset *nodes, enum mh_why why, bool is_urgent);

/* follow.c: for sets whose threads memherd may not or cannot keep on a node. */
void mh_follow_threads(struct mh_model *model, struct mh_group *group, struct mh_set *set);
/* The one node that a thread is bound to, or has stayed on; else -1. */
int mh_thread_steady_node(const struct mh_model *model, const struct mh_thread *thread);

/* teams.c: splits a set whose home has several nodes, and gives each team a node. */
void mh_divide_set(const struct mh_model *model, struct mh_group *group, struct mh_set *set,
                   const double *spare_cpus, struct mh_plan *plan);

/* spread.c: evens out the memory that a wide set's teams share. */
void mh_choose_spread(struct mh_model *model, const struct mh_group *group, struct mh_set *set);

/* demote.c: the first takes from `wanted_bytes`, by node, the room that it will make. */
void mh_plan_demotions(struct mh_model *model, uint64_t *wanted_bytes, struct mh_plan *plan);
void mh_demotion_review(struct mh_model *model, const struct mh_action *action);
/* What could be taken off the node to make room. */
uint64_t mh_demotable_bytes(const struct mh_model *model, int node);

/* trade.c: `slow_share` of the memory that is in use lies on slow nodes, by so many samples. */
bool mh_may_trade(struct mh_model *model, double slow_share, size_t sample_count);
void mh_trade_review(struct mh_model *model, const struct mh_action *action);

/* posts.c: of one team's node, or with `node` -1 of the threads that range over the whole home. */
struct mh_posted {
    MH_ARRAY(pid_t) tids; /* ascending */
};
void mh_choose_posted(const struct mh_set *set, int node, double room_cpus, struct mh_posted *posted);

/* affinity.c */
void mh_plan_affinity(struct mh_model *model, struct mh_group *group, struct mh_plan *plan);
