/* The lease on a scope's memory.max. All is under the actor's lock. */
#pragma once
#include "settings.h"

#include <string.h>

static inline bool mh_scope_covers(const struct mh_scope *scope, const char *path)
{
    size_t length = strlen(scope->path);
    return path && (!scope->id || (!strncmp(path, scope->path, length) && path[length] == '/'));
}

/* Whether the record is of a memory.min that memherd has in force below the scope. */
static inline bool mh_scope_has_hard(const struct mh_scope *scope, const struct mh_protection_record *record)
{
    return record->kind == MH_MEMORY_MIN && record->held_bytes != record->old_bytes &&
           mh_scope_covers(scope, record->path);
}

/* Where the kernel allows it, and only while the guard runs. */
void mh_latch_set(struct mh_actor *actor, struct mh_scope *scope);
void mh_latch_drop(struct mh_latch *latch);
/* Lets a writer in that waits. Returns true once that has gone: the scope is then to be judged, and after
 * that the protection to be put back. Lowers *due_usec to when it has to be called again. */
bool mh_latch_follow(struct mh_actor *actor, struct mh_scope *scope, bool has_news, uint64_t *due_usec);
void mh_latch_put_back(struct mh_actor *actor);
