#include "hotset.h"

#include "util.h"

struct hotset hotset_make(const struct options *options)
{
    struct hotset set = { .run_pages = options->run_pages };
    set.all_runs = options->size_bytes / page_bytes() / set.run_pages;
    set.hot_runs = (set.all_runs * options->hot_pct + 99) / 100;
    set.pages = set.hot_runs * set.run_pages;
    return set;
}

uint64_t hotset_page(const struct hotset *set, unsigned moves, uint64_t index)
{
    if (set->hot_runs == set->all_runs)
        return index;
    uint64_t stratum = index / set->run_pages;
    uint64_t first = stratum * set->all_runs / set->hot_runs;
    uint64_t end = (stratum + 1) * set->all_runs / set->hot_runs;
    uint64_t run = first + ((scramble(stratum) >> 1) + moves) % (end - first);
    return run * set->run_pages + index % set->run_pages;
}
