/* Puts a thread on another CPU without it ever running under a mask that is not its own. */
#pragma once
#include "memherd/act/actor.h"
#include "memherd/kernel/migrations.h"

#define MH_NUDGE_FILE "nudge"

struct mh_passenger {
    struct mh_task_id thread;
    uint64_t cgroup_id;
    struct mh_idset mask; /* what it must be found with */
    bool has_whole_cpuset;
    int result; /* 0; -EAGAIN if it was not running on its CPU; or another negative errno */
};

/* The first passenger goes from the first CPU to the second. If that works, a second one goes the other way:
 * one by one, the scheduler would even the load out in between, and as likely as not by undoing the nudge. */
struct mh_nudge {
    int cpus[2];
    struct mh_passenger passengers[2];
    int count;
    bool has_only_vcpus;
    struct mh_migration_log *log; /* of the first, if that sleeps much and is to be waited for */
};

struct mh_nudger;

/* Only the thread that starts a nudger may use it. Returns NULL if its helper cannot be started. */
struct mh_nudger *mh_nudger_start(const struct mh_actor *actor);
/* Accepts NULL. */
void mh_nudger_stop(struct mh_nudger *nudger);

/* Sets the passengers' results, and adds the helper's CPU time to *helper_usec. */
void mh_nudge(struct mh_nudger *nudger, struct mh_nudge *nudge, uint64_t *helper_usec);

/* If a daemon was killed in the middle of a nudge, adds that to the journal. Returns 0 or a
 * negative errno. */
int mh_nudge_recover(struct mh_actor *actor);
