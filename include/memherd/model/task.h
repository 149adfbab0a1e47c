/* Processes and threads of managed groups. Nodes are indexes into the topology, and -1 is unknown. */
#pragma once
#include "memherd/base/idset.h"
#include "memherd/base/util.h"

#include <sys/types.h>

/* A process younger than this many short intervals is not placed. */
#define MH_MATURE_INTERVALS 4
/* Demands that differ by less than this factor are alike. */
#define MH_ALIKE_FACTOR 4

struct mh_thread {
    pid_t tid;
    uint64_t start_ticks;
    int vcpu;             /* its index in a QEMU guest, or -1 */
    int cpu;              /* that it last ran on */
    int node;             /* where it has mostly been since the reading before, or else where it last ran */
    unsigned node_cycles; /* for how many readings in a row it has stayed there */
    int other_node;       /* where it has been for most of the rest, if there is a rest */
    double other_share;
    bool is_young; /* it has been read only once, and has not lived for an interval */
    uint64_t read_at_usec;
    uint64_t run_usec;
    uint64_t wait_usec;
    double used_cpus;
    double demand_cpus;          /* what it would use if it never had to wait for a CPU */
    double floor_cpus;           /* follows the demand down at once, and up over a few readings */
    double peak_cpus;            /* follows it up at once, and down over a minute or two */
    bool is_pinned;              /* its mask leaves out CPUs of its cpuset that are not isolated */
    bool is_real_time;           /* so it is never nudged */
    const struct mh_idset *mask; /* these belong to the model */
    const struct mh_idset *post; /* the CPUs that it is brought back to when it strays, or NULL */
};

/* Takes the demand of a new reading into the floor and the peak. It covers `share` of an interval, up to 1.
 */
static inline void mh_thread_note_demand(struct mh_thread *thread, const struct mh_thread *before,
                                         double share)
{
    double cpus = thread->demand_cpus;
    thread->floor_cpus = MH_MIN(cpus, before->floor_cpus + share * (cpus - before->floor_cpus) / 8);
    thread->peak_cpus = MH_MAX(cpus, before->peak_cpus + share * (cpus - before->peak_cpus) / 16);
}

/* Adds `amount` to the nodes, in proportion to the thread's time on each. */
static inline void mh_thread_spread(const struct mh_thread *thread, double amount, double *by_node)
{
    if (thread->node >= 0)
        by_node[thread->node] += amount * (1 - thread->other_share);
    if (thread->other_share > 0)
        by_node[thread->other_node] += amount * thread->other_share;
}

static inline double mh_thread_share_on(const struct mh_thread *thread, const struct mh_idset *nodes)
{
    return mh_idset_has(nodes, thread->node) * (1 - thread->other_share) +
           mh_idset_has(nodes, thread->other_node) * thread->other_share;
}

struct mh_layout;

struct mh_process {
    pid_t pid;
    pid_t parent;
    pid_t live_tid; /* through which to reach its memory: the first thread may have exited */
    uint64_t start_ticks;
    uint64_t age_usec;
    uint64_t virtual_bytes;
    uint64_t resident_bytes;
    int cgroup; /* an index into the model's cgroups */
    int set;    /* an index into its group's sets, or -1 */

    MH_ARRAY(struct mh_thread) threads; /* by tid; only where the group is placed */
    uint64_t read_at_usec;
    bool has_demand; /* from the second reading on */

    bool is_migrating;    /* it is a QEMU that sends, receives or saves its guest */
    uint64_t thread_hash; /* of a QEMU's threads, when that was last asked */

    uint64_t read_bytes; /* by it and the children that it has reaped; 0 until that is read */

    uint64_t evicted_at_usec; /* which also flushed its TLBs */
    struct mh_layout *layout; /* src/heat's; NULL until its mappings have been read */
};

/* For MH_SORT and MH_FIND on anything that starts with a pid or a tid. */
int mh_compare_pids(const void *a, const void *b);
