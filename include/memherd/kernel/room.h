/* What the kernel can still find for an allocation, on the host, on a node or under a cgroup's limit, before
 * it has to kill. Those that give an int return 0 or a negative errno. */
#pragma once
#include "memherd/kernel/file.h"

struct mh_room {
    uint64_t free_bytes;
    uint64_t cache_bytes; /* page cache, protected or not */
    uint64_t swapped_bytes;
    uint64_t reserved_cache_bytes; /* further cache, which only makes up for the kernel's reserves */
};

int mh_room_read_host(const struct mh_root *root, struct mh_room *room);
int mh_room_read_node(const struct mh_root *root, int node_id, struct mh_room *room);
/* The pages that are free on the host, its reserves included. This costs far less than either. */
uint64_t mh_room_host_unused(void);
/* The rest is left at 0 if `enough_bytes` are free. UINT64_MAX are where there is no limit. */
int mh_room_read_cgroup(int fd, uint64_t enough_bytes, struct mh_room *room);

/* A cgroup's memory that is not locked. */
struct mh_evictable {
    uint64_t anon_bytes; /* with shared memory */
    uint64_t cache_bytes;
};

/* On one node, or on all for -1. */
int mh_room_read_evictable(int fd, int node_id, struct mh_evictable *memory);

/* What all reclaim on the host has done with anonymous memory. The first two only ever rise. */
struct mh_swap_effort {
    uint64_t tried_bytes;
    uint64_t freed_bytes;
    uint64_t pool_bytes; /* the memory that zram takes to hold it; zswap spills to its disk */
};

int mh_room_read_effort(const struct mh_root *root, struct mh_swap_effort *effort);

struct mh_swap_search {
    int node_id; /* or -1 for any */
    uint64_t enough_bytes;
    /* The memory.min that a cgroup may be given at any time. */
    uint64_t (*pledged_bytes)(uint64_t cgroup_id, const void *context);
    const void *context;
    bool ignores_swap_limits; /* a cgroup with any room for swap has enough */
};

/* The swap that is left for all the cgroups below this one together. */
uint64_t mh_room_read_swap(const struct mh_root *root, int fd);
/* Memory in those that the kernel is free to swap out while that lasts: it is not locked, protected or beyond
 * a limit of their own. The search is brief, and what it does not find is not counted. */
uint64_t mh_room_find_swappable(int fd, const struct mh_swap_search *search);
