/* Repeatable random numbers for property tests. */
#pragma once
#include "memherd/base/util.h"

/* A number below `bound`. It advances the seed. */
static inline uint64_t draw_below(uint64_t *seed, uint64_t bound)
{
    return mh_hash(++*seed) % bound;
}
