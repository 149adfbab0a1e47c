/* Takes memory.min back before the kernel would have to kill. memory.low is set beside it, and as a rule
 * stays. The guard sleeps for as long as the headroom would last if all CPUs did nothing but allocate. It has
 * no time to choose, and voids all protection in the scope. */
#include "judge.h"
#include "latch.h"
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/text.h"
#include "memherd/kernel/lease.h"
#include "memherd/kernel/writes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#define LONGEST_SLEEP_USEC (5 * MH_SEC)
#define RETRY_USEC (100 * MH_MSEC)
/* Protected groups make up for the memory that was not freed, and for what goes the same way meanwhile. */
#define AMENDS_WEIGHT 2

/* A cgroup's id is above its parent's, so the first writes void all the rest. */
void mh_scope_soften(struct mh_actor *actor, struct mh_scope *scope)
{
    size_t count = 0;
    scope->due_usec = scope->wastes_swap ? mh_now_usec() + RETRY_USEC : UINT64_MAX;
    MH_EACH(record, actor->journal.protections) {
        if (!(scope->wastes_swap ? record->held_bytes != record->old_bytes
                                 : mh_scope_has_hard(scope, record)))
            continue;
        if (mh_protection_hold(actor, record, 0) < 0)
            scope->due_usec = mh_now_usec() + RETRY_USEC;
        else
            count++;
    }
    if (!count)
        return;
    MH_AUTO(mh_freep) char *path = mh_text_field(scope->id ? scope->path : "/");
    MH_AUTO(mh_freep) char *node = scope->node_id < 0 ? mh_strdup("") : mh_format(" node=%d", scope->node_id);
    mh_log_event(MH_LOG_INFO,
                 "soften cgroup=%s%s count=%zu reason=%s headroom_bytes=%" PRIu64 " need_bytes=%" PRIu64,
                 path, node, count,
                 mh_swap_trust_is_lost(&scope->trust) ? "swapping_frees_nothing" : "memory_is_short",
                 mh_scope_headroom(scope), mh_scope_need(scope));
}

/* Any task may bind itself to a node at any time, and is then killed if that one is full. */
uint64_t mh_scope_find_lack(const struct mh_actor *actor, struct mh_scope *scope, double needs)
{
    uint64_t wanted_bytes = mh_scale(mh_scope_need(scope), needs);
    mh_scope_measure(scope, actor->root, actor->fs, wanted_bytes);
    uint64_t bytes = mh_excess(wanted_bytes, mh_scope_headroom(scope));
    return bytes && (scope->node_id < 0 || mh_scope_is_exposed(scope, actor->root, actor->fs)) ? bytes : 0;
}

static void call_worker(struct mh_shortage *shortage)
{
    if (shortage->call_fd >= 0) {
        shortage->has_call = true;
        eventfd_write(shortage->call_fd, 1);
    }
}

/* Twice as much gives way each time, so that a neighbour who goes on growing is not met too often. */
static void declare_void(struct mh_shortage *shortage, struct mh_scope *scope)
{
    scope->is_void = shortage->is_news = true;
    scope->voided_at_usec = mh_now_usec();
    scope->owed_bytes = MH_MAX(2 * MH_MIN(scope->owed_bytes, UINT64_MAX / 2), mh_scope_spare_bytes(scope));
    if (scope->holders.count > 1)
        call_worker(shortage);
}

void mh_scope_judge(struct mh_actor *actor, struct mh_scope *scope)
{
    uint64_t now_usec = mh_now_usec();
    bool is_short = mh_scope_find_lack(actor, scope, scope->is_void ? MH_RELIEF_NEEDS : 1);
    uint64_t wasted_bytes = is_short ? mh_swap_wasted_bytes(&scope->trust) : 0;
    if (is_short) {
        if (!scope->is_void)
            declare_void(&actor->shortage, scope);
        scope->wastes_swap |= wasted_bytes > 0;
        scope->tight_until_usec = now_usec + actor->shortage.pause_usec + 1;
    }

    uint64_t sleep_usec = mh_scope_sleep_usec(scope);
    if (scope->is_void)
        mh_scope_soften(actor, scope);
    else if (scope->room.free_bytes == UINT64_MAX && scope->watches[0] > 0 && scope->watches[1] > 0)
        scope->due_usec = UINT64_MAX;
    else
        scope->due_usec = now_usec + (sleep_usec ? MH_MIN(sleep_usec, LONGEST_SLEEP_USEC) : MH_SEC);
    if (wasted_bytes) {
        mh_shortage_forget_waste(&actor->shortage);
        actor->shortage.amends.bytes += AMENDS_WEIGHT * wasted_bytes;
        actor->shortage.amends.node_id = scope->node_id;
        call_worker(&actor->shortage);
    }
}

uint64_t mh_shortage_look(void *context, bool is_readable)
{
    struct mh_actor *actor = context;
    MH_AUTO(mh_array_freep) struct mh_watch_numbers written = { 0 };
    bool is_whole = !is_readable || mh_writes_read(actor->shortage.writes_fd, &written);
    uint64_t due_usec = UINT64_MAX;
    pthread_mutex_lock(&actor->lock);
    uint64_t now_usec = mh_now_usec();
    uint64_t unused_bytes = actor->shortage.scopes.count ? mh_room_host_unused() : 0;
    MH_EACH(scope, actor->shortage.scopes) {
        uint64_t sleep_usec = scope->id || scope->is_void ? 0 : mh_scope_estimate(scope, unused_bytes);
        if (sleep_usec)
            scope->due_usec = now_usec + MH_MIN(sleep_usec, LONGEST_SLEEP_USEC);
        else if (now_usec >= scope->due_usec || !is_whole ||
                 mh_watch_numbers_have(&written, scope->watches[0]) ||
                 mh_watch_numbers_have(&written, scope->watches[1]))
            mh_scope_judge(actor, scope);
        due_usec = MH_MIN(due_usec, scope->due_usec);
    }
    pthread_mutex_unlock(&actor->lock);
    return due_usec;
}

uint64_t mh_shortage_admit_writers(void *context, bool is_readable)
{
    struct mh_actor *actor = context;
    if (is_readable)
        mh_lease_drain(actor->shortage.leases_fd);
    uint64_t due_usec = UINT64_MAX;
    bool has_judged = false;
    pthread_mutex_lock(&actor->lock);
    MH_EACH(scope, actor->shortage.scopes) {
        if (!mh_latch_follow(actor, scope, is_readable, &due_usec))
            continue;
        mh_scope_judge(actor, scope);
        has_judged = true;
    }
    if (has_judged)
        mh_latch_put_back(actor);
    pthread_mutex_unlock(&actor->lock);
    return due_usec;
}

int mh_actor_start_guard(struct mh_actor *actor)
{
    int r = mh_guard_start(&actor->guard);
    pthread_mutex_lock(&actor->lock);
    MH_EACH(scope, actor->shortage.scopes)
        mh_latch_set(actor, scope);
    pthread_mutex_unlock(&actor->lock);
    return r;
}

void mh_actor_stop_guard(struct mh_actor *actor)
{
    mh_guard_stop(&actor->guard);
    pthread_mutex_lock(&actor->lock);
    MH_EACH(scope, actor->shortage.scopes)
        mh_latch_drop(&scope->latch);
    pthread_mutex_unlock(&actor->lock);
}
