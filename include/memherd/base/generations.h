/* The generations into which the kernel's MGLRU sorts a cgroup's pages on one node. */
#pragma once
#include "memherd/base/util.h"

#define MH_GENERATIONS 4

struct mh_generation {
    uint64_t age_usec;   /* since it was begun, which a walk of the page tables came just before */
    uint64_t anon_bytes; /* with shared memory */
    uint64_t file_bytes;
};

struct mh_generations {
    unsigned memcg_id; /* 0 if they are unknown */
    int node_id;
    uint64_t newest_seq;
    struct mh_generation by_age[MH_GENERATIONS]; /* the newest first */
};

#define MH_OLDEST (MH_GENERATIONS - 1)

/* How long a generation's mapped pages had gone unused at the last walk. */
static inline uint64_t mh_generation_unused_usec(const struct mh_generations *generations, int index)
{
    return index ? mh_excess(generations->by_age[index - 1].age_usec, generations->by_age[0].age_usec) : 0;
}

static inline uint64_t mh_generation_bytes(const struct mh_generation *generation)
{
    return generation->anon_bytes + generation->file_bytes;
}

/* Whether the time between two walks makes up an age. They do not keep exact time. */
static inline bool mh_walks_span(uint64_t usec, uint64_t age_usec)
{
    return usec >= age_usec - age_usec / 10;
}

static inline bool mh_generation_is_cold(const struct mh_generations *generations, int index,
                                         uint64_t age_usec)
{
    return mh_walks_span(mh_generation_unused_usec(generations, index), age_usec);
}
