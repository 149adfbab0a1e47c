/* Takes memory.min back before the kernel would have to kill. memory.low is always set beside it, and stays.
 * The guard sleeps for as long as the headroom would last if all CPUs did nothing but allocate. It has no
 * time to choose, and voids all protection in the scope. The worker then finds who has to give way. */
#include "latch.h"
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/text.h"
#include "memherd/kernel/lease.h"
#include "memherd/kernel/writes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#define PAUSE_INTERVALS 12
/* Hard protection comes back with this many times the headroom that is needed. */
#define RELIEF_NEEDS 1.5
#define LONGEST_SLEEP_USEC (5 * MH_SEC)
#define RETRY_USEC (100 * MH_MSEC)

/* A cgroup's id is above its parent's, so the first writes void all the rest. */
static void soften(struct mh_actor *actor, struct mh_scope *scope)
{
    size_t count = 0;
    scope->due_usec = UINT64_MAX;
    MH_EACH(record, actor->journal.protections) {
        if (!mh_scope_has_hard(scope, record))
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
static uint64_t find_lack(const struct mh_actor *actor, struct mh_scope *scope, double needs)
{
    uint64_t wanted_bytes = mh_scale(mh_scope_need(scope), needs);
    mh_scope_measure(scope, actor->root, actor->fs, wanted_bytes);
    uint64_t bytes = mh_excess(wanted_bytes, mh_scope_headroom(scope));
    return bytes && (scope->node_id < 0 || mh_scope_is_exposed(scope, actor->root, actor->fs)) ? bytes : 0;
}

static uint64_t spare_bytes(const struct mh_scope *scope)
{
    return mh_scale(mh_scope_need(scope), RELIEF_NEEDS - 1);
}

/* Twice as much gives way each time, so that a neighbour who goes on growing is not met too often. */
static void declare_void(struct mh_shortage *shortage, struct mh_scope *scope)
{
    scope->is_void = shortage->is_news = true;
    scope->voided_at_usec = mh_now_usec();
    scope->owed_bytes = MH_MAX(2 * MH_MIN(scope->owed_bytes, UINT64_MAX / 2), spare_bytes(scope));
    if (scope->holders.count > 1 && shortage->call_fd >= 0) {
        shortage->has_call = true;
        eventfd_write(shortage->call_fd, 1);
    }
}

static void judge(struct mh_actor *actor, struct mh_scope *scope)
{
    uint64_t now_usec = mh_now_usec();
    if (find_lack(actor, scope, scope->is_void ? RELIEF_NEEDS : 1)) {
        if (!scope->is_void)
            declare_void(&actor->shortage, scope);
        scope->tight_until_usec = now_usec + actor->shortage.pause_usec + 1;
    }

    uint64_t sleep_usec = mh_scope_sleep_usec(scope);
    if (scope->is_void)
        soften(actor, scope);
    else if (scope->room.free_bytes == UINT64_MAX && scope->watches[0] > 0 && scope->watches[1] > 0)
        scope->due_usec = UINT64_MAX;
    else
        scope->due_usec = now_usec + (sleep_usec ? MH_MIN(sleep_usec, LONGEST_SLEEP_USEC) : MH_SEC);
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
            judge(actor, scope);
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
        judge(actor, scope);
        has_judged = true;
    }
    if (has_judged)
        mh_latch_put_back(actor);
    pthread_mutex_unlock(&actor->lock);
    return due_usec;
}

void mh_actor_stop_guard(struct mh_actor *actor)
{
    mh_guard_stop(&actor->guard);
    pthread_mutex_lock(&actor->lock);
    MH_EACH(scope, actor->shortage.scopes)
        mh_latch_drop(&scope->latch);
    pthread_mutex_unlock(&actor->lock);
}

static void forget_holders(struct mh_scope *scope)
{
    MH_EACH(holder, scope->holders)
        free(holder->path);
    MH_CLEAR(scope->holders);
}

static void drop_scope(const struct mh_shortage *shortage, struct mh_scope *scope)
{
    for (size_t i = 0; i < MH_COUNT(scope->watches); i++)
        mh_writes_remove(shortage->writes_fd, scope->watches[i]);
    mh_latch_drop(&scope->latch);
    forget_holders(scope);
    free(scope->path);
}

void mh_shortage_clear(struct mh_shortage *shortage)
{
    MH_EACH(scope, shortage->scopes)
        drop_scope(shortage, scope);
    MH_CLEAR(shortage->scopes);
    mh_close_fd(&shortage->writes_fd);
    mh_close_fd(&shortage->leases_fd);
}

static uint64_t find_lack_without(const struct mh_actor *actor, struct mh_scope *scope, uint64_t bytes)
{
    scope->searched_at_usec = 0;
    return mh_scope_choose(scope, bytes) ? find_lack(actor, scope, RELIEF_NEEDS) : UINT64_MAX;
}

/* Where protection is in force, only those can be chosen who have none. */
static void review(struct mh_actor *actor, struct mh_scope *scope)
{
    uint64_t now_usec = mh_now_usec();
    MH_EACH(holder, scope->holders)
        if (!scope->is_void && !holder->gives_way)
            holder->worth_bytes = 0;
    if (now_usec >= scope->tight_until_usec || now_usec - scope->voided_at_usec > actor->shortage.pause_usec)
        scope->owed_bytes = 0;
    uint64_t lack_bytes = scope->holders.count ? find_lack_without(actor, scope, 0) : 0;
    if (lack_bytes) {
        scope->tight_until_usec = now_usec + actor->shortage.pause_usec + 1;
        scope->owed_bytes = MH_MAX(scope->owed_bytes, lack_bytes + spare_bytes(scope));
    }
    if (now_usec >= scope->tight_until_usec) {
        scope->tight_until_usec = 0;
        scope->is_void = false;
    } else if (!find_lack_without(actor, scope, MH_MAX(scope->owed_bytes, spare_bytes(scope)))) {
        scope->is_void = false;
    } else if (scope->is_void) {
        mh_scope_choose(scope, 0);
        scope->searched_at_usec = 0;
    }
    if (scope->is_void)
        soften(actor, scope);
    else
        judge(actor, scope);
}

static void tell_model(const struct mh_scope *scope, struct mh_model *model,
                       const struct mh_cgroup_index *index)
{
    const struct mh_place_of_cgroup *place = mh_cgroup_index_find(index, scope->id);
    model->is_tight |= !scope->id && scope->is_void;
    if (scope->id && place)
        model->cgroups.items[place->index].is_tight = scope->is_void || scope->latch.opened_at_usec;
    MH_EACH(holder, scope->holders) {
        place = holder->gives_way ? mh_cgroup_index_find(index, holder->id) : NULL;
        if (place)
            model->cgroups.items[place->index].gives_way = true;
    }
}

void mh_shortage_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index)
{
    actor->shortage.has_call = false;
    MH_EACH(scope, actor->shortage.scopes) {
        pthread_mutex_lock(&actor->lock);
        bool is_due = scope->is_void || (scope->tight_until_usec && mh_now_usec() >= scope->tight_until_usec);
        pthread_mutex_unlock(&actor->lock);
        if (!is_due)
            continue;
        mh_scope_weigh(scope, actor->root, actor->fs);
        pthread_mutex_lock(&actor->lock);
        review(actor, scope);
        pthread_mutex_unlock(&actor->lock);
    }
    model->is_tight = false;
    MH_EACH(cgroup, model->cgroups)
        cgroup->is_tight = cgroup->gives_way = false;
    pthread_mutex_lock(&actor->lock);
    MH_EACH(scope, actor->shortage.scopes)
        tell_model(scope, model, index);
    actor->shortage.is_news = false;
    pthread_mutex_unlock(&actor->lock);
}

static void hold_in(struct mh_scope *scope, struct mh_holder holder)
{
    holder.path = mh_strdup(holder.path);
    MH_PUSH(scope->holders, holder);
}

static void draft_nodes(const struct mh_model *model, const struct mh_scope *host,
                        const struct mh_guard *guard, struct mh_scope *drafts)
{
    for (int node = 0; host->path && model->topology.count > 1 && node < model->topology.count; node++) {
        if (!model->nodes[node].memory.total_bytes)
            continue;
        drafts[node] = (struct mh_scope){ .node_id = model->topology.nodes[node].id,
                                          .path = mh_strdup(""),
                                          .hard_bytes = host->hard_bytes,
                                          .growth_bytes = mh_guard_node_growth(
                                              guard, mh_idset_count(&model->topology.cpus)),
                                          .swap_room_bytes = UINT64_MAX };
        MH_EACH(holder, host->holders)
            hold_in(&drafts[node], *holder);
    }
}

/* One for the host, each cgroup and each node, in that order. Those that are needed have a path. */
static void draft_scopes(const struct mh_model *model, const struct mh_guard *guard, struct mh_scope *drafts)
{
    const struct mh_cgroup *cgroups = model->cgroups.items;
    MH_EACH(cgroup, model->cgroups) {
        struct mh_scope *draft = &drafts[cgroup->parent + 1];
        const struct mh_cgroup *parent = cgroup->parent < 0 ? NULL : &cgroups[cgroup->parent];
        draft->hard_bytes += cgroup->pledge.bytes;
        if (cgroup->pledge.is_ours && !draft->path) {
            int cpus = mh_idset_count(parent && parent->cpus ? parent->cpus : &model->topology.cpus);
            draft->id = parent ? parent->id : 0;
            draft->node_id = -1;
            draft->path = mh_strdup(parent ? parent->path : "");
            draft->growth_bytes = mh_guard_growth(guard, cpus, model->topology.count);
            draft->swap_room_bytes = parent ? parent->swap_room_bytes : UINT64_MAX;
        }
        for (int above = cgroup->parent; cgroup->pledge.is_holder; above = cgroups[above].parent) {
            hold_in(&drafts[above + 1], (struct mh_holder){ .id = cgroup->id,
                                                            .path = cgroup->path,
                                                            .bytes = cgroup->pledge.own_bytes,
                                                            .most_bytes = cgroup->pledge.bytes });
            if (above < 0 || cgroups[above].pledge.is_holder)
                break;
        }
    }
    draft_nodes(model, drafts, guard, drafts + 1 + model->cgroups.count);
}

static int compare_scopes(const void *a, const void *b)
{
    const struct mh_scope *left = a;
    const struct mh_scope *right = b;
    return left->id != right->id ? MH_ORDER(left->id, right->id) : MH_ORDER(left->node_id, right->node_id);
}

static void watch_limits(const struct mh_actor *actor, struct mh_scope *scope)
{
    MH_AUTO(mh_close_fd) int fd = scope->id ? mh_cgroup_open(actor->fs, scope->path, scope->id) : -1;
    scope->watches[0] = mh_writes_add(actor->shortage.writes_fd, fd, "memory.max");
    scope->watches[1] = mh_writes_add(actor->shortage.writes_fd, fd, "memory.high");
}

/* Returns whether the guard has to look sooner than it meant to. An estimate does not see pages move between
 * nodes. */
static bool renew(struct mh_actor *actor, struct mh_scope *draft, struct mh_scope *old)
{
    MH_SORT(draft->holders, mh_compare_u64);
    if (old) {
        memcpy(draft->watches, old->watches, sizeof(draft->watches));
        memset(old->watches, 0, sizeof(old->watches));
        draft->latch = old->latch;
        old->latch = (struct mh_latch){ 0 };
        draft->room = old->room;
        draft->trust = old->trust;
        draft->least_free_bytes = old->least_free_bytes;
        draft->unused_bytes = old->unused_bytes;
        draft->due_usec = old->due_usec;
        draft->is_void = old->is_void;
        draft->voided_at_usec = old->voided_at_usec;
        draft->owed_bytes = old->owed_bytes;
        draft->tight_until_usec = old->tight_until_usec;
        MH_EACH(holder, draft->holders) {
            const struct mh_holder *same = MH_FIND(old->holders, &holder->id, mh_compare_u64);
            holder->gives_way = same && same->gives_way;
        }
    } else {
        watch_limits(actor, draft);
    }
    mh_latch_set(actor, draft);
    if (!old || draft->hard_bytes > old->hard_bytes || draft->growth_bytes > old->growth_bytes ||
        draft->node_id >= 0)
        judge(actor, draft);
    return !old || draft->due_usec < old->due_usec;
}

void mh_shortage_prepare(struct mh_actor *actor, const struct mh_model *model)
{
    struct mh_shortage *shortage = &actor->shortage;
    MH_EACH(cgroup, model->cgroups)
        if (cgroup->pledge.is_ours)
            mh_guard_measure_growth(&actor->guard);
    size_t count = 1 + model->cgroups.count + (size_t)model->topology.count;
    MH_AUTO(mh_freep) struct mh_scope *drafts = MH_NEW(struct mh_scope, count);
    draft_scopes(model, &actor->guard, drafts);

    pthread_mutex_lock(&actor->lock);
    shortage->pause_usec = PAUSE_INTERVALS * model->settings.interval_usec;
    __typeof__(shortage->scopes) scopes = { 0 };
    bool has_changed = false;
    for (struct mh_scope *draft = drafts; draft < drafts + count; draft++) {
        if (!draft->path) {
            forget_holders(draft);
            continue;
        }
        has_changed |= renew(actor, draft, MH_FIND(shortage->scopes, draft, compare_scopes));
        MH_PUSH(scopes, *draft);
    }
    MH_EACH(scope, shortage->scopes)
        drop_scope(shortage, scope);
    MH_CLEAR(shortage->scopes);
    MH_SORT(scopes, compare_scopes);
    shortage->scopes = scopes;
    pthread_mutex_unlock(&actor->lock);
    if (has_changed)
        mh_guard_wake(&actor->guard);
}
