/* A process's mappings: /proc/PID/maps joined with /proc/PID/numa_maps. */
#pragma once
#include "memherd/kernel/task.h"

struct mh_node_bytes {
    int node_id;
    uint64_t bytes;
};

struct mh_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset_bytes;
    uint64_t device;
    uint64_t inode;
    char *name; /* "" for none */
    bool is_shared;
    bool is_accessible;
    bool is_executable;
    bool is_hugetlb;
    bool has_policy; /* a memory policy other than the default, its own or the process's */
    uint64_t resident_bytes;
    uint64_t anon_bytes;
    uint64_t swapped_bytes; /* only mh_maps_read_swapped_shared gives it */
    MH_ARRAY(struct mh_node_bytes) nodes;
};

/* The inode alone does not tell: that of a System V segment is its id, which can be 0. */
static inline bool mh_mapping_has_file(const struct mh_mapping *mapping)
{
    return mapping->device || mapping->inode;
}

struct mh_maps {
    MH_ARRAY(struct mh_mapping) list; /* by address */
};

/* Both texts are cut up in place. A mapping that changed between the two has no resident memory. */
void mh_maps_parse(char *maps_text, char *numa_maps_text, struct mh_maps *maps);
/* The mappings alone, with nothing of their memory or policies. It walks no page. */
int mh_maps_read_layout(const struct mh_root *root, pid_t pid, struct mh_maps *maps);
/* Walks every page of the process, so see mh_walk_fits first. Returns 0 or a negative errno. */
int mh_maps_read(const struct mh_root *root, pid_t pid, struct mh_maps *maps);
/* The mappings and has_policy, and with `may_walk` their memory. Returns 1, a negative errno, or 0 if the
 * kernel cannot tell without a walk, and all are taken to have one. */
int mh_maps_read_policies(const struct mh_root *root, pid_t pid, pid_t live_tid, bool may_walk,
                          struct mh_maps *maps);
/* Adds the policies that the kernel tells without a walk, of which any thread's counts for all mappings.
 * Returns 1, a failure, or 0 if it cannot tell. */
int mh_maps_ask_policies(pid_t pid, pid_t live_tid, struct mh_maps *maps);
/* A thread can have a memory policy that its process's numa_maps does not show. This walks the first mapping.
 * Returns 1 if it has, 0 or a failure. */
int mh_maps_thread_has_policy(const struct mh_root *root, pid_t tid);
/* At least this much of the memory that the process alone maps has its accessed bit set. It walks every page.
 * A failure is negative. */
int64_t mh_maps_referenced_bytes(const struct mh_root *root, pid_t pid);
/* The shared mappings that have memory in the swap, without their names. To count that walks every page.
 * Uncounted, it gives all that may have some, with no swapped_bytes. */
int mh_maps_read_swapped_shared(const struct mh_root *root, pid_t pid, bool is_counted, struct mh_maps *maps);
/* By its name, for one that has an inode. A device counts as such. */
bool mh_mapping_is_shared_memory(const struct mh_mapping *mapping);
/* What is resident of the files that it maps with MADV_RANDOM or MADV_SEQUENTIAL, or a failure. It walks
 * every page. */
int64_t mh_maps_hidden_bytes(const struct mh_root *root, pid_t pid);
void mh_maps_clear(struct mh_maps *maps);
