/* The daemon's state, and the parts of its cycle. Only the worker thread touches it, but for the flags. */
#pragma once
#include "memherd/act/actor.h"
#include "memherd/daemon/config.h"
#include "memherd/daemon/history.h"
#include "memherd/sample/sampler.h"

#include <stdatomic.h>

struct mh_herd {
    const char *config_path; /* NULL for the default */
    bool dry_run;
    struct mh_config *config;
    char *reload_error; /* of the last reload, if it failed */
    uint64_t reload_failed_at_usec;
    bool is_paused;

    struct mh_root root;
    struct mh_cgroupfs fs;
    int dir_fd;
    int lock_fd;
    struct mh_sampler sampler;
    struct mh_actor actor;

    /* The CPU budget, in microseconds: one part for the sample, and one for the closer look. */
    struct mh_bucket sample_allowance;
    struct mh_bucket look_allowance;
    uint64_t budget_limited_until_usec;
    size_t stream_turn;
    uint64_t evict_step_bytes; /* what the swap takes in one step's time, going by the last */
    uint64_t warned;           /* a bit for each of the host's lacks that has been logged */
    char *last_error;          /* of the last cycle, if it failed */
    struct mh_history history;
    bool cannot_publish;
    char *metrics_path; /* where they were last written */
    bool cannot_write_metrics;
    size_t notified_summary; /* stands for the line that systemd last got; 0 before the first */

    atomic_bool must_stop;
    atomic_bool must_reload;
    atomic_bool must_read_pauses;
    int wake_fd; /* an eventfd, signalled when one of those is set */
};

static inline bool mh_herd_is_wanted(const struct mh_herd *herd)
{
    return herd->must_stop || herd->must_reload || herd->must_read_pauses;
}

/* cycle.c: runs cycles until must_stop is set. */
void mh_herd_work(struct mh_herd *herd);
/* Sleeps until then, or until a flag is set. */
void mh_herd_sleep(const struct mh_herd *herd, uint64_t until_usec);

/* stream.c: carries out the plan's moves and reclaim in turns, within the rates, until the deadline. */
void mh_herd_stream(struct mh_herd *herd, struct mh_plan *plan, uint64_t deadline_usec);

/* pausing.c: marks the groups that are paused, and logs what has changed. */
void mh_herd_read_pauses(struct mh_herd *herd);

/* status.c */
void mh_herd_publish(struct mh_herd *herd);
void mh_herd_withdraw_status(const struct mh_herd *herd);

/* lacks.c: what the host lacks that some group needs, each with its fix. `lack` runs from 0 to
 * MH_HOST_LACKS - 1, and the result is NULL where all is well. */
#define MH_HOST_LACKS 10
const char *mh_herd_lack(const struct mh_herd *herd, int lack);
/* Logs what is new about those, and about what each group holds back. */
void mh_herd_report_lacks(struct mh_herd *herd);
