/* Moving pages. One thread cannot copy as fast as many groups' rates allow, so several work side by side. */
#include "memherd/act/actor.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/buddy.h"
#include "memherd/kernel/file_map.h"
#include "memherd/kernel/hugepages.h"
#include "memherd/kernel/pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Each call drains every CPU's page lists, so fewer is slower; more holds the job up for longer. */
#define FOLIOS_A_CALL 4096
/* With so many free blocks for each page of a call, the shipments beside it cannot use them up. */
#define PLENTY_TIMES 16
#define SCARCITY_PAUSE_USEC (60 * MH_SEC)

struct mh_shipment {
    struct mh_actor *actor;
    const struct mh_model *model;
    struct mh_action *action;
    struct mh_parcel parcel;
    uint64_t *node_bytes;
    pthread_t thread;
    bool has_thread;

    /* The thread's results. */
    atomic_bool has_arrived;
    uint64_t moved_bytes;
    uint64_t split_bytes;
    bool lacks_blocks;
    int error;
};

static void move_batch(struct mh_shipment *shipment, const struct mh_parcel_item *items, size_t count)
{
    const struct mh_model *model = shipment->model;
    struct mh_retreat *retreat = shipment->actor->retreat;
    const struct mh_process *process = items->process;
    if (mh_actor_check_process(shipment->actor, model, process) < 0)
        return;
    MH_AUTO(mh_freep) void **addresses = MH_NEW(void *, count);
    MH_AUTO(mh_freep) int *statuses = MH_NEW(int, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = mh_address(items[i].page * model->page_bytes);

    int node_id = model->topology.nodes[items->node].id;
    mh_retreat_expect(retreat, model, items, count);
    uint64_t started_usec = mh_now_usec();
    int r = mh_pages_move(process->live_tid, count, addresses, node_id, items->is_shared, statuses);
    mh_retreat_book(retreat, model, items, statuses, count, mh_now_usec() - started_usec);
    /* The process has gone, has run another program, or has been given a narrower cpuset. */
    if (r < 0 && r != -ESRCH && r != -EINVAL && r != -EACCES && r != -EINTR)
        shipment->error = r;
    for (size_t i = 0; i < count; i++)
        shipment->moved_bytes += statuses[i] == node_id ? items[i].pages * model->page_bytes : 0;
}

static bool is_huge(const struct mh_model *model, const struct mh_parcel_item *item)
{
    return item->pages * model->page_bytes == model->huge_page_bytes;
}

static int64_t count_free_blocks(const struct mh_shipment *shipment, int node)
{
    const struct mh_model *model = shipment->model;
    uint64_t huge_pages = model->huge_page_bytes / model->page_bytes;
    return MH_TRY(mh_buddy_free_pages(shipment->actor->root, model->topology.nodes[node].id, huge_pages)) /
           (int64_t)huge_pages;
}

/* The kernel splits a huge page that it can find or make no block for, and calls that a success. So those
 * that no free block awaits go one by one, and a split ends the shipment. Returns how many items have
 * been sent, or a failure. */
static int64_t move_whole(struct mh_shipment *shipment, const struct mh_parcel_item *items, size_t count,
                          int64_t free_blocks)
{
    const struct mh_model *model = shipment->model;
    const struct mh_root *root = shipment->actor->root;
    /* Others allocate meanwhile, and the kernel keeps some back. */
    int64_t left = MH_MAX(MH_TRY(free_blocks) / 2, 1);
    size_t end = 0;
    while (end < count && (left || !is_huge(model, &items[end])))
        left -= is_huge(model, &items[end++]);
    int64_t before = MH_TRY(mh_hugepages_split_count(root));
    move_batch(shipment, items, end);
    int64_t splits = MH_TRY(mh_hugepages_split_count(root)) - before;
    shipment->split_bytes += (uint64_t)MH_MAX(splits, 0) * model->huge_page_bytes;
    shipment->lacks_blocks = splits > 0;
    return (int64_t)end;
}

/* The last few free blocks may be the kernel's reserve, so a page of memherd's own takes the risk first. */
static int64_t move_into_scarcity(struct mh_shipment *shipment, const struct mh_parcel_item *items,
                                  size_t count)
{
    const struct mh_model *model = shipment->model;
    int64_t free_blocks = MH_TRY(count_free_blocks(shipment, items->node));
    if (free_blocks >= PLENTY_TIMES)
        return move_whole(shipment, items, count, free_blocks);
    shipment->lacks_blocks = !mh_hugepages_would_fit(
        shipment->actor->root, model->topology.nodes[items->node].id, model->huge_page_bytes);
    return shipment->lacks_blocks ? 0 : move_whole(shipment, items, count, 1);
}

/* Where blocks are scarce, the shipments take turns, or each would count on the same ones. Once they have run
 * out, none goes for a while. */
static int64_t move_huge(struct mh_shipment *shipment, const struct mh_parcel_item *items, size_t count)
{
    struct mh_actor *actor = shipment->actor;
    int64_t free_blocks = MH_TRY(count_free_blocks(shipment, items->node));
    if (free_blocks >= (int64_t)(PLENTY_TIMES * count))
        return move_whole(shipment, items, count, free_blocks);
    pthread_mutex_lock(&actor->blocks_lock);
    uint64_t *after_usec = &actor->whole_after_usec[items->node];
    int64_t sent = mh_now_usec() < *after_usec ? -ENOMEM : move_into_scarcity(shipment, items, count);
    if (shipment->lacks_blocks)
        *after_usec = mh_now_usec() + SCARCITY_PAUSE_USEC;
    pthread_mutex_unlock(&actor->blocks_lock);
    return sent;
}

/* A node that runs out can drop cache, so the retreat need not know of it. */
static void move_cache(struct mh_shipment *shipment, const struct mh_parcel_item *items, size_t count)
{
    const struct mh_model *model = shipment->model;
    MH_AUTO(mh_freep) uint64_t *pages = MH_NEW(uint64_t, count);
    MH_AUTO(mh_freep) int *statuses = MH_NEW(int, count);
    for (size_t i = 0; i < count; i++) {
        pages[i] = items[i].page;
        statuses[i] = -EAGAIN;
    }
    int node_id = model->topology.nodes[items->node].id;
    MH_AUTO(mh_file_map_close) struct mh_file_map map = { 0 };
    int r = mh_file_map_open(shipment->actor->root, &shipment->parcel.file, &map);
    shipment->error = mh_failure(r < 0 ? r : mh_file_map_move(&map, pages, count, node_id, statuses));
    for (size_t i = 0; i < count; i++)
        shipment->moved_bytes += statuses[i] == node_id ? items[i].pages * model->page_bytes : 0;
}

/* Returns how many items have been sent, or a failure. */
static int64_t send_items(struct mh_shipment *shipment, const struct mh_parcel_item *items, size_t count)
{
    if (!items->process) {
        move_cache(shipment, items, count);
        return (int64_t)count;
    }
    for (size_t i = 0; i < count; i++)
        if (is_huge(shipment->model, &items[i]))
            return move_huge(shipment, items, count);
    move_batch(shipment, items, count);
    return (int64_t)count;
}

static void *carry(void *context)
{
    struct mh_shipment *shipment = context;
    const struct mh_parcel *parcel = &shipment->parcel;
    for (size_t first = 0; first < parcel->items.count && !shipment->error && !shipment->lacks_blocks;) {
        size_t count = mh_parcel_batch(parcel, first);
        int64_t sent = send_items(shipment, &parcel->items.items[first], MH_MIN(count, FOLIOS_A_CALL));
        if (sent < 0)
            shipment->error = (int)sent;
        else
            first += (size_t)sent;
    }
    shipment->has_arrived = true;
    return NULL;
}

struct mh_shipment *mh_actor_ship(struct mh_actor *actor, const struct mh_model *model,
                                  struct mh_action *action, struct mh_parcel *parcel)
{
    struct mh_shipment *shipment = MH_NEW(struct mh_shipment, 1);
    *shipment = (struct mh_shipment){ .actor = actor, .model = model, .action = action, .parcel = *parcel };
    *parcel = (struct mh_parcel){ 0 };
    mh_parcel_sort(&shipment->parcel);
    shipment->node_bytes = MH_NEW(uint64_t, (size_t)model->topology.count);
    MH_EACH(item, shipment->parcel.items)
        shipment->node_bytes[item->node] += item->pages * model->page_bytes;
    shipment->has_thread = pthread_create(&shipment->thread, NULL, carry, shipment) == 0;
    if (!shipment->has_thread)
        carry(shipment);
    return shipment;
}

void mh_shipment_reserve(const struct mh_shipment *shipment, uint64_t *room_bytes)
{
    if (shipment && !shipment->has_arrived)
        for (int node = 0; node < shipment->model->topology.count; node++)
            room_bytes[node] = mh_excess(room_bytes[node], shipment->node_bytes[node]);
}

void mh_shipment_land(struct mh_shipment *shipment)
{
    if (!shipment)
        return;
    if (shipment->has_thread)
        pthread_join(shipment->thread, NULL);
    struct mh_action *action = shipment->action;
    action->asked_bytes += shipment->parcel.bytes;
    action->done_bytes += shipment->moved_bytes;
    action->group->moved_bytes += shipment->moved_bytes;
    action->split_bytes += shipment->split_bytes;
    action->lacks_blocks |= shipment->lacks_blocks;
    if (shipment->error == -ENOMEM || shipment->lacks_blocks)
        action->lacks_room = action->is_complete = true;
    else if (shipment->error)
        action->error = shipment->error;
    MH_CLEAR(shipment->parcel.items);
    free(shipment->node_bytes);
    free(shipment);
}
