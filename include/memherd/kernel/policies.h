/* Another process's memory policies without a walk of its pages. Small BPF iterators read them from the
 * kernel's own structures, which takes Linux 6.1 with BTF. They are loaded when they are first needed. */
#pragma once
#include "memherd/base/idset.h"
#include "memherd/base/util.h"

#include <sys/types.h>

/* Only those other than the default are listed. */
struct mh_memory_policy {
    uint64_t start; /* of a mapping */
    uint64_t pid;   /* these two only of MH_OF_HOST, for a thread that is not asleep */
    uint64_t tid;
    uint64_t mode; /* MPOL_BIND and so on; 0 for a policy that only a mapping's file has */
    uint64_t node_words[MH_MAX_NODES / 64];
};

struct mh_memory_policies {
    MH_ARRAY(struct mh_memory_policy) list;
};

enum mh_policies_of {
    /* By address, or with the id 0 of all processes. Shared memory counts if any part has one. */
    MH_OF_MAPPINGS,
    MH_OF_THREAD,
    /* With the id 0. The nodes that threads may use, by a policy or a cpuset, each as MPOL_BIND. One that
     * sleeps is left out if its process's first thread tells the same. */
    MH_OF_HOST,
    MH_OF_ALL_THREADS, /* of the process with this id */
};

/* Returns 0, -EOPNOTSUPP if this kernel cannot tell, or another negative errno. */
int mh_policies_read(pid_t id, enum mh_policies_of what, struct mh_memory_policies *policies);
/* Loads them now, for a question that must not wait. Returns likewise. */
int mh_policies_prepare(void);
