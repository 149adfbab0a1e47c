#include "stalls.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    ROUND_BYTES = 64 << 10,
    REST_USEC = 1000,
    MOST_ROUNDS = 1 << 20,
};

static uint64_t time_round(void)
{
    uint64_t started_usec = now_usec();
    char *memory = mmap(NULL, ROUND_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "cannot map");
    for (uint64_t offset = 0; offset < ROUND_BYTES; offset += page_bytes())
        ((volatile char *)memory)[offset] = 1;
    munmap(memory, ROUND_BYTES);
    return now_usec() - started_usec;
}

static int compare(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

void stalls_measure(const struct job *job)
{
    uint32_t *usec = calloc(MOST_ROUNDS, sizeof(*usec));
    if (!usec)
        err(1, "cannot allocate a buffer");
    size_t count = 0;
    job_sleep_until(job, now_usec() + USEC_PER_SEC);
    while (count < MOST_ROUNDS && job_sleep_until(job, now_usec() + REST_USEC))
        usec[count++] = (uint32_t)time_round();
    qsort(usec, count, sizeof(*usec), compare);
    printf("stalls count=%zu p50_usec=%" PRIu32 " p99_usec=%" PRIu32 " p999_usec=%" PRIu32
           " max_usec=%" PRIu32 "\n",
           count, usec[count / 2], usec[count * 99 / 100], usec[count * 999 / 1000],
           usec[count - (count > 0)]);
    free(usec);
}
