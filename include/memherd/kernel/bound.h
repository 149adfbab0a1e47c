/* Which nodes a process's memory is bound to, and how much it has taken. */
#pragma once
#include "memherd/base/topology.h"
#include "memherd/kernel/task.h"

struct mh_binding {
    struct mh_idset node_ids; /* what its cpuset and its own memory policy both allow */
    bool has_preference;      /* that policy prefers nodes or interleaves them */
    uint64_t resident_bytes;  /* anonymous and shared memory, but no mapped files */
    uint64_t hugetlb_bytes;
    uint64_t swapped_bytes; /* of its private memory */
};

/* Returns 0 or a negative errno, -ESRCH for a process that is gone. */
int mh_bound_read(const struct mh_root *root, pid_t pid, struct mh_binding *binding);
/* The bytes alone, which walks no page. */
int mh_bound_read_usage(const struct mh_root *root, pid_t pid, struct mh_binding *binding);
/* The most that it can have on each node, by index, which walks no page either: what its cgroup holds there,
 * or else what is in use there. */
void mh_bound_read_ceilings(const struct mh_root *root, const struct mh_topology *topology, pid_t pid,
                            uint64_t *bytes);

/* Finds the nodes that a thread or a mapping on the host is bound to. Every CPU may be held meanwhile, so
 * unless it is to be thorough it leaves out the mappings of processes that sleep. Where the kernel cannot be
 * asked, it then leaves out all mappings, and all but one thread of each process. */
void mh_bound_find_nodes(const struct mh_root *root, bool is_thorough, struct mh_idset *bound_ids);
