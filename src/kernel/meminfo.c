#include "memherd/kernel/meminfo.h"

#include <errno.h>
#include <sys/sysinfo.h>

int mh_meminfo_read_host(const struct mh_root *root, struct mh_host_memory *memory)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_read_text(root->fd, "proc/meminfo", &text);
    if (r < 0)
        return r;
    *memory = (struct mh_host_memory){
        .total_bytes = mh_key_or_zero(text, "MemTotal"),
        .available_bytes = mh_key_or_zero(text, "MemAvailable"),
        .pageable_bytes = mh_key_or_zero(text, "MemFree") + mh_key_or_zero(text, "Active") +
                          mh_key_or_zero(text, "Inactive"),
        .swap_total_bytes = mh_key_or_zero(text, "SwapTotal"),
        .swap_free_bytes = mh_key_or_zero(text, "SwapFree"),
    };
    return 0;
}

int mh_meminfo_read_node(const struct mh_root *root, int node_id, struct mh_node_memory *memory)
{
    MH_AUTO(mh_freep) char *path = mh_format("sys/devices/system/node/node%d/meminfo", node_id);
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_read_text(root->fd, path, &text);
    if (r == -ENOENT && node_id == 0)
        r = mh_read_text(root->fd, "proc/meminfo", &text);
    if (r < 0)
        return r;
    uint64_t unclean_bytes = mh_key_or_zero(text, "Dirty") + mh_key_or_zero(text, "Writeback");
    /* Files that were once read twice stay active until there is pressure, so half of those count too. */
    uint64_t mapped_bytes = mh_excess(mh_key_or_zero(text, "Mapped"), mh_key_or_zero(text, "Shmem"));
    uint64_t active_bytes = mh_excess(mh_key_or_zero(text, "Active(file)"), mapped_bytes);
    *memory = (struct mh_node_memory){
        .total_bytes = mh_key_or_zero(text, "MemTotal"),
        .free_bytes = mh_key_or_zero(text, "MemFree"),
        .cache_bytes = mh_key_or_zero(text, "Active(file)") + mh_key_or_zero(text, "Inactive(file)"),
        .spare_cache_bytes =
            mh_excess(mh_key_or_zero(text, "Inactive(file)") + active_bytes / 2, unclean_bytes),
    };
    return 0;
}

uint64_t mh_meminfo_free_swap(void)
{
    struct sysinfo info;
    return sysinfo(&info) < 0 ? UINT64_MAX : (uint64_t)info.freeswap * info.mem_unit;
}
