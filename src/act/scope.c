/* How much headroom a scope has, and how long that lasts. */
#include "memherd/act/shortage.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/meminfo.h"

#include <errno.h>
#include <stdlib.h>

/* From the end of the guard's sleep until its write has taken effect. */
#define REACTION_USEC (8 * MH_MSEC)
#define SHORTEST_SLEEP_USEC (2 * MH_MSEC)
/* The kernel's counters lag, and it fails to reclaim the last pages. */
#define SLACK_BYTES (16 * MH_MIB)
/* Memory that has to be swapped out before it can be filled lasts at least this many times as long. */
#define SWAP_WEIGHT 2
/* In multiples of the need: the headroom at which a closer look is taken, and at which that ends. */
#define SEARCH_NEEDS 2
#define ENOUGH_NEEDS 8
#define SEARCH_LASTS_USEC MH_SEC
/* Page cache of less than this share of the headroom is not worth a look at each holder. */
#define NOTABLE_CACHE_SHARE 0.125
/* Reclaim comes to a page a few times before it is free. So many tries for each are no success. */
#define VAIN_TRIES 16
/* Its first pass may only clear accessed bits. The kernel kills after sixteen. */
#define VAIN_PASSES 2
/* Nor is it one if the pool takes this share of what is freed: twice what common data does. */
#define VAIN_POOL_SHARE 0.6

static uint64_t growth_in(const struct mh_scope *scope, uint64_t usec)
{
    return mh_scale(scope->growth_bytes, mh_share(usec, MH_SEC));
}

static uint64_t kept_cache_bytes(const struct mh_scope *scope)
{
    return MH_MIN(scope->room.cache_bytes, mh_excess(scope->hard_bytes, scope->uncached_bytes));
}

/* A swap that fills up with unprotected memory ends in the same kill without protection, unless that keeps
 * page cache. Only then is its size a reason to give way. */
static bool is_bound_by_swap(const struct mh_scope *scope)
{
    uint64_t cache_bytes = MH_MIN(scope->room.cache_bytes + scope->room.reserved_cache_bytes,
                                  mh_excess(scope->hard_bytes, scope->uncached_bytes));
    return scope->swap_left_bytes < scope->swappable_bytes && cache_bytes >= SLACK_BYTES;
}

uint64_t mh_scope_headroom(const struct mh_scope *scope)
{
    uint64_t swap_bytes = is_bound_by_swap(scope) ? scope->swap_left_bytes : scope->swappable_bytes;
    uint64_t bytes = scope->room.cache_bytes - kept_cache_bytes(scope) + SWAP_WEIGHT * swap_bytes;
    return scope->room.free_bytes + MH_MIN(bytes, UINT64_MAX - scope->room.free_bytes);
}

uint64_t mh_scope_need(const struct mh_scope *scope)
{
    return SLACK_BYTES + growth_in(scope, REACTION_USEC + SHORTEST_SLEEP_USEC);
}

uint64_t mh_scope_sleep_usec(const struct mh_scope *scope)
{
    uint64_t bytes = mh_scope_headroom(scope);
    if (bytes < mh_scope_need(scope))
        return 0;
    return mh_scale(MH_SEC,
                    mh_share(bytes - SLACK_BYTES - growth_in(scope, REACTION_USEC), scope->growth_bytes));
}

/* Anonymous memory goes by being freed or swapped, and it is not known whose did. */
void mh_scope_follow(struct mh_scope *scope, const struct mh_room *room)
{
    uint64_t swapped_bytes = mh_excess(room->swapped_bytes, scope->room.swapped_bytes);
    uint64_t gone_bytes = swapped_bytes + mh_excess(room->free_bytes + room->cache_bytes,
                                                    scope->room.free_bytes + scope->room.cache_bytes);
    scope->swap_left_bytes = mh_excess(scope->swap_left_bytes, swapped_bytes);
    scope->uncached_bytes = mh_excess(scope->uncached_bytes, gone_bytes);
    scope->swappable_bytes = mh_excess(scope->swappable_bytes, gone_bytes);
    scope->room = *room;
}

void mh_swap_trust_follow(struct mh_swap_trust *trust, const struct mh_swap_effort *effort, uint64_t now_usec)
{
    trust->vain_bytes = mh_excess(effort->tried_bytes, trust->effort.tried_bytes);
    uint64_t freed_bytes = mh_excess(effort->freed_bytes, trust->effort.freed_bytes);
    uint64_t grown_bytes = mh_excess(effort->pool_bytes, trust->effort.pool_bytes);
    bool has_success =
        freed_bytes > trust->vain_bytes / VAIN_TRIES && grown_bytes < mh_scale(freed_bytes, VAIN_POOL_SHARE);
    if (has_success || !trust->read_at_usec || now_usec - trust->read_at_usec > 2 * SEARCH_LASTS_USEC)
        *trust = (struct mh_swap_trust){ .effort = *effort };
    trust->pool_bytes = effort->pool_bytes;
    trust->read_at_usec = now_usec;
}

uint64_t mh_swap_wasted_bytes(const struct mh_swap_trust *trust)
{
    uint64_t bytes = mh_excess(trust->pool_bytes, trust->effort.pool_bytes);
    return bytes < SLACK_BYTES ? 0 : bytes;
}

void mh_shortage_forget_waste(struct mh_shortage *shortage)
{
    MH_EACH(scope, shortage->scopes)
        if (!scope->id)
            scope->trust = (struct mh_swap_trust){ 0 };
}

/* Pages that hardly compress use up swap that protected ones would have put to use, so they get no passes. */
bool mh_swap_trust_is_lost(const struct mh_swap_trust *trust)
{
    return mh_swap_wasted_bytes(trust) ||
           (trust->open_bytes && trust->vain_bytes > VAIN_PASSES * trust->open_bytes);
}

static uint64_t pledged_bytes(uint64_t id, const void *context)
{
    const struct mh_scope *scope = context;
    const struct mh_holder *holder = MH_FIND(scope->holders, &id, mh_compare_u64);
    return holder && !holder->gives_way ? holder->most_bytes : 0;
}

/* Voids swappable_bytes once reclaim has been over all that it may swap, and has got nothing. */
static void check_swappable(struct mh_scope *scope, const struct mh_root *root, int fd)
{
    struct mh_swap_trust *trust = &scope->trust;
    struct mh_swap_effort effort = { 0 };
    if (!scope->swappable_bytes || mh_room_read_effort(root, &effort) < 0) {
        scope->swappable_bytes = 0;
        return;
    }
    /* No cgroup is charged for zram. */
    effort.pool_bytes = scope->id ? 0 : effort.pool_bytes;
    mh_swap_trust_follow(trust, &effort, mh_now_usec());
    if (!trust->open_bytes && trust->vain_bytes > MH_MAX(scope->swappable_bytes, SLACK_BYTES)) {
        struct mh_swap_search search = { scope->node_id, UINT64_MAX, pledged_bytes, scope,
                                         .ignores_swap_limits = true };
        trust->open_bytes = MH_MAX(mh_room_find_swappable(fd, &search), scope->swappable_bytes);
    }
    if (mh_swap_trust_is_lost(trust))
        scope->swappable_bytes = 0;
}

/* The part of a holder's protection that keeps none of the scope's page cache. */
static uint64_t uncached_bytes(const struct mh_scope *scope, const struct mh_cgroupfs *fs,
                               const struct mh_holder *holder)
{
    if (holder->gives_way)
        return holder->bytes;
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(fs, holder->path, holder->id);
    uint64_t usage_bytes = 0;
    struct mh_evictable memory = { 0 };
    if (mh_memcg_read_usage(fd, &usage_bytes) < 0 || mh_room_read_evictable(fd, -1, &memory) < 0)
        return 0;
    uint64_t kept_bytes = mh_excess(holder->bytes, mh_excess(usage_bytes, memory.cache_bytes));
    if (scope->node_id >= 0 && mh_room_read_evictable(fd, scope->node_id, &memory) == 0)
        kept_bytes = MH_MIN(kept_bytes, memory.cache_bytes);
    return holder->bytes - kept_bytes;
}

static void search_for_more(struct mh_scope *scope, const struct mh_root *root, const struct mh_cgroupfs *fs,
                            int fd)
{
    uint64_t enough_bytes = ENOUGH_NEEDS * mh_scope_need(scope);
    scope->uncached_bytes = scope->swappable_bytes = 0;
    struct mh_swap_search search = { scope->node_id, mh_excess(enough_bytes, mh_scope_headroom(scope)),
                                     pledged_bytes, scope, false };
    scope->swap_left_bytes = MH_MIN(mh_room_read_swap(root, fd), scope->swap_room_bytes);
    if (scope->swap_left_bytes)
        scope->swappable_bytes = mh_room_find_swappable(fd, &search);
    check_swappable(scope, root, fd);
    MH_EACH(holder, scope->holders) {
        uint64_t bytes = mh_scope_headroom(scope);
        if (bytes < enough_bytes &&
            (is_bound_by_swap(scope) || kept_cache_bytes(scope) > mh_scale(bytes, NOTABLE_CACHE_SHARE)))
            scope->uncached_bytes += uncached_bytes(scope, fs, holder);
    }
    scope->searched_at_usec = mh_now_usec();
}

static int read_room(const struct mh_scope *scope, const struct mh_root *root, int fd, uint64_t wanted_bytes,
                     struct mh_room *room)
{
    if (!scope->id)
        return scope->node_id < 0 ? mh_room_read_host(root, room)
                                  : mh_room_read_node(root, scope->node_id, room);
    if (fd >= 0)
        return mh_room_read_cgroup(fd, scope->growth_bytes + wanted_bytes, room);
    *room = (struct mh_room){ .free_bytes = UINT64_MAX };
    return fd == -ESRCH ? 0 : fd;
}

void mh_scope_measure(struct mh_scope *scope, const struct mh_root *root, const struct mh_cgroupfs *fs,
                      uint64_t wanted_bytes)
{
    MH_AUTO(mh_close_fd) int fd = scope->id ? mh_cgroup_open(fs, scope->path, scope->id) : -1;
    scope->unused_bytes = scope->id ? 0 : mh_room_host_unused();
    struct mh_room room = { 0 };
    int r = read_room(scope, root, fd, wanted_bytes, &room);
    mh_scope_follow(scope, r < 0 ? &(struct mh_room){ 0 } : &room);
    scope->least_free_bytes = scope->room.free_bytes;
    bool is_old = mh_now_usec() - scope->searched_at_usec > SEARCH_LASTS_USEC;
    if (is_old || r < 0)
        scope->uncached_bytes = scope->swappable_bytes = 0;
    check_swappable(scope, root, scope->id ? fd : fs->fd);
    if (r == 0 && mh_scope_headroom(scope) < (is_old ? SEARCH_NEEDS * mh_scope_need(scope) : wanted_bytes))
        search_for_more(scope, root, fs, scope->id ? fd : fs->fd);
}

/* Whatever the host has lost may have been this node's, and whatever it has gained another's. */
uint64_t mh_scope_estimate(struct mh_scope *scope, uint64_t unused_bytes)
{
    scope->least_free_bytes =
        mh_excess(scope->least_free_bytes, mh_excess(scope->unused_bytes, unused_bytes));
    scope->unused_bytes = unused_bytes;
    if (scope->least_free_bytes < MH_MAX(SEARCH_NEEDS * mh_scope_need(scope), mh_scope_headroom(scope) / 2))
        return 0;
    return mh_scope_sleep_usec(&(struct mh_scope){ .growth_bytes = scope->growth_bytes,
                                                   .room.free_bytes = scope->least_free_bytes });
}

void mh_scope_weigh(struct mh_scope *scope, const struct mh_root *root, const struct mh_cgroupfs *fs)
{
    struct mh_host_memory host = { 0 };
    mh_meminfo_read_host(root, &host);
    MH_EACH(holder, scope->holders) {
        MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(fs, holder->path, holder->id);
        struct mh_evictable memory = { 0 };
        uint64_t swap_bytes = 0;
        /* One that cannot be read is worth nothing. */
        if (mh_room_read_evictable(fd, scope->node_id, &memory) == 0)
            mh_memcg_read_swap_room(fd, &swap_bytes);
        swap_bytes = MH_MIN(MH_MIN(swap_bytes, host.swap_free_bytes), memory.anon_bytes);
        uint64_t cache_bytes = MH_MIN(memory.cache_bytes, holder->most_bytes);
        holder->worth_bytes =
            cache_bytes + SWAP_WEIGHT * MH_MIN(swap_bytes, holder->most_bytes - cache_bytes);
    }
}

struct bid {
    struct mh_holder *holder;
    double yield;
};

static int compare_bids(const void *a, const void *b)
{
    const struct bid *left = a;
    const struct bid *right = b;
    return left->yield != right->yield ? MH_ORDER(right->yield, left->yield)
                                       : MH_ORDER(left->holder->id, right->holder->id);
}

bool mh_scope_choose(struct mh_scope *scope, uint64_t bytes)
{
    MH_ARRAY(struct bid) bids = { 0 };
    MH_EACH(holder, scope->holders)
        MH_PUSH(bids,
                (struct bid){ holder, mh_share(MH_MIN(holder->worth_bytes, bytes), holder->most_bytes) });
    MH_SORT(bids, compare_bids);
    bool is_any_left = false;
    MH_EACH(bid, bids) {
        bid->holder->gives_way = bytes && bid->holder->worth_bytes;
        bytes = mh_excess(bytes, bid->holder->worth_bytes);
        is_any_left |= !bid->holder->gives_way;
    }
    MH_CLEAR(bids);
    return is_any_left;
}

bool mh_scope_is_exposed(const struct mh_scope *scope, const struct mh_root *root,
                         const struct mh_cgroupfs *fs)
{
    struct mh_host_memory host = { 0 };
    uint64_t bytes = 0;
    int failure = mh_failure(mh_meminfo_read_host(root, &host));
    for (size_t i = 0; i < scope->holders.count && bytes < SLACK_BYTES; i++) {
        if (scope->holders.items[i].gives_way)
            continue;
        MH_AUTO(mh_close_fd)
        int fd = mh_cgroup_open(fs, scope->holders.items[i].path, scope->holders.items[i].id);
        struct mh_evictable memory = { 0 };
        mh_keep_failure(&failure, mh_room_read_evictable(fd, scope->node_id, &memory));
        bytes += memory.cache_bytes + MH_MIN(memory.anon_bytes, host.swap_free_bytes);
    }
    return failure || bytes >= SLACK_BYTES;
}
