/* Chooses the threads of a set that are worth keeping at home. Threads that are gathered while they rest
 * would begin their next burst on the same CPUs, so those that work in bursts get only the CPUs that are left
 * over. */
#include "place.h"

#include <math.h>

/* The threads without a post together want at most this share of what the set wants. */
#define UNKEPT_SHARE 0.015

struct candidate {
    struct mh_thread *thread;
    double rank;
};

static bool is_steady(const struct mh_thread *thread)
{
    return thread->vcpu >= 0 || MH_ALIKE_FACTOR * thread->floor_cpus >= thread->peak_cpus;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    int order = MH_ORDER(right->rank, left->rank);
    return order ? order : MH_ORDER(left->thread->tid, right->thread->tid);
}

static int compare_demands(const void *a, const void *b)
{
    return MH_ORDER(*(const double *)a, *(const double *)b);
}

static double least_kept_cpus(const struct mh_set *set)
{
    MH_ARRAY(double) demands = { 0 };
    MH_EACH_THREAD(thread, set)
        MH_PUSH(demands, thread->demand_cpus);
    MH_SORT(demands, compare_demands);
    double least_cpus = INFINITY;
    double left_cpus = UNKEPT_SHARE * set->placement.demand_cpus;
    MH_EACH(cpus, demands) {
        left_cpus -= *cpus;
        least_cpus = left_cpus < 0 ? MH_MIN(least_cpus, *cpus) : least_cpus;
    }
    MH_CLEAR(demands);
    return least_cpus;
}

void mh_choose_posted(const struct mh_set *set, int node, double room_cpus, struct mh_posted *posted)
{
    MH_ARRAY(struct candidate) bursty = { 0 };
    double least_cpus = least_kept_cpus(set);
    MH_EACH_THREAD(thread, set) {
        /* A thread that is gone within an interval would not repay the trouble. */
        bool is_worth =
            thread->post || thread->vcpu >= 0 || (!thread->is_young && thread->demand_cpus >= least_cpus);
        if (!is_worth || mh_thread_is_bound(set, thread) ||
            mh_split_node_of_thread(&set->placement.split, thread->tid) != node)
            continue;
        if (is_steady(thread)) {
            MH_PUSH(posted->tids, thread->tid);
            room_cpus -= thread->demand_cpus;
        } else {
            double rank = thread->demand_cpus * (thread->post ? MH_ALIKE_FACTOR : 1);
            MH_PUSH(bursty, (struct candidate){ thread, rank });
        }
    }
    MH_SORT(bursty, compare_candidates);
    MH_EACH(each, bursty) {
        /* A burst seldom fills a whole reading. */
        room_cpus -= MH_MIN(MH_ALIKE_FACTOR * each->thread->peak_cpus, 1);
        if (room_cpus > -MH_THREAD_CPUS)
            MH_PUSH(posted->tids, each->thread->tid);
    }
    MH_CLEAR(bursty);
    MH_SORT(posted->tids, mh_compare_pids);
}
