#include "placement.h"

#include <err.h>
#include <numa.h>
#include <numaif.h>

static void set_policy(int mode, const struct bitmask *nodes)
{
    if (set_mempolicy(mode, nodes->maskp, nodes->size + 1) < 0)
        err(1, "--start: cannot allocate there");
}

static void bind_to(unsigned node)
{
    struct bitmask *nodes = numa_bitmask_setbit(numa_allocate_nodemask(), node);
    set_policy(MPOL_BIND, nodes);
    numa_bitmask_free(nodes);
}

static unsigned nth_node(const struct bitmask *nodes, uint64_t n)
{
    unsigned node = 0;
    while (!numa_bitmask_isbitset(nodes, node) || n-- > 0)
        node++;
    return node;
}

struct placement placement_begin(const struct options *options)
{
    struct placement placement = { .options = options };
    if (options->start == START_INHERITED)
        return placement;
    placement.allowed = numa_get_mems_allowed();
    struct bitmask *nodes = placement.inherited_nodes = numa_allocate_nodemask();
    if (get_mempolicy(&placement.inherited_mode, nodes->maskp, nodes->size + 1, NULL, 0) < 0)
        err(1, "--start: cannot read the memory policy");
    return placement;
}

void placement_aim(const struct placement *placement, uint64_t offset_bytes)
{
    const struct options *options = placement->options;
    const struct bitmask *allowed = placement->allowed;
    switch (options->start) {
    case START_INHERITED:
        break;
    case START_NODE:
        bind_to(options->start_node);
        break;
    case START_INTERLEAVED:
        set_policy(MPOL_INTERLEAVE, allowed);
        break;
    case START_BLOCKS:
        bind_to(nth_node(allowed, offset_bytes * numa_bitmask_weight(allowed) / options->size_bytes));
        break;
    }
}

void placement_end(struct placement *placement)
{
    if (placement->options->start == START_INHERITED)
        return;
    set_policy(placement->inherited_mode, placement->inherited_nodes);
    numa_bitmask_free(placement->inherited_nodes);
    numa_bitmask_free(placement->allowed);
}
