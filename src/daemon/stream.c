/* Moves and reclaim go in small steps: a close look at some pages, then an action on those that qualify. */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/policy/policy.h"
#include "memherd/sample/look.h"

#define MOVE_STEP_BYTES (8 * MH_MIB)
#define RECLAIM_STEP_BYTES (8 * MH_MIB)
/* How far ahead of its rate a group may get. */
#define BURST_SECONDS 0.25
#define MOST_SHIPMENTS 8

struct stream {
    struct mh_action *action;
    struct mh_look look;
    bool is_over;
};

/* Moves that are gathered to go at the same time. */
struct convoy {
    struct mh_shipment shipments[MOST_SHIPMENTS];
    size_t count;
    uint64_t *room_bytes; /* by node, with half of its reserve; NULL until a move needs it */
};

static void charge_look(struct mh_herd *herd, uint64_t started_usec)
{
    herd->look_allowance.level -= (double)(mh_cpu_usec() - started_usec);
}

static void dispatch(struct mh_herd *herd, struct convoy *convoy)
{
    mh_actor_move(&herd->actor, &herd->sampler.model, convoy->shipments, convoy->count);
    for (struct mh_shipment *shipment = convoy->shipments; shipment < convoy->shipments + convoy->count;
         shipment++) {
        shipment->action->group->moved_bytes += shipment->moved_bytes;
        MH_CLEAR(shipment->parcel.items);
    }
    convoy->count = 0;
    mh_freep(&convoy->room_bytes);
}

static uint64_t spare_reserve(const struct mh_model *model, int node)
{
    return mh_node_reserve(&model->nodes[node].memory) / 2;
}

static void read_room(struct mh_herd *herd, struct convoy *convoy)
{
    const struct mh_model *model = &herd->sampler.model;
    convoy->room_bytes = MH_NEW(uint64_t, (size_t)model->topology.count);
    for (int node = 0; node < model->topology.count; node++) {
        mh_sample_node_memory(&herd->sampler, node);
        struct mh_node_memory memory = model->nodes[node].memory;
        memory.free_bytes += spare_reserve(model, node);
        convoy->room_bytes[node] = mh_node_room(&memory);
    }
}

/* Returns the bytes that it has put in the convoy. */
static uint64_t step_move(struct mh_herd *herd, struct stream *stream, uint64_t bytes, struct convoy *convoy)
{
    const struct mh_model *model = &herd->sampler.model;
    struct mh_action *action = stream->action;
    uint64_t started_usec = mh_cpu_usec();
    if (!convoy->room_bytes)
        read_room(herd, convoy);

    /* Two full nodes can only trade pages by dipping into their reserves, a little at a time. */
    MH_AUTO(mh_freep) uint64_t *room_bytes = MH_NEW(uint64_t, (size_t)model->topology.count);
    bool has_room = false;
    MH_EACH_ID(node, &action->set->placement.targets) {
        room_bytes[node] =
            mh_excess(convoy->room_bytes[node], action->is_exchange ? 0 : spare_reserve(model, node));
        has_room |= room_bytes[node] >= MH_MIB;
    }
    struct mh_shipment shipment = { .action = action };
    if (has_room)
        mh_look_for_misplaced(&herd->sampler, action, &stream->look, bytes, room_bytes, &shipment.parcel);
    else if (!convoy->count)
        action->lacks_room = action->is_complete = true;
    MH_EACH(item, shipment.parcel.items)
        convoy->room_bytes[item->node] -= item->pages * model->page_bytes;
    charge_look(herd, started_usec);

    if (shipment.parcel.bytes)
        convoy->shipments[convoy->count++] = shipment;
    if (!has_room || convoy->count >= MH_MIN(MOST_SHIPMENTS, (size_t)mh_idset_count(&model->topology.cpus)))
        dispatch(herd, convoy);
    return shipment.parcel.bytes;
}

static bool must_brake(const struct mh_herd *herd, const struct mh_action *action)
{
    struct mh_distress distress = mh_sample_distress(&herd->sampler, action->group);
    return (action->kind == MH_ACTION_EVICT && distress.was_aged) ||
           mh_policy_must_brake(&herd->sampler.model, action->group, distress.refault_bytes,
                                distress.stall_usec);
}

static void step_evict(struct mh_herd *herd, struct stream *stream, uint64_t bytes)
{
    struct mh_parcel parcel = { 0 };
    uint64_t started_usec = mh_cpu_usec();
    mh_look_for_cold(&herd->sampler, stream->action, &stream->look, bytes, &parcel);
    stream->is_over = parcel.bytes && must_brake(herd, stream->action);
    charge_look(herd, started_usec);
    if (parcel.bytes && !stream->is_over)
        mh_actor_evict(&herd->actor, &herd->sampler.model, stream->action, &parcel);
    MH_CLEAR(parcel.items);
}

static void step_trim(struct mh_herd *herd, struct stream *stream, uint64_t bytes)
{
    struct mh_action *action = stream->action;
    uint64_t left_bytes = mh_excess(action->bytes, MH_MAX(action->asked_bytes, action->done_bytes));
    stream->is_over = !left_bytes || must_brake(herd, action);
    if (!stream->is_over)
        mh_actor_trim(&herd->actor, &herd->sampler.model, action, MH_MIN(bytes, left_bytes));
}

/* Returns the bytes that it has reclaimed. */
static uint64_t step_reclaim(struct mh_herd *herd, struct stream *stream, uint64_t bytes)
{
    struct mh_action *action = stream->action;
    uint64_t before_bytes = action->done_bytes;
    (action->kind == MH_ACTION_EVICT ? step_evict : step_trim)(herd, stream, bytes);
    uint64_t done_bytes = action->done_bytes - before_bytes;
    /* The swap cache was counted when it was paged out. */
    if (action->memory_kind != MH_SWAP_BACKED_MEMORY)
        action->group->reclaimed_bytes += done_bytes;
    if (done_bytes)
        action->group->changed_at_usec = herd->sampler.model.now_usec;
    return done_bytes;
}

/* Returns when the stream can go on. */
static uint64_t step(struct mh_herd *herd, struct stream *stream, struct convoy *convoy)
{
    const struct mh_action *action = stream->action;
    if (stream->is_over || action->is_complete || action->error)
        return UINT64_MAX;

    struct mh_group *group = action->group;
    bool moves = action->kind == MH_ACTION_MOVE;
    struct mh_bucket *allowance = moves ? &group->migrate_allowance : &group->reclaim_allowance;
    double rate = (double)(moves ? group->settings.migrate_rate_bytes : group->settings.reclaim_rate_bytes);
    uint64_t now_usec = mh_now_usec();
    mh_bucket_fill(allowance, now_usec, rate, rate * BURST_SECONDS);
    if (allowance->level < 0)
        return now_usec + mh_scale(MH_SEC, -allowance->level / rate) + MH_MSEC;

    uint64_t bytes =
        MH_MIN(moves ? MOVE_STEP_BYTES : RECLAIM_STEP_BYTES, mh_scale(1, rate * BURST_SECONDS) + 1);
    allowance->level -=
        (double)(moves ? step_move(herd, stream, bytes, convoy) : step_reclaim(herd, stream, bytes));
    return now_usec;
}

void mh_herd_stream(struct mh_herd *herd, struct mh_plan *plan, uint64_t deadline_usec)
{
    MH_ARRAY(struct stream) streams = { 0 };
    MH_EACH(action, plan->actions)
        if (!action->dry_run && (action->kind == MH_ACTION_MOVE || action->kind == MH_ACTION_EVICT ||
                                 action->kind == MH_ACTION_TRIM))
            MH_PUSH(streams, (struct stream){ .action = action });

    /* When time or the budget runs out, the next cycle goes on with those whose turn it was. */
    struct convoy convoy = { 0 };
    bool goes_on = streams.count > 0;
    while (goes_on) {
        uint64_t next_usec = UINT64_MAX;
        for (size_t turn = 0; turn < streams.count && goes_on; turn++) {
            uint64_t ready_usec = step(herd, &streams.items[herd->stream_turn++ % streams.count], &convoy);
            next_usec = MH_MIN(next_usec, ready_usec);
            goes_on = !herd->must_stop && !herd->must_reload && mh_now_usec() < deadline_usec &&
                      herd->look_allowance.level > 0;
        }
        goes_on = goes_on && next_usec < deadline_usec;
        if (!goes_on || next_usec > mh_now_usec())
            dispatch(herd, &convoy);
        if (goes_on)
            mh_herd_sleep(herd, next_usec);
    }
    MH_CLEAR(streams);
}
