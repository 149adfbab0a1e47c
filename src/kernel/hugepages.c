#include "memherd/kernel/hugepages.h"
#include "memherd/kernel/pagemap.h"
#include "memherd/kernel/pages.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define POOLS "sys/devices/system/node/node%d/hugepages"
#define POOL_PREFIX "hugepages-"

struct pools {
    MH_ARRAY(uint64_t) page_sizes_bytes;
};

static void add_page_sizes(const struct mh_root *root, int node_id, struct pools *pools)
{
    MH_AUTO(mh_freep) char *path = mh_format(POOLS, node_id);
    MH_AUTO(mh_freep) struct dirent **entries = NULL;
    int count = scandirat(root->fd, path, &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        if (strncmp(entries[i]->d_name, POOL_PREFIX, strlen(POOL_PREFIX)) == 0)
            MH_PUSH(pools->page_sizes_bytes,
                    strtoull(entries[i]->d_name + strlen(POOL_PREFIX), NULL, 10) * MH_KIB);
        free(entries[i]);
    }
}

static uint64_t read_pool(const struct mh_root *root, int node_id, uint64_t page_bytes, const char *file)
{
    MH_AUTO(mh_freep)
    char *path = mh_format(POOLS "/" POOL_PREFIX "%llukB/%s", node_id,
                           (unsigned long long)(page_bytes / MH_KIB), file);
    uint64_t pages = 0;
    mh_read_u64(root->fd, path, &pages);
    return pages * page_bytes;
}

uint64_t mh_hugepages_total_bytes(const struct mh_root *root, int node_id)
{
    MH_AUTO(mh_array_freep) struct pools pools = { 0 };
    add_page_sizes(root, node_id, &pools);
    uint64_t bytes = 0;
    MH_EACH(page_bytes, pools.page_sizes_bytes)
        bytes += read_pool(root, node_id, *page_bytes, "nr_hugepages");
    return bytes;
}

void mh_hugepages_read_free(const struct mh_root *root, const struct mh_topology *topology,
                            uint64_t *free_bytes)
{
    /* Every node that has pools has them in the same sizes. */
    MH_AUTO(mh_array_freep) struct pools pools = { 0 };
    for (int n = 0; n < topology->count && !pools.page_sizes_bytes.count; n++)
        add_page_sizes(root, topology->nodes[n].id, &pools);

    size_t count = (size_t)topology->count;
    MH_AUTO(mh_freep) uint64_t *pool_bytes = MH_NEW(uint64_t, count);
    memset(free_bytes, 0, count * sizeof(*free_bytes));
    uint64_t most_bytes = 0;
    MH_EACH(page_bytes, pools.page_sizes_bytes) {
        uint64_t total_bytes = 0;
        for (size_t n = 0; n < count; n++) {
            pool_bytes[n] = read_pool(root, topology->nodes[n].id, *page_bytes, "free_hugepages");
            total_bytes += pool_bytes[n];
        }
        if (total_bytes > most_bytes) {
            most_bytes = total_bytes;
            memcpy(free_bytes, pool_bytes, count * sizeof(*free_bytes));
        }
    }
}

uint64_t mh_hugepages_transparent_bytes(const struct mh_root *root)
{
    uint64_t bytes = 0;
    mh_read_u64(root->fd, "sys/kernel/mm/transparent_hugepage/hpage_pmd_size", &bytes);
    return bytes;
}

int64_t mh_hugepages_split_count(const struct mh_root *root)
{
    MH_AUTO(mh_freep) char *text = NULL;
    MH_TRY(mh_read_text(root->fd, "proc/vmstat", &text));
    return text ? (int64_t)(mh_key_or_zero(text, "thp_migration_split") & INT64_MAX) : 0;
}

char *mh_hugepages_map(uint64_t bytes)
{
    char *area = mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    uint64_t before_bytes = bytes - (uintptr_t)area % bytes;
    munmap(area, before_bytes);
    munmap(area + before_bytes + bytes, bytes - before_bytes);
    madvise(area + before_bytes, bytes, MADV_HUGEPAGE);
    return area + before_bytes;
}

/* One touch brings the last small page in only as a part of a huge one. */
bool mh_hugepages_would_fit(const struct mh_root *root, int node_id, uint64_t bytes)
{
    void *block = mh_hugepages_map(bytes);
    if (!block)
        return false;
    *(volatile char *)block = 1;
    unsigned char is_there = 0;
    mincore((char *)block + bytes - mh_page_bytes(), mh_page_bytes(), &is_there);
    int status = -1;
    int64_t splits = mh_hugepages_split_count(root);
    if (is_there & 1)
        mh_pages_move(getpid(), 1, &block, node_id, false, &status);
    bool fits = status == node_id && splits >= 0 && mh_hugepages_split_count(root) == splits;
    munmap(block, bytes);
    return fits;
}
