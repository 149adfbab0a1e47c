#include "memherd/kernel/buddy.h"

#include <stdlib.h>
#include <string.h>

#define MOST_ORDERS 32

/* Its name is followed by the number of free blocks of each order. */
static uint64_t count_zone(char *zone, uint64_t block_pages)
{
    uint64_t pages = 0;
    char *rest = zone + strcspn(zone, " ");
    for (unsigned order = 0; order < MOST_ORDERS; order++) {
        uint64_t blocks = strtoull(rest, &rest, 10);
        pages += UINT64_C(1) << order >= block_pages ? blocks << order : 0;
    }
    return pages;
}

int64_t mh_buddy_free_pages(const struct mh_root *root, int node_id, uint64_t block_pages)
{
    MH_AUTO(mh_freep) char *text = NULL;
    MH_TRY(mh_read_text(root->fd, "proc/buddyinfo", &text));
    uint64_t pages = 0;
    bool was_low = false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *zone = strstr(line, ", zone ");
        if (!zone || !mh_starts_with(line, "Node ") || strtol(line + 5, NULL, 10) != node_id)
            continue;
        zone += 7 + strspn(zone + 7, " ");
        /* Where a higher zone follows, the kernel keeps much of a DMA zone from ordinary pages. */
        pages = (was_low ? 0 : pages) + count_zone(zone, block_pages);
        was_low = mh_starts_with(zone, "DMA");
    }
    return (int64_t)(pages & INT64_MAX);
}
