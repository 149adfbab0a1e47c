#include "memherd/report/holds.h"

static const char *const texts[MH_HOLDS] = {
    [MH_HOLD_NOT_READ_YET] = "it has not had its turn to be measured yet",
    [MH_HOLD_NO_MEMORY_CONTROLLER] =
        "the memory controller is off for it: add +memory to its parent's cgroup.subtree_control",
    [MH_HOLD_THREADED] =
        "it is a threaded cgroup, which has no memory of its own: manage its domain above it",
    [MH_HOLD_ONE_NODE] = "this host has one NUMA node",
    [MH_HOLD_CPUS_OVERLAP] = "the firmware lists a CPU in more than one node",
    [MH_HOLD_MEMORY_POLICY] = "a process has a memory policy of its own, or is too large to be asked for one",
    [MH_HOLD_KERNEL_BALANCING] = "kernel balancing is on, and the threads are not confined to one node",
    [MH_HOLD_KERNEL_GOES_FIRST] = "kernel balancing is on, and has the first try at a new job",
    [MH_HOLD_NODE_IS_FULL] = "the node that a job runs on has no room for its hot memory",
    [MH_HOLD_RECLAIM_GOES_FIRST] = "its cold pages would move too, so they are reclaimed first",
    [MH_HOLD_TRACE_IS_REFUSED] = "a job spans nodes, and the kernel will not say which thread uses what",
    [MH_HOLD_TRACE_WOULD_STALL] =
        "a job spans nodes, and finding which thread uses what would exceed max_stall",
    [MH_HOLD_GUEST_HAS_NO_NODES] =
        "a guest spans nodes, and has no NUMA nodes of its own that can be told apart",
    [MH_HOLD_NO_SLOW_NODE] = "this host has no slow tier of memory",
    [MH_HOLD_TIER_NEEDS_PAGES] =
        "its source cannot tell which pages are cold, so none go to the slow tier or come back",
    [MH_HOLD_COLD_AMONG_HOT] =
        "its cold pages stay off the slow tier: they lie too close to hot ones, or cannot move",
    [MH_HOLD_SLOW_NODE_HAS_ROOM] = "the slow tier has room for its cold memory, so only file pages are taken",
    [MH_HOLD_MAX_PRESSURE] = "its memory refaults or stalls as much as max_pressure allows",
    [MH_HOLD_WARMED] = "it was warmed less than a cold age ago",
    [MH_HOLD_STEP_WAS_REFUSED] = "the kernel refused the last step; see the log",
    [MH_HOLD_FLOOR] = "it is down to keep, or to its memory.min or memory.low",
    [MH_HOLD_RECLAIM_ABOVE] = "the host is no fuller than reclaim_above",
    [MH_HOLD_CANNOT_AIM] = "before Linux 6.11 memory.reclaim cannot take page cache without swapping",
    [MH_HOLD_NO_MEMORY_RECLAIM] =
        "this kernel has no memory.reclaim, so only pages that one process maps and that are seen unused go",
    [MH_HOLD_NO_SWAPPINESS] =
        "with vm.swappiness = 0 this kernel's memory.reclaim swaps nothing: raise that setting",
    [MH_HOLD_USE_IS_HIDDEN] =
        "its files stay: it maps some with MADV_RANDOM, which hides their use, or is too large to tell",
    [MH_HOLD_CACHE_IS_WATCHED] =
        "the cache of its closed files stays, as MGLRU would take that of its open ones too",
    [MH_HOLD_NO_SWAP] = "there is no swap, so only file pages are taken: add zram or a swap file",
    [MH_HOLD_SWAP_LIMIT] = "swap is as full as swap_limit allows, so only file pages are taken",
    [MH_HOLD_SWAP_IS_SPARED] =
        "the rest of the swap is left for cgroups that have a memory limit, so only file pages are taken",
    [MH_HOLD_SWAP_MAX] = "memory.swap.max leaves no swap, so only file pages are taken",
    [MH_HOLD_SWAP_MAX_BELOW] =
        "memory.swap.max leaves a cgroup below it no swap, so that gives only file pages",
    [MH_HOLD_INCOMPRESSIBLE] =
        "its memory does not compress, so zram or zswap would free none; only file pages are taken",
    [MH_HOLD_PROTECT_LIMIT] = "the working sets together exceed protect_limit",
    [MH_HOLD_ESTIMATE] = "its working set is an estimate, so it has memory.low only",
    [MH_HOLD_NOT_MEASURED_YET] = "its working set is not measured yet, so it has memory.low only",
    [MH_HOLD_SWAP_IS_WASTED] =
        "memory is short and what others swap hardly compresses, so it has no protection",
    [MH_HOLD_HOST_IS_TIGHT] =
        "the host or a node could run out of memory at any moment, so it has memory.low only",
    [MH_HOLD_LIMIT_IS_TIGHT] =
        "a memory.max or memory.high above it is nearly reached or being written, so it has memory.low only",
    [MH_HOLD_GIVES_WAY] = "memory is too short for every group's memory.min, so it has memory.low only",
    [MH_HOLD_DIVERTED] =
        "a neighbour's memory.min, which its ancestors do not back, takes a share of its protection",
    [MH_HOLD_CONTESTED] = "another manager keeps writing its protection, or an ancestor's",
    [MH_HOLD_POD_REQUEST] = "its pod has requested less memory than its working set",
    [MH_HOLD_REQUEST_IS_UNKNOWN] =
        "its pod's request is not known, and must not be exceeded: run memherd with --kubernetes-node",
    [MH_HOLD_POD_IS_OUTRANKED] =
        "it would be better protected than a Guaranteed pod on this node: protect those too",
};

const char *mh_hold_words(const struct mh_group *group, enum mh_hold hold)
{
    return hold == MH_HOLD_NO_SOURCE ? group->source.lack : texts[hold];
}

const char *mh_hold_text(const struct mh_group *group, enum mh_duty duty)
{
    return mh_hold_words(group, group->holding[duty]);
}
