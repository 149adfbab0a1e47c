/* A short-lived process with badly placed memory, half of it cold. While it is in no managed cgroup it checks
 * that nothing is done to it. */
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
    atomic_bool is_confined; /* most are left to live that long */
};

struct totals {
    atomic_uint confined; /* processes that saw their affinity narrowed */
    atomic_uint moved;    /* their pages moved or evicted, while they were managed */
    atomic_uint restored; /* their affinity given back after they had left */
    atomic_uint spared;   /* outsiders that were left alone to their end */
    atomic_uint wronged;
};

_Noreturn void mortal_live(struct life *life, struct totals *totals);
