/*
 * Which pages are hot. The memory is cut into as many equal strata as there are hot runs, and one
 * run of each stratum is hot. The set is computed, so it takes no memory of its own.
 */
#pragma once
#include <stdint.h>

#include "options.h"

struct hotset {
    uint64_t pages;
    uint64_t run_pages;
    uint64_t hot_runs;
    uint64_t all_runs;
};

struct hotset hotset_make(const struct options *options);

/* The number of the hot page `index`, after the set has moved `moves` times. Rises with `index`. */
uint64_t hotset_page(const struct hotset *set, unsigned moves, uint64_t index);
