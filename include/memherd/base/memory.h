/* Figures of the host's and of one node's memory. */
#pragma once
#include "memherd/base/util.h"

struct mh_host_memory {
    uint64_t total_bytes;
    uint64_t available_bytes;
    uint64_t pageable_bytes; /* free or on an evictable list: not hugetlb, locked or the kernel's */
    uint64_t swap_total_bytes;
    uint64_t swap_free_bytes;
};

struct mh_node_memory {
    uint64_t total_bytes;
    uint64_t free_bytes;
    uint64_t spare_cache_bytes; /* clean, inactive page cache, which the kernel drops at no cost */
};

/* What a node can take before the kernel has to evict anything but spare cache. A fortieth stays
 * free, which is above the default watermarks at which kswapd starts. */
static inline uint64_t mh_node_room(const struct mh_node_memory *memory)
{
    uint64_t reserve_bytes = MH_MAX(memory->total_bytes / 40, 32 * MH_MIB);
    return mh_excess(memory->free_bytes + memory->spare_cache_bytes, reserve_bytes);
}
