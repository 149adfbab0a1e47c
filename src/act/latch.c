/* A write that lowers memory.max below the memory.min of descendants kills before it returns. So a lease
 * holds the writer up until that protection is lifted. It is put back once the file is closed, and the new
 * limit has been judged. */
#include "latch.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/lease.h"

#include <errno.h>
#include <fcntl.h>

#define POLL_USEC MH_MSEC
/* A writer that is slow is looked after once in so many parts of the time that it has taken. */
#define POLL_PARTS 8
#define LONGEST_POLL_USEC (5 * MH_SEC)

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
    actor->shortage.is_news = true;
}

void mh_latch_set(struct mh_actor *actor, struct mh_scope *scope)
{
    struct mh_latch *latch = &scope->latch;
    if (!scope->id || !actor->guard.is_running || actor->shortage.leases_fd < 0 || latch->is_set ||
        latch->opened_at_usec)
        return;
    if (!latch->has_fd) {
        MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, scope->path, scope->id);
        latch->fd = fd < 0 ? fd : openat(fd, "memory.max", O_RDONLY | O_CLOEXEC);
        latch->has_fd = latch->fd >= 0;
    }
    int r = latch->has_fd ? mh_lease_take(latch->fd) : -EBADF;
    latch->is_set = r == 0;
    if (r == -EAGAIN) {
        lift(actor, scope);
        mh_guard_wake(&actor->guard);
    }
}

void mh_latch_drop(struct mh_latch *latch)
{
    if (latch->has_fd)
        mh_close_fd(&latch->fd);
    *latch = (struct mh_latch){ 0 };
}

bool mh_latch_follow(struct mh_actor *actor, struct mh_scope *scope, bool has_news, uint64_t *due_usec)
{
    struct mh_latch *latch = &scope->latch;
    if (has_news && latch->is_set && mh_lease_is_wanted(latch->fd))
        lift(actor, scope);
    if (!latch->opened_at_usec)
        return false;
    int r = mh_lease_take(latch->fd);
    latch->is_set = r == 0;
    if (r == -EAGAIN) {
        uint64_t gap_usec =
            MH_CLAMP((mh_now_usec() - latch->opened_at_usec) / POLL_PARTS, POLL_USEC, LONGEST_POLL_USEC);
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
