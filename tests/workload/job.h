/* What the job's threads and processes have in common. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "hotset.h"
#include "options.h"
#include "region.h"
#include "util.h"

/* One thread's running totals, in cache lines of their own. */
struct tally {
    _Alignas(64) _Atomic uint64_t accesses;
    _Atomic uint64_t minor_faults;
    _Atomic uint64_t major_faults;
    _Atomic uint64_t hot_refaults;
    /* The accesses that this second's samples stand for: remote in the low half, local in the high. */
    _Atomic uint64_t sampled;
    _Atomic uint64_t from_node[MAX_NODES]; /* the same, by the node that they were made from */
};

#define SAMPLED_LOCAL_SHIFT 32

/* Lies in memory that all processes of the job share. */
struct board {
    atomic_uint warm_workers;
    atomic_bool ready;
    atomic_bool awake;
    atomic_bool stop;
    atomic_bool is_silent; /* no report follows this second */
    atomic_int fewest_cpus;
    atomic_uint swaps;
    atomic_uint moves;
    struct tally tallies[]; /* one for each worker, then one for the chore */
};

struct job {
    const struct options *options;
    struct region region;
    struct hotset hot;
    unsigned workers; /* in all processes */
    struct board *board;
};

/* Fills in the options' job, with its memory mapped but empty. */
struct job job_make(const struct options *options);

/* Sleeps until this monotonic time. Returns false, early, if the job is stopping. */
bool job_sleep_until(const struct job *job, uint64_t wake_usec);

/* Sleeps until the flag is set. Returns false, early, if the job is stopping. */
bool job_await(const struct job *job, const atomic_bool *flag);

struct faults {
    uint64_t minor;
    uint64_t major;
};

/* The calling thread's page faults so far. */
struct faults faults_now(void);

/* Publishes the calling thread's page faults since `start`. */
void tally_faults(struct tally *tally, struct faults start);
