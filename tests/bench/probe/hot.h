/* Finds a sample of the pages that running processes use, through the idle bitmap. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define HOT_ONE_IN 32 /* of the resident pages are sampled */

struct pages {
    size_t count;
    void **addresses;
    uint64_t *frames;
};

/* Samples by frame, so that processes that share memory sample the same pages. Empty if it is gone. */
struct pages pages_sample(pid_t pid);

void pages_mark_idle(int bitmap_fd, const struct pages *pages);

/* Keeps the pages that were used since they were marked. */
void pages_drop_idle(int bitmap_fd, struct pages *pages);
