/* A token bucket: an allowance that grows with time up to a cap, and that may go into debt. */
#pragma once
#include "memherd/base/util.h"

struct mh_bucket {
    double level;
    uint64_t filled_at_usec; /* 0 before the first fill, which fills it to the cap */
};

/* Returns what did not fit under the cap. */
static inline double mh_bucket_fill(struct mh_bucket *bucket, uint64_t now_usec, double per_second,
                                    double cap)
{
    if (bucket->filled_at_usec)
        bucket->level += per_second * mh_share(mh_excess(now_usec, bucket->filled_at_usec), MH_SEC);
    else
        bucket->level = cap;
    bucket->filled_at_usec = now_usec;
    double spilled = MH_MAX(bucket->level - cap, 0);
    bucket->level -= spilled;
    return spilled;
}
