#include "memherd/kernel/walk.h"
#include "memherd/kernel/maps.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/pagemap.h"

#include <stdatomic.h>
#include <string.h>

/* Page tables of this size map 256 MiB. */
#define SLOW_TABLE_BYTES (512 * MH_KIB)
#define TABLE_BYTES_A_USEC 400
/* Of a line in numa_maps, apart from a file's name. */
#define SHORTEST_LINE sizeof("00000000 local")

static atomic_uint_least64_t limit_usec;

void mh_walk_set_limit(uint64_t usec)
{
    limit_usec = usec;
}

static bool is_within_limit(uint64_t table_bytes)
{
    return table_bytes <= SLOW_TABLE_BYTES || table_bytes / TABLE_BYTES_A_USEC <= limit_usec;
}

static uint64_t tables_for(uint64_t bytes)
{
    return bytes / mh_page_bytes() * sizeof(uint64_t);
}

bool mh_walk_of_bytes_is_slow(uint64_t bytes)
{
    return tables_for(bytes) > SLOW_TABLE_BYTES;
}

int mh_walk_is_slow(const struct mh_root *root, pid_t pid)
{
    return (uint64_t)MH_TRY(mh_task_page_table_bytes(root, pid)) > SLOW_TABLE_BYTES;
}

int mh_walk_fits(const struct mh_root *root, pid_t pid)
{
    uint64_t table_bytes = (uint64_t)MH_TRY(mh_task_page_table_bytes(root, pid));
    if (is_within_limit(table_bytes))
        return true;
    /* Each huge page has a table in reserve, which is not walked. Only its cgroup counts those. */
    MH_AUTO(mh_close_fd) int fd = mh_memcg_open_for(root, pid, "memory.stat");
    struct mh_memory_counters counters = { 0 };
    MH_TRY(mh_memcg_read_counters(fd, &counters));
    uint64_t small_bytes = mh_excess(counters.anon_bytes, counters.huge_bytes) + counters.mapped_file_bytes +
                           counters.swapped_bytes;
    return is_within_limit(
        MH_MAX(tables_for(small_bytes), mh_excess(table_bytes, tables_for(counters.huge_bytes))));
}

int mh_walk_head_fits(const struct mh_root *root, pid_t pid, size_t characters)
{
    if (MH_TRY(mh_walk_fits(root, pid)))
        return true;
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    MH_TRY(mh_maps_read_layout(root, pid, &maps));
    size_t length = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < maps.list.count && length < characters; i++) {
        const struct mh_mapping *mapping = &maps.list.items[i];
        length += SHORTEST_LINE + (mh_mapping_has_file(mapping) ? strlen(mapping->name) : 0);
        bytes += mapping->end - mapping->start;
    }
    return is_within_limit(tables_for(bytes));
}
