/* How much room each node lacks that memherd has added to. */
#include "shore.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/bound.h"
#include "memherd/kernel/meminfo.h"
#include "memherd/kernel/pagemap.h"
#include "memherd/kernel/room.h"
#include "memherd/kernel/zones.h"

#define MOST_MOVERS 8
/* Until a move has been timed. */
#define GUESSED_BYTES_A_SECOND (256.0 * MH_MIB)
/* While the host's free memory has not fallen by this share of a node's, a reading of that node lasts. */
#define CALM_SHARE 0.0625
/* The CPUs have long given freed pages back by then, so a node without additions needs no more watching. */
#define LISTS_LAST_USEC (60 * MH_SEC)
#define BINDINGS_LAST_USEC (10 * MH_SEC)
/* Where no task is bound, refaults have the search repeated this rarely. Where one is, the cache stays no
 * room for that long, since each new try costs it refaults. */
#define CLEARED_USEC (60 * MH_SEC)
#define SQUEEZE_USEC (MH_SEC * 6 * 3600)

struct mh_shore *mh_shore_of(struct mh_retreat *retreat, int node_id)
{
    MH_EACH(shore, retreat->shores)
        if (shore->node_id == node_id)
            return shore;
    uint64_t list_bytes = mh_zones_read_list_pages(retreat->root, node_id) * mh_page_bytes();
    MH_PUSH(retreat->shores,
            (struct mh_shore){ .node_id = node_id, .tide.left_bytes = UINT64_MAX, .list_bytes = list_bytes });
    return MH_LAST(retreat->shores);
}

void mh_shore_note_addition(struct mh_retreat *retreat, struct mh_shore *shore)
{
    int64_t added_bytes = mh_ledger_added_bytes(&retreat->ledger, shore->node_id);
    shore->tide.left_bytes = shore->calm_bytes = UINT64_MAX;
    shore->overshoot_bytes = MH_MIN(shore->list_bytes, (uint64_t)MH_MAX(added_bytes, 0));
    shore->overshoots_until_usec = mh_now_usec() + LISTS_LAST_USEC;
}

int mh_shores_mover_count(const struct mh_retreat *retreat)
{
    return MH_MIN(MH_MAX(retreat->cpu_count / 2, 1), MOST_MOVERS);
}

/* Threads that move pages get in each other's way. */
static double moved_bytes_a_second(const struct mh_retreat *retreat)
{
    double alone = retreat->timed_bytes > (double)MH_MIB
                       ? retreat->timed_bytes / (retreat->timed_usec + 1) * MH_SEC
                       : GUESSED_BYTES_A_SECOND;
    return alone * (mh_shores_mover_count(retreat) + 1) / 2;
}

/* Gives up as much as has refaulted on the full node, until that stops. */
static void follow_squeeze(const struct mh_retreat *retreat, struct mh_shore *shore,
                           const struct mh_node_memory *memory)
{
    struct mh_squeeze *squeeze = &shore->squeeze;
    uint64_t now_usec = mh_now_usec();
    squeeze->is_suspected = false;
    if (memory->free_bytes > 2 * mh_node_reserve(memory) || now_usec < squeeze->cleared_until_usec) {
        squeeze->counted_at_usec = 0;
        return;
    }
    uint64_t pages = mh_meminfo_refaulted_pages(retreat->root, shore->node_id);
    uint64_t bytes =
        squeeze->counted_at_usec ? mh_excess(pages, squeeze->refaulted_pages) * mh_page_bytes() : 0;
    if (bytes >= mh_node_reserve(memory) / 8) {
        squeeze->is_suspected = now_usec >= retreat->bound_until_usec;
        if (squeeze->is_suspected || retreat->bound_until_usec == UINT64_MAX)
            return;
        if (mh_idset_has(&retreat->bound_ids, shore->node_id)) {
            squeeze->owed_bytes += bytes;
            squeeze->until_usec = now_usec + SQUEEZE_USEC;
        } else {
            squeeze->cleared_until_usec = now_usec + CLEARED_USEC;
        }
    } else if (squeeze->counted_at_usec && now_usec < squeeze->counted_at_usec + BINDINGS_LAST_USEC) {
        return;
    }
    squeeze->counted_at_usec = now_usec;
    squeeze->refaulted_pages = pages;
}

uint64_t mh_shore_read_lack(struct mh_retreat *retreat, struct mh_shore *shore)
{
    struct mh_node_memory memory;
    int64_t added_bytes = mh_ledger_added_bytes(&retreat->ledger, shore->node_id);
    if (shore->is_given_up)
        return mh_excess((uint64_t)MH_MAX(added_bytes, 0), shore->leaving_bytes);
    if (added_bytes >= (int64_t)MH_MIB)
        shore->overshoots_until_usec = mh_now_usec() + LISTS_LAST_USEC;
    else if (mh_now_usec() >= shore->overshoots_until_usec)
        shore->overshoot_bytes = 0;
    if ((added_bytes < (int64_t)MH_MIB && shore->overshoot_bytes < MH_MIB) ||
        mh_meminfo_read_node(retreat->root, shore->node_id, &memory) < 0) {
        shore->tide = (struct mh_tide){ .left_bytes = UINT64_MAX };
        shore->squeeze = (struct mh_squeeze){ .until_usec = shore->squeeze.until_usec };
        return 0;
    }
    struct mh_tide_reading reading = {
        .at_usec = mh_now_usec(),
        .headroom_bytes = memory.free_bytes + memory.cache_bytes,
        .reserve_bytes = mh_node_reserve(&memory),
        .added_bytes = added_bytes,
        .arriving_bytes = shore->arriving_bytes,
        .leaving_bytes = shore->leaving_bytes,
        .overshoot_bytes = shore->overshoot_bytes,
        .departed_bytes = shore->departed_bytes,
        .is_held = retreat->is_in_peril && shore->leaving_bytes,
    };
    uint64_t lacking_bytes = mh_tide_read(&shore->tide, reading, moved_bytes_a_second(retreat));
    follow_squeeze(retreat, shore, &memory);
    shore->squeeze.owed_bytes = MH_MIN(shore->squeeze.owed_bytes, (uint64_t)MH_MAX(added_bytes, 0));
    lacking_bytes = MH_MAX(lacking_bytes, mh_excess(shore->squeeze.owed_bytes, shore->leaving_bytes));
    /* Page cache gives way without a change in what is free. */
    bool is_calm =
        !lacking_bytes && memory.free_bytes > MH_MAX(memory.cache_bytes, 4 * reading.reserve_bytes);
    shore->read_at_usec = reading.at_usec;
    shore->calm_bytes =
        is_calm ? mh_excess(mh_room_host_unused(), mh_scale(memory.free_bytes, CALM_SHARE)) : UINT64_MAX;
    return lacking_bytes;
}

bool mh_shores_are_in_peril(const struct mh_retreat *retreat)
{
    MH_EACH(shore, retreat->shores)
        if (shore->tide.is_winning &&
            (mh_idset_has(&retreat->bound_ids, shore->node_id) || mh_now_usec() >= retreat->bound_until_usec))
            return true;
    return false;
}

bool mh_shores_need_bound(const struct mh_retreat *retreat)
{
    bool is_needed = mh_shores_are_in_peril(retreat);
    /* A retreat can turn into peril, and the answer should be there by then. */
    MH_EACH(shore, retreat->shores)
        is_needed |= shore->squeeze.is_suspected ||
                     (shore->leaving_bytes && shore->tide.bytes_a_second > moved_bytes_a_second(retreat) / 2);
    return is_needed && mh_now_usec() >= retreat->bound_until_usec;
}

void mh_shores_find_bound(struct mh_retreat *retreat, bool is_thorough)
{
    /* The search takes a while, and others need not begin one meanwhile. */
    mh_idset_fill(&retreat->bound_ids);
    retreat->bound_until_usec = UINT64_MAX;
    pthread_mutex_unlock(&retreat->lock);
    struct mh_idset bound_ids;
    mh_bound_find_nodes(retreat->root, is_thorough, &bound_ids);
    pthread_mutex_lock(&retreat->lock);
    retreat->bound_ids = bound_ids;
    retreat->bound_until_usec = mh_now_usec() + BINDINGS_LAST_USEC;
}
