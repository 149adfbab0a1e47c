/* A write that lowers memory.max below the memory.min of descendants kills before it returns. So a lease
 * holds the writer up until that protection is lifted. It is put back once the new limit has been judged. */
#include "latch.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/lease.h"

#include <fcntl.h>

#define POLL_USEC MH_MSEC
/* A writer that is slow is looked after once in so many parts of the time that it has taken. */
#define POLL_PARTS 8
/* Another's lease can hold a writer up for 45 s. One who keeps the file open for longer may never write it.
 */
#define LONGEST_LIFT_USEC (60 * MH_SEC)

void mh_latch_set(const struct mh_actor *actor, struct mh_scope *scope)
{
    struct mh_latch *latch = &scope->latch;
    if (!scope->id || !actor->guard.is_running || actor->shortage.leases_fd < 0 || latch->opened_at_usec)
        return;
    if (!latch->has_fd) {
        MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, scope->path, scope->id);
        latch->fd = fd < 0 ? fd : openat(fd, "memory.max", O_RDONLY | O_CLOEXEC);
        latch->has_fd = latch->fd >= 0;
    }
    latch->is_set = latch->is_set || (latch->has_fd && mh_lease_take(latch->fd));
}

void mh_latch_drop(struct mh_latch *latch)
{
    if (latch->has_fd)
        mh_close_fd(&latch->fd);
    *latch = (struct mh_latch){ 0 };
}

static void lift(struct mh_actor *actor, struct mh_scope *scope)
{
    MH_EACH(record, actor->journal.protections) {
        if (!mh_scope_has_hard(scope, record))
            continue;
        record->lifted_bytes = record->held_bytes;
        mh_protection_hold(actor, record, 0);
    }
    mh_lease_give_up(scope->latch.fd);
    scope->latch.is_set = false;
    scope->latch.opened_at_usec = mh_now_usec();
}

bool mh_latch_follow(struct mh_actor *actor, struct mh_scope *scope, bool has_news, uint64_t *due_usec)
{
    struct mh_latch *latch = &scope->latch;
    if (has_news && latch->is_set && mh_lease_is_wanted(latch->fd))
        lift(actor, scope);
    if (!latch->opened_at_usec)
        return false;
    latch->is_set = mh_lease_take(latch->fd);
    if (!latch->is_set && mh_now_usec() < latch->opened_at_usec + LONGEST_LIFT_USEC) {
        uint64_t gap_usec = MH_MAX(POLL_USEC, (mh_now_usec() - latch->opened_at_usec) / POLL_PARTS);
        *due_usec = MH_MIN(*due_usec, mh_now_usec() + gap_usec);
        return false;
    }
    latch->opened_at_usec = 0;
    return true;
}

void mh_latch_put_back(struct mh_actor *actor)
{
    MH_EACH(record, actor->journal.protections) {
        if (!record->lifted_bytes)
            continue;
        bool must_wait = false;
        MH_EACH(scope, actor->shortage.scopes) {
            must_wait |= scope->latch.opened_at_usec && mh_scope_covers(scope, record->path);
            if (scope->is_void && mh_scope_covers(scope, record->path))
                record->lifted_bytes = 0;
        }
        if (must_wait || !record->lifted_bytes)
            continue;
        mh_protection_hold(actor, record, record->lifted_bytes);
        record->lifted_bytes = 0;
    }
}
