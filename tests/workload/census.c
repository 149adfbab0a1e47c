#include "census.h"

#include <err.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    WINDOW_PAGES = 4096,
    SAMPLE_PAGES = 1024,
};

static void count_resident(const struct job *job, unsigned moves, struct census *census)
{
    const struct region *region = &job->region;
    unsigned char resident[WINDOW_PAGES];
    uint64_t all = 0, hot = 0, index = 0;
    for (uint64_t first = 0; first < region->pages; first += WINDOW_PAGES) {
        uint64_t pages = MIN(WINDOW_PAGES, region->pages - first);
        if (mincore(region_page(region, first), pages * region->page_bytes, resident) < 0)
            err(1, "mincore");
        for (uint64_t i = 0; i < pages; i++)
            all += resident[i] & 1;
        for (; index < job->hot.pages; index++) {
            uint64_t offset = hotset_page(&job->hot, moves, index) - first;
            if (offset >= pages)
                break;
            hot += resident[offset] & 1;
        }
    }
    census->hot_resident_bytes = hot * region->page_bytes;
    census->cold_resident_bytes = (all - hot) * region->page_bytes;
}

static void locate_hot(const struct job *job, unsigned moves, struct census *census)
{
    void *pages[SAMPLE_PAGES];
    int nodes[SAMPLE_PAGES];
    uint64_t count = MIN(SAMPLE_PAGES, job->hot.pages), seed = now_usec(), found = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t index = (i * job->hot.pages + scramble(seed + i) % job->hot.pages) / count;
        pages[i] = region_page(&job->region, hotset_page(&job->hot, moves, index));
    }
    if (count && move_pages(0, count, pages, NULL, nodes, 0) < 0)
        err(1, "cannot ask for the pages' nodes");
    for (uint64_t i = 0; i < count; i++) {
        if (nodes[i] >= 0) {
            census->hot_node_bytes[nodes[i]] += census->hot_resident_bytes;
            found++;
        }
    }
    for (unsigned node = 0; found && node < MAX_NODES; node++)
        census->hot_node_bytes[node] /= found;
}

static uint64_t read_huge_bytes(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    if (!file)
        err(1, "cannot read /proc/self/smaps_rollup");
    uint64_t kib = 0;
    char line[256];
    while (fgets(line, sizeof(line), file))
        if (strstr(line, "AnonHugePages:") || strstr(line, "PmdMapped:"))
            kib += strtoull(strchr(line, ':') + 1, NULL, 10);
    fclose(file);
    return kib * 1024;
}

void census_take(const struct job *job, struct census *census)
{
    unsigned moves = job->board->moves;
    *census = (struct census){ .huge_bytes = job->options->huge ? read_huge_bytes() : 0 };
    count_resident(job, moves, census);
    locate_hot(job, moves, census);
}
