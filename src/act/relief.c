/* After the guard has voided a scope: finds who has to give way so that the others may have memory.min again,
 * and for how long. */
#include "judge.h"
#include "memherd/base/clock.h"

static uint64_t find_lack_without(const struct mh_actor *actor, struct mh_scope *scope, uint64_t bytes)
{
    scope->searched_at_usec = 0;
    return mh_scope_choose(scope, bytes) ? mh_scope_find_lack(actor, scope, MH_RELIEF_NEEDS) : UINT64_MAX;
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
        scope->owed_bytes = MH_MAX(scope->owed_bytes, lack_bytes + mh_scope_spare_bytes(scope));
    }
    if (now_usec >= scope->tight_until_usec) {
        scope->tight_until_usec = 0;
        scope->is_void = scope->wastes_swap = false;
    } else if (!scope->wastes_swap &&
               !find_lack_without(actor, scope, MH_MAX(scope->owed_bytes, mh_scope_spare_bytes(scope)))) {
        scope->is_void = false;
    } else if (scope->is_void) {
        mh_scope_choose(scope, 0);
        scope->searched_at_usec = 0;
    }
    if (scope->is_void)
        mh_scope_soften(actor, scope);
    else
        mh_scope_judge(actor, scope);
}

static void tell_model(const struct mh_scope *scope, struct mh_model *model,
                       const struct mh_cgroup_index *index)
{
    const struct mh_place_of_cgroup *place = mh_cgroup_index_find(index, scope->id);
    model->is_tight |= !scope->id && scope->is_void;
    model->wastes_swap |= scope->wastes_swap;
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
        mh_guard_wake(&actor->guard);
    }
    model->is_tight = model->wastes_swap = false;
    MH_EACH(cgroup, model->cgroups)
        cgroup->is_tight = cgroup->gives_way = false;
    pthread_mutex_lock(&actor->lock);
    MH_EACH(scope, actor->shortage.scopes)
        tell_model(scope, model, index);
    actor->shortage.is_news = false;
    pthread_mutex_unlock(&actor->lock);
}
