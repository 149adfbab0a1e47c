#include "memherd/kernel/room.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/meminfo.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sysinfo.h>

#define MOST_VISITS 256
#define DEEPEST 16
#define NOTABLE_BYTES MH_MIB

int mh_room_read_host(const struct mh_root *root, struct mh_room *room)
{
    MH_AUTO(mh_freep) char *text = NULL;
    uint64_t available_bytes = 0;
    int r = mh_read_text(root->fd, "proc/meminfo", &text);
    if (text)
        r = mh_parse_key(text, "MemAvailable", &available_bytes);
    if (!text || r < 0)
        return r;
    uint64_t cache_bytes = mh_key_or_zero(text, "Active(file)") + mh_key_or_zero(text, "Inactive(file)");
    *room = (struct mh_room){
        .free_bytes = mh_excess(available_bytes, cache_bytes),
        .cache_bytes = MH_MIN(available_bytes, cache_bytes),
        .swapped_bytes = mh_excess(mh_key_or_zero(text, "SwapTotal"), mh_key_or_zero(text, "SwapFree")),
    };
    return 0;
}

uint64_t mh_room_host_unused(void)
{
    struct sysinfo figures;
    return sysinfo(&figures) < 0 ? 0 : (uint64_t)figures.freeram * figures.mem_unit;
}

static uint64_t cache_of(const char *memory_stat)
{
    return mh_key_or_zero(memory_stat, "active_file") + mh_key_or_zero(memory_stat, "inactive_file");
}

int mh_room_read_cgroup(int fd, uint64_t enough_bytes, struct mh_room *room)
{
    mh_trouble_take();
    uint64_t limit_bytes = mh_memcg_limit(fd);
    uint64_t usage_bytes = 0;
    if (limit_bytes != UINT64_MAX)
        mh_memcg_read_usage(fd, &usage_bytes);
    *room = (struct mh_room){ .free_bytes = mh_excess(limit_bytes, usage_bytes) };
    MH_AUTO(mh_freep) char *text = NULL;
    if (room->free_bytes < enough_bytes && mh_read_text(fd, "memory.stat", &text) == 0) {
        room->cache_bytes = cache_of(text);
        mh_read_u64(fd, "memory.swap.current", &room->swapped_bytes);
    }
    return mh_trouble_take();
}

int mh_room_read_uncached(int fd, uint64_t *bytes)
{
    MH_AUTO(mh_freep) char *text = NULL;
    uint64_t usage_bytes = 0;
    int r = mh_memcg_read_usage(fd, &usage_bytes);
    if (r == 0)
        r = mh_read_text(fd, "memory.stat", &text);
    if (text)
        *bytes = mh_excess(usage_bytes, cache_of(text));
    return r;
}

/* Of one cgroup's children. */
struct level {
    const struct mh_swap_search *search;
    unsigned *visits;
    unsigned depth;
    uint64_t most_bytes;
    uint64_t found_bytes;
    bool has_memory;
};

static int visit(int folder_fd, const struct dirent *entry, void *context)
{
    struct level *level = context;
    if (entry->d_type != DT_DIR)
        return 0;
    MH_AUTO(mh_close_fd) int fd = openat(folder_fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t usage_bytes = 0;
    level->has_memory |= mh_memcg_read_usage(fd, &usage_bytes) != -ENOENT;
    if (++*level->visits > MOST_VISITS || level->depth > DEEPEST || level->found_bytes >= level->most_bytes)
        return -ECANCELED;
    uint64_t protected_bytes = 0;
    if (usage_bytes < NOTABLE_BYTES || level->search->skips(entry->d_ino, level->search->context) ||
        mh_memcg_read_protection(fd, MH_MEMORY_MIN, &protected_bytes) < 0)
        return 0;

    uint64_t swap_bytes = mh_memcg_swap_room(fd);
    uint64_t most_bytes = MH_MIN(mh_excess(usage_bytes, protected_bytes), swap_bytes);
    struct level below = { level->search,
                           level->visits,
                           level->depth + 1,
                           MH_MIN(most_bytes, level->most_bytes - level->found_bytes),
                           0,
                           false };
    int r = below.most_bytes ? mh_read_folder(fd, ".", visit, &below) : -ECANCELED;
    MH_AUTO(mh_freep) char *text = NULL;
    if (!below.has_memory && (r == 0 || r == -ECANCELED) && below.most_bytes &&
        mh_read_text(fd, "memory.stat", &text) == 0)
        below.found_bytes = mh_excess(
            mh_key_or_zero(text, "active_anon") + mh_key_or_zero(text, "inactive_anon"), protected_bytes);
    level->found_bytes += MH_MIN(below.found_bytes, below.most_bytes);
    return 0;
}

uint64_t mh_room_find_swappable(const struct mh_root *root, int fd, const struct mh_swap_search *search)
{
    struct mh_host_memory memory = { 0 };
    uint64_t swappiness = 0;
    mh_trouble_take();
    mh_meminfo_read_host(root, &memory);
    mh_read_u64(root->fd, "proc/sys/vm/swappiness", &swappiness);
    uint64_t swap_bytes = swappiness ? mh_memcg_swap_room(fd) : 0;
    swap_bytes = MH_MIN(swap_bytes, memory.swap_free_bytes);
    unsigned visits = 0;
    struct level top = { search, &visits, 0, MH_MIN(swap_bytes, search->enough_bytes), 0, false };
    if (top.most_bytes)
        mh_read_folder(fd, ".", visit, &top);
    return mh_trouble_take() ? 0 : top.found_bytes;
}
