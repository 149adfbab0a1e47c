/* Moving pages. One thread cannot copy as fast as many groups' rates allow, so several work side by side. */
#include "memherd/act/actor.h"
#include "memherd/kernel/pages.h"
#include "memherd/kernel/task.h"

#include <errno.h>
#include <pthread.h>

/* Each call drains every CPU's page lists, so fewer is slower; more holds the job up for longer. */
#define FOLIOS_A_CALL 4096

struct carrier {
    const struct mh_root *root;
    const struct mh_model *model;
    struct mh_shipment *shipment;
    pthread_t thread;
    bool has_thread;
};

static void move_batch(const struct carrier *carrier, const struct mh_parcel_item *items, size_t count)
{
    const struct mh_model *model = carrier->model;
    const struct mh_process *process = items->process;
    if (!mh_task_is_same(carrier->root, process->pid, process->start_ticks))
        return;
    MH_AUTO(mh_freep) void **addresses = MH_NEW(void *, count);
    MH_AUTO(mh_freep) int *statuses = MH_NEW(int, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = mh_address(items[i].page * model->page_bytes);

    int node_id = model->topology.nodes[items->node].id;
    int r = mh_pages_move(process->live_tid, count, addresses, node_id, items->is_shared, statuses);
    /* The process has gone, has run another program, or has been given a narrower cpuset. */
    if (r < 0 && r != -ESRCH && r != -EINVAL && r != -EACCES && r != -EINTR)
        carrier->shipment->error = r;
    for (size_t i = 0; i < count; i++)
        carrier->shipment->moved_bytes += statuses[i] == node_id ? items[i].pages * model->page_bytes : 0;
}

static void *carry(void *context)
{
    const struct carrier *carrier = context;
    struct mh_parcel *parcel = &carrier->shipment->parcel;
    mh_parcel_sort(parcel);
    for (size_t first = 0, count; first < parcel->items.count && !carrier->shipment->error; first += count) {
        count = mh_parcel_batch(parcel, first);
        count = MH_MIN(count, FOLIOS_A_CALL);
        move_batch(carrier, &parcel->items.items[first], count);
    }
    return NULL;
}

void mh_actor_move(const struct mh_actor *actor, const struct mh_model *model, struct mh_shipment *shipments,
                   size_t count)
{
    MH_AUTO(mh_freep) struct carrier *carriers = MH_NEW(struct carrier, count);
    for (size_t i = 0; i < count; i++) {
        carriers[i] = (struct carrier){ .root = actor->root, .model = model, .shipment = &shipments[i] };
        carriers[i].has_thread =
            i + 1 < count && pthread_create(&carriers[i].thread, NULL, carry, &carriers[i]) == 0;
        if (!carriers[i].has_thread)
            carry(&carriers[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (carriers[i].has_thread)
            pthread_join(carriers[i].thread, NULL);
        struct mh_action *action = shipments[i].action;
        action->asked_bytes += shipments[i].parcel.bytes;
        action->done_bytes += shipments[i].moved_bytes;
        if (shipments[i].error == -ENOMEM)
            action->lacks_room = action->is_complete = true;
        else if (shipments[i].error)
            action->error = shipments[i].error;
    }
}
