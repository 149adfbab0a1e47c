/* A thread that takes settings back, or keeps them in force, faster than a cycle could. It is outside
 * cpu_budget, runs ahead of the jobs, and goes on while the worker is stuck. */
#pragma once
#include "memherd/base/util.h"

#include <pthread.h>
#include <stdatomic.h>

#define MH_GUARD_WATCHERS 4

struct mh_watcher {
    /* Called whenever the guard wakes. That is at the latest when `fd` can be read, and at the time that it
     * last returned (UINT64_MAX for never). All others wait meanwhile, so it must be brief. */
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

    _Atomic uint64_t fill_bytes; /* a second, by one CPU; 0 until it is measured */
    uint64_t fill_due_usec;      /* when that is measured again */
    uint64_t fill_gap_usec;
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

/* The most bytes that can be allocated in a second: by so many CPUs on so many nodes, and on one node. The
 * worker calls the first in each cycle in which a watcher needs them. */
void mh_guard_measure_growth(struct mh_guard *guard);
uint64_t mh_guard_growth(const struct mh_guard *guard, int cpu_count, int node_count);
uint64_t mh_guard_node_growth(const struct mh_guard *guard, int host_cpu_count);
