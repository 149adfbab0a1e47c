/* What the guard does with a scope, and the worker too. All is under the actor's lock. */
#pragma once
#include "settings.h"

/* Hard protection comes back with this many times the headroom that is needed. */
#define MH_RELIEF_NEEDS 1.5

static inline uint64_t mh_scope_spare_bytes(const struct mh_scope *scope)
{
    return mh_scale(mh_scope_need(scope), MH_RELIEF_NEEDS - 1);
}

/* Measures it, and returns how much headroom it lacks of so many times its need. */
uint64_t mh_scope_find_lack(const struct mh_actor *actor, struct mh_scope *scope, double needs);
/* Takes back all of memherd's memory.min below it. */
void mh_scope_soften(struct mh_actor *actor, struct mh_scope *scope);
/* Does that if it is short, and sets when it is due again. */
void mh_scope_judge(struct mh_actor *actor, struct mh_scope *scope);
