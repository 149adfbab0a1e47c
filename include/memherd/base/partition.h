/* Disjoint sets over the numbers 0 to count - 1. The lowest number of a set stands for it. */
#pragma once
#include "memherd/base/util.h"

/* The caller frees it. */
static inline size_t *mh_partition_new(size_t count)
{
    size_t *parents = MH_NEW(size_t, count);
    for (size_t i = 0; i < count; i++)
        parents[i] = i;
    return parents;
}

static inline size_t mh_partition_find(size_t *parents, size_t item)
{
    while (parents[item] != item) {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    return item;
}

static inline void mh_partition_join(size_t *parents, size_t a, size_t b)
{
    a = mh_partition_find(parents, a);
    b = mh_partition_find(parents, b);
    parents[MH_MAX(a, b)] = MH_MIN(a, b);
}
