/* Moves and reclaim go in small steps: a close look at some pages, then an action on those that qualify. */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/policy/policy.h"
#include "memherd/sample/look.h"

#define MOVE_STEP_BYTES (16 * MH_MIB)
#define RECLAIM_STEP_BYTES (8 * MH_MIB)
/* How far ahead of its rate a group may get. */
#define BURST_SECONDS 0.25

struct stream {
    struct mh_action *action;
    struct mh_look look;
    bool is_over;
};

static void charge_look(struct mh_herd *herd, uint64_t started_usec)
{
    herd->look_allowance.level -= (double)(mh_cpu_usec() - started_usec);
}

static void step_move(struct mh_herd *herd, struct stream *stream, uint64_t bytes, struct mh_parcel *parcel)
{
    struct mh_model *model = &herd->sampler.model;
    struct mh_action *action = stream->action;
    uint64_t started_usec = mh_cpu_usec();
    MH_AUTO(mh_freep) uint64_t *room_bytes = MH_NEW(uint64_t, (size_t)model->topology.count);
    bool has_room = false;
    MH_EACH_ID(node, &action->set->placement.targets) {
        mh_sample_node_memory(&herd->sampler, node);
        /* Two full nodes can only trade pages by dipping into their reserves, a little at a time. */
        struct mh_node_memory memory = model->nodes[node].memory;
        memory.free_bytes += action->is_exchange ? mh_node_reserve(&memory) / 2 : 0;
        room_bytes[node] = mh_node_room(&memory);
        has_room |= room_bytes[node] >= MH_MIB;
    }
    if (has_room)
        mh_look_for_misplaced(&herd->sampler, action, &stream->look, bytes, room_bytes, parcel);
    else
        action->lacks_room = action->is_complete = true;
    charge_look(herd, started_usec);
    mh_actor_move(&herd->actor, model, action, parcel);
}

static bool must_brake(const struct mh_herd *herd, const struct mh_action *action)
{
    struct mh_distress distress = mh_sample_distress(&herd->sampler, action->group);
    return (action->kind == MH_ACTION_EVICT && distress.was_aged) ||
           mh_policy_must_brake(&herd->sampler.model, action->group, distress.refault_bytes,
                                distress.stall_usec);
}

static void step_evict(struct mh_herd *herd, struct stream *stream, uint64_t bytes, struct mh_parcel *parcel)
{
    uint64_t started_usec = mh_cpu_usec();
    mh_look_for_cold(&herd->sampler, stream->action, &stream->look, bytes, parcel);
    stream->is_over = parcel->bytes && must_brake(herd, stream->action);
    charge_look(herd, started_usec);
    if (parcel->bytes && !stream->is_over)
        mh_actor_evict(&herd->actor, &herd->sampler.model, stream->action, parcel);
    parcel->items.count = parcel->bytes = 0;
}

static void step_trim(struct mh_herd *herd, struct stream *stream, uint64_t bytes)
{
    struct mh_action *action = stream->action;
    uint64_t left_bytes = mh_excess(action->bytes, MH_MAX(action->asked_bytes, action->done_bytes));
    stream->is_over = !left_bytes || must_brake(herd, action);
    if (!stream->is_over)
        mh_actor_trim(&herd->actor, &herd->sampler.model, action, MH_MIN(bytes, left_bytes));
}

/* Returns when the stream can go on. */
static uint64_t step(struct mh_herd *herd, struct stream *stream, struct mh_parcel *parcel)
{
    struct mh_action *action = stream->action;
    struct mh_group *group = action->group;
    bool moves = action->kind == MH_ACTION_MOVE;
    struct mh_bucket *allowance = moves ? &group->migrate_allowance : &group->reclaim_allowance;
    double rate = (double)(moves ? group->settings.migrate_rate_bytes : group->settings.reclaim_rate_bytes);
    uint64_t now_usec = mh_now_usec();
    mh_bucket_fill(allowance, now_usec, rate, rate * BURST_SECONDS);
    uint64_t bytes =
        MH_MIN(moves ? MOVE_STEP_BYTES : RECLAIM_STEP_BYTES, mh_scale(1, rate * BURST_SECONDS) + 1);
    if (allowance->level < 0)
        return now_usec + mh_scale(MH_SEC, -allowance->level / rate) + MH_MSEC;

    uint64_t before_bytes = action->done_bytes;
    if (moves)
        step_move(herd, stream, bytes, parcel);
    else if (action->kind == MH_ACTION_EVICT)
        step_evict(herd, stream, bytes, parcel);
    else
        step_trim(herd, stream, bytes);
    uint64_t done_bytes = action->done_bytes - before_bytes;
    allowance->level -= (double)done_bytes;
    /* The swap cache was counted when it was paged out. */
    if (moves || action->memory_kind != MH_SWAP_BACKED_MEMORY)
        *(moves ? &group->moved_bytes : &group->reclaimed_bytes) += done_bytes;
    if (done_bytes)
        group->changed_at_usec = herd->sampler.model.now_usec;
    stream->is_over |= action->is_complete || action->error;
    return stream->is_over ? UINT64_MAX : now_usec;
}

void mh_herd_stream(struct mh_herd *herd, struct mh_plan *plan, uint64_t deadline_usec)
{
    MH_ARRAY(struct stream) streams = { 0 };
    MH_EACH(action, plan->actions)
        if (!action->dry_run && (action->kind == MH_ACTION_MOVE || action->kind == MH_ACTION_EVICT ||
                                 action->kind == MH_ACTION_TRIM))
            MH_PUSH(streams, (struct stream){ .action = action });

    /* When time or the budget runs out, the next cycle goes on with those whose turn it was. */
    struct mh_parcel parcel = { 0 };
    bool goes_on = streams.count > 0;
    while (goes_on) {
        uint64_t next_usec = UINT64_MAX;
        size_t first = herd->stream_turn;
        for (size_t turn = 0; turn < streams.count && goes_on; turn++) {
            struct stream *stream = &streams.items[(first + turn) % streams.count];
            uint64_t ready_usec = stream->is_over ? UINT64_MAX : step(herd, stream, &parcel);
            next_usec = MH_MIN(next_usec, ready_usec);
            herd->stream_turn++;
            goes_on = !herd->must_stop && !herd->must_reload && mh_now_usec() < deadline_usec &&
                      herd->look_allowance.level > 0;
        }
        goes_on = goes_on && next_usec < deadline_usec;
        if (goes_on)
            mh_herd_sleep(herd, next_usec);
    }
    MH_CLEAR(parcel.items);
    MH_CLEAR(streams);
}
