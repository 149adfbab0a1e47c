/* The starting placement, through a policy that the calling thread holds only while it fills. */
#pragma once
#include <stdint.h>

#include "options.h"

struct placement {
    const struct options *options;
    struct bitmask *allowed;
    struct bitmask *inherited_nodes;
    int inherited_mode;
};

struct placement placement_begin(const struct options *options);

/* Directs the thread's next allocations to where the memory at this offset belongs. */
void placement_aim(const struct placement *placement, uint64_t offset_bytes);

/* Puts back the policy that the thread had. */
void placement_end(struct placement *placement);
