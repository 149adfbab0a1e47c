/* A short-lived process with badly placed memory, half of it cold. While it is in no managed cgroup it checks
 * that nothing is done to it, and always that it has all CPUs. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

enum deed {
    DEED_NONE,
    DEED_FORK,
    DEED_THREAD,
    DEED_EXEC,
    DEEDS,
};

/* These lie in memory that the director shares. */
struct life {
    _Atomic uint64_t outside_since_usec; /* 0 while it is in a managed cgroup */
    atomic_int deed;
    atomic_bool was_moved; /* most are left to live that long */
};

struct totals {
    atomic_uint moved;  /* processes whose pages were moved or evicted while they were managed */
    atomic_uint left;   /* for an unmanaged cgroup, after that */
    atomic_uint spared; /* outsiders that were left alone to their end */
    atomic_uint wronged;
};

_Noreturn void mortal_live(struct life *life, struct totals *totals);
