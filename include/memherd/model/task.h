/* Processes and threads of managed groups. Nodes are indexes into the topology, and -1 is unknown. */
#pragma once
#include "memherd/base/idset.h"
#include "memherd/base/util.h"

#include <sys/types.h>

/* A process younger than this many intervals is not placed. */
#define MH_MATURE_INTERVALS 4

enum mh_mask_owner {
    MH_MASK_FREE, /* covers the cpuset, isolated CPUs aside */
    MH_MASK_OURS,
    MH_MASK_PIN,
};

struct mh_thread {
    pid_t tid;
    uint64_t start_ticks;
    int vcpu;             /* its index in a QEMU guest, or -1 */
    int node;             /* where it last ran */
    unsigned node_cycles; /* for how many readings in a row */
    bool has_run;         /* between the last two */
    uint64_t read_at_usec;
    uint64_t run_usec;
    uint64_t wait_usec;
    double used_cpus;
    double demand_cpus;          /* what it would use if it never had to wait for a CPU */
    const struct mh_idset *mask; /* belongs to the model */
    enum mh_mask_owner owner;
    int record; /* where the mask is ours: src/act's note of where the journal has it */
};

struct mh_survey;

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
    uint64_t children_ticks;
    double children_cpus; /* used by the children that it has waited for since the last reading */

    uint64_t evicted_at_usec; /* which also flushed its TLBs */
    struct mh_survey *survey; /* src/sample's; NULL until its mappings have been read */
};

/* For MH_SORT and MH_FIND on anything that starts with a pid or a tid. */
int mh_compare_pids(const void *a, const void *b);
