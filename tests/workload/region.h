/* The job's memory: one mapping. Every failure here ends the program. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "options.h"

struct region {
    const struct options *options;
    char *base;
    uint64_t page_bytes;
    uint64_t pages;
    uint64_t filled_pages;
    int fd; /* -1 without --file */
};

struct region region_map(const struct options *options);

/* Fills and places the memory from where the last call ended up to at least `end_bytes`. */
void region_fill(struct region *region, uint64_t end_bytes);

void region_read_unmapped(const struct region *region, uint64_t number);

/* Says whether every filled page is intact and all `writes` arrived. Explains on stderr if not. */
bool region_verify(const struct region *region, uint64_t writes);

static inline uint64_t *region_page(const struct region *region, uint64_t number)
{
    return (uint64_t *)(region->base + number * region->page_bytes);
}
