/* A thread that takes settings back, or keeps them in force, faster than a cycle could. It is outside
 * cpu_budget, runs ahead of the jobs, and goes on while the worker is stuck. */
#pragma once
#include "memherd/base/util.h"

#include <pthread.h>
#include <stdatomic.h>

#define MH_GUARD_WATCHERS 4

struct mh_watcher {
    /* Called on the guard's thread: at the start, when `fd` can be read, when the guard is woken, and at the
     * time that it last returned (UINT64_MAX for never). All others wait meanwhile, so it must be brief. */
    uint64_t (*look)(void *context, bool is_readable);
    void *context;
    int fd; /* negative for none */
};

/* All zeroes is a guard that has no watchers and does not run. */
struct mh_guard {
    struct mh_watcher watchers[MH_GUARD_WATCHERS]; /* the most urgent first */
    size_t count;
    pthread_t thread;
    int wake_fd;
    bool is_running;
    atomic_bool must_stop;
};

/* Before it starts. */
void mh_guard_add(struct mh_guard *guard, struct mh_watcher watcher);
/* Returns 0 or a negative errno. */
int mh_guard_start(struct mh_guard *guard);
/* Has every watcher look now. These two accept a guard that does not run. */
void mh_guard_wake(const struct mh_guard *guard);
void mh_guard_stop(struct mh_guard *guard);

/* For what a watcher shares with the worker: whoever holds it runs at the guard's priority while that waits.
 */
void mh_guard_init_lock(pthread_mutex_t *lock);
