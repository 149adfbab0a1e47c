#include "memherd/kernel/room.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/meminfo.h"
#include "memherd/kernel/pagemap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#define MOST_VISITS 512
#define DEEPEST 16
#define NOTABLE_BYTES MH_MIB
/* A level is left once the rest of it cannot add this share to what was found. */
#define NOTABLE_SHARE 0.125

static uint64_t cache_in(const char *meminfo)
{
    return mh_key_or_zero(meminfo, "Active(file)") + mh_key_or_zero(meminfo, "Inactive(file)");
}

int mh_room_read_host(const struct mh_root *root, struct mh_room *room)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_read_text(root->fd, "proc/meminfo", &text);
    if (!text)
        return r;
    uint64_t available_bytes = mh_key_or_zero(text, "MemAvailable");
    uint64_t cache_bytes = cache_in(text);
    *room = (struct mh_room){
        .free_bytes = mh_excess(available_bytes, cache_bytes),
        .cache_bytes = MH_MIN(available_bytes, cache_bytes),
        .swapped_bytes = mh_excess(mh_key_or_zero(text, "SwapTotal"), mh_key_or_zero(text, "SwapFree")),
        .reserved_cache_bytes = mh_excess(cache_bytes, available_bytes),
    };
    return 0;
}

int mh_room_read_node(const struct mh_root *root, int node_id, struct mh_room *room)
{
    MH_AUTO(mh_freep) char *path = mh_format("sys/devices/system/node/node%d/meminfo", node_id);
    MH_AUTO(mh_freep) char *text = NULL;
    struct sysinfo host = { 0 };
    int r = mh_read_text(root->fd, path, &text);
    if (!text)
        return r;
    sysinfo(&host);
    /* An allocation fails at the lowest watermark, of which each node has its share. */
    uint64_t reserve_kib = 0;
    r = mh_read_u64(root->fd, "proc/sys/vm/min_free_kbytes", &reserve_kib);
    double share = mh_share(mh_key_or_zero(text, "MemTotal"), (uint64_t)host.totalram * host.mem_unit);
    *room = (struct mh_room){
        .free_bytes = mh_excess(mh_key_or_zero(text, "MemFree"), mh_scale(reserve_kib * MH_KIB, share)),
        .cache_bytes = cache_in(text),
        .swapped_bytes = (uint64_t)(host.totalswap - host.freeswap) * host.mem_unit,
    };
    return r;
}

uint64_t mh_room_host_unused(void)
{
    struct sysinfo figures;
    return sysinfo(&figures) < 0 ? 0 : (uint64_t)figures.freeram * figures.mem_unit;
}

/* Each line of memory.numa_stat has a figure for every node that has memory. */
static uint64_t figure(const char *text, const char *line_start, int node_id)
{
    const char *line = strstr(text, line_start);
    if (!line || node_id < 0)
        return line ? strtoull(line + strlen(line_start), NULL, 10) : 0;
    MH_AUTO(mh_freep) char *key = mh_format("N%d", node_id);
    return mh_key_or_zero(line, key);
}

int mh_room_read_evictable(int fd, int node_id, struct mh_evictable *memory)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_read_text(fd, node_id < 0 ? "memory.stat" : "memory.numa_stat", &text);
    if (text)
        *memory = (struct mh_evictable){
            .anon_bytes = figure(text, "\nactive_anon ", node_id) + figure(text, "\ninactive_anon ", node_id),
            .cache_bytes =
                figure(text, "\nactive_file ", node_id) + figure(text, "\ninactive_file ", node_id),
        };
    return r;
}

int mh_room_read_cgroup(int fd, uint64_t enough_bytes, struct mh_room *room)
{
    uint64_t limit_bytes = UINT64_MAX;
    uint64_t usage_bytes = 0;
    MH_TRY(mh_memcg_read_limit(fd, &limit_bytes));
    if (limit_bytes != UINT64_MAX)
        MH_TRY(mh_memcg_read_usage(fd, &usage_bytes));
    *room = (struct mh_room){ .free_bytes = mh_excess(limit_bytes, usage_bytes) };
    struct mh_evictable memory = { 0 };
    if (room->free_bytes >= enough_bytes || MH_TRY(mh_room_read_evictable(fd, -1, &memory)) < 0)
        return 0;
    room->cache_bytes = memory.cache_bytes;
    return mh_failure(mh_read_u64(fd, "memory.swap.current", &room->swapped_bytes));
}

/* nr_zspages would include zram that holds a file system. */
static uint64_t read_zram_pools(const struct mh_root *root)
{
    MH_AUTO(mh_freep) char *swaps = NULL;
    uint64_t bytes = 0;
    mh_read_text(root->fd, "proc/swaps", &swaps);
    for (const char *name = swaps; name && (name = strstr(name, "/zram")); name++) {
        MH_AUTO(mh_freep) char *path = mh_format("sys/block%.*s/mm_stat", (int)strcspn(name, " \t"), name);
        MH_AUTO(mh_freep) char *text = NULL;
        mh_read_text(root->fd, path, &text);
        /* The third figure is all the memory that it takes. */
        char *rest = text;
        uint64_t figure = 0;
        for (int i = 0; text && i < 3; i++)
            figure = strtoull(rest, &rest, 10);
        bytes += figure;
    }
    return bytes;
}

int mh_room_read_effort(const struct mh_root *root, struct mh_swap_effort *effort)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_read_text(root->fd, "proc/vmstat", &text);
    if (text)
        *effort = (struct mh_swap_effort){
            .tried_bytes = mh_key_or_zero(text, "pgscan_anon") * mh_page_bytes(),
            .freed_bytes = mh_key_or_zero(text, "pgsteal_anon") * mh_page_bytes(),
            .pool_bytes = read_zram_pools(root),
        };
    return r;
}

struct child {
    char *name;
    uint64_t pledged_bytes;
    uint64_t protected_bytes;
    uint64_t open_bytes; /* of its usage */
};

/* One cgroup's children. */
struct level {
    const struct mh_swap_search *search;
    unsigned *visits_left;
    unsigned spared_visits; /* for the levels below */
    unsigned depth;
    MH_ARRAY(struct child) children;
    uint64_t open_bytes; /* of those that are yet to be searched */
    bool has_memory;
};

static uint64_t usable_swap(const struct mh_swap_search *search, uint64_t bytes)
{
    return bytes && search->ignores_swap_limits ? UINT64_MAX : bytes;
}

static int list_child(int folder_fd, const struct dirent *entry, void *context)
{
    struct level *level = context;
    if (entry->d_type != DT_DIR)
        return 0;
    MH_AUTO(mh_close_fd) int fd = openat(folder_fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t usage_bytes = 0;
    level->has_memory |= MH_TRY(mh_memcg_read_usage(fd, &usage_bytes)) != -ENOENT;
    if (*level->visits_left <= level->spared_visits || level->depth > DEEPEST)
        return -ERANGE; /* ends this level, and is no failure */
    --*level->visits_left;
    struct child child = { .pledged_bytes =
                               level->search->pledged_bytes(entry->d_ino, level->search->context) };
    if (mh_excess(usage_bytes, child.pledged_bytes) < NOTABLE_BYTES ||
        MH_TRY(mh_memcg_read_protection(fd, MH_MEMORY_MIN, &child.protected_bytes)) < 0)
        return 0;
    child.name = mh_strdup(entry->d_name);
    child.protected_bytes = MH_MAX(child.protected_bytes, child.pledged_bytes);
    child.open_bytes = mh_excess(usage_bytes, child.protected_bytes);
    level->open_bytes += child.open_bytes;
    MH_PUSH(level->children, child);
    return 0;
}

static int compare_children(const void *a, const void *b)
{
    return MH_ORDER(((const struct child *)b)->open_bytes, ((const struct child *)a)->open_bytes);
}

/* NOLINTBEGIN(misc-no-recursion): DEEPEST bounds it. */
static int search_level(int fd, struct level *level, uint64_t most_bytes, uint64_t *found_bytes);

static int search_child(int folder_fd, const struct level *level, const struct child *child,
                        uint64_t most_bytes, uint64_t *found_bytes)
{
    MH_AUTO(mh_close_fd) int fd = openat(folder_fd, child->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* The cache of one that has a pledge is weighed as if its anonymous memory took the protection first. */
    struct mh_evictable memory = { 0 };
    if (child->pledged_bytes) {
        MH_TRY(mh_room_read_evictable(fd, level->search->node_id, &memory));
        most_bytes = MH_MIN(most_bytes, mh_excess(memory.anon_bytes, child->protected_bytes));
    }
    uint64_t swap_bytes = 0;
    if (most_bytes)
        MH_TRY(mh_memcg_read_swap_room(fd, &swap_bytes));
    most_bytes = MH_MIN(MH_MIN(most_bytes, child->open_bytes), usable_swap(level->search, swap_bytes));
    if (!most_bytes)
        return 0;
    struct level below = { .search = level->search,
                           .visits_left = level->visits_left,
                           .depth = level->depth + 1 };
    uint64_t bytes = 0;
    MH_TRY(search_level(fd, &below, most_bytes, &bytes));
    if (!below.has_memory &&
        (child->pledged_bytes || MH_TRY(mh_room_read_evictable(fd, level->search->node_id, &memory)) == 0))
        bytes = mh_excess(memory.anon_bytes, child->protected_bytes);
    *found_bytes += MH_MIN(bytes, most_bytes);
    return 0;
}

/* The largest first. */
static int search_level(int fd, struct level *level, uint64_t most_bytes, uint64_t *found_bytes)
{
    level->spared_visits = *level->visits_left / 2;
    int failure = mh_failure(mh_read_folder(fd, ".", list_child, level));
    MH_SORT(level->children, compare_children);
    MH_EACH(child, level->children) {
        if (!failure && *found_bytes < most_bytes &&
            level->open_bytes > mh_scale(*found_bytes, NOTABLE_SHARE))
            failure = search_child(fd, level, child, most_bytes - *found_bytes, found_bytes);
        level->open_bytes -= child->open_bytes;
        free(child->name);
    }
    MH_CLEAR(level->children);
    return failure;
}
/* NOLINTEND(misc-no-recursion) */

uint64_t mh_room_find_swappable(int fd, const struct mh_swap_search *search)
{
    unsigned visits_left = MOST_VISITS;
    struct level top = { .search = search, .visits_left = &visits_left };
    uint64_t bytes = 0;
    return search->enough_bytes && search_level(fd, &top, search->enough_bytes, &bytes) == 0 ? bytes : 0;
}

uint64_t mh_room_read_swap(const struct mh_root *root, int fd)
{
    struct mh_host_memory memory = { 0 };
    uint64_t swappiness = 0;
    uint64_t bytes = 0;
    /* A failure of any of these three leaves no swap. */
    mh_meminfo_read_host(root, &memory);
    mh_read_u64(root->fd, "proc/sys/vm/swappiness", &swappiness);
    if (swappiness)
        mh_memcg_read_swap_room(fd, &bytes);
    return MH_MIN(bytes, memory.swap_free_bytes);
}
