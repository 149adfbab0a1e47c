#include "memherd/kernel/fill.h"
#include "memherd/base/clock.h"
#include "memherd/base/util.h"
#include "memherd/kernel/hugepages.h"
#include "memherd/kernel/pagemap.h"

#include <sys/mman.h>

#define BLOCK_BYTES (2 * MH_MIB)
#define ROUNDS 6

uint64_t mh_fill_rate(void)
{
    char *block = mh_hugepages_map(BLOCK_BYTES);
    if (!block)
        return 0;
    uint64_t least_usec = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t started_usec = mh_cpu_usec();
        if (madvise(block, BLOCK_BYTES, MADV_POPULATE_WRITE) < 0)
            for (uint64_t at = 0; at < BLOCK_BYTES; at += mh_page_bytes())
                ((volatile char *)block)[at] = 1;
        uint64_t usec = mh_cpu_usec() - started_usec;
        least_usec = MH_MIN(least_usec, usec);
        madvise(block, BLOCK_BYTES, MADV_DONTNEED);
    }
    munmap(block, BLOCK_BYTES);
    return least_usec ? BLOCK_BYTES * MH_SEC / least_usec : 0;
}
