/* What the policy remembers of a group's protection from cycle to cycle. */
#pragma once
#include <stdint.h>

struct mh_protect_state {
    double refault_bytes; /* recent ones */
    double cache_bytes;   /* page cache that has had to be read again */
    uint64_t peak_bytes;
    uint64_t peak_at_usec;
    uint64_t granted_bytes;
};
