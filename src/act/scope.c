#include "memherd/act/shortage.h"

/* From the end of the guard's sleep until its write has taken effect. */
#define REACTION_USEC (20 * MH_MSEC)
#define SHORTEST_SLEEP_USEC (10 * MH_MSEC)
/* The kernel's counters lag, and it fails to reclaim the last pages. */
#define SLACK_BYTES (16 * MH_MIB)

static uint64_t growth_in(const struct mh_scope *scope, uint64_t usec)
{
    return mh_scale(scope->growth_bytes, mh_share(usec, MH_SEC));
}

uint64_t mh_scope_headroom(const struct mh_scope *scope)
{
    uint64_t kept_bytes = mh_excess(scope->hard_bytes, scope->uncached_bytes);
    uint64_t bytes = mh_excess(scope->room.cache_bytes, kept_bytes) + scope->swappable_bytes;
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
    uint64_t gone_bytes =
        mh_excess(room->free_bytes + room->cache_bytes, scope->room.free_bytes + scope->room.cache_bytes) +
        mh_excess(room->swapped_bytes, scope->room.swapped_bytes);
    scope->uncached_bytes = mh_excess(scope->uncached_bytes, gone_bytes);
    scope->swappable_bytes = mh_excess(scope->swappable_bytes, gone_bytes);
    scope->room = *room;
}
