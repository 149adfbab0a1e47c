/* Keeps the list of scopes in step with the model's pledges. */
#include "judge.h"
#include "latch.h"
#include "memherd/base/text.h"
#include "memherd/kernel/writes.h"

#include <stdlib.h>

#define PAUSE_INTERVALS 12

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
        draft->wastes_swap = old->wastes_swap;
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
        mh_scope_judge(actor, draft);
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
