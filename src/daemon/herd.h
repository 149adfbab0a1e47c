/* The daemon's state, and the parts of its cycle. Only the worker thread touches it, but for the flags. */
#pragma once
#include "memherd/act/ahead.h"
#include "memherd/act/keeper.h"
#include "memherd/act/lender.h"
#include "memherd/config/config.h"
#include "memherd/record/record.h"
#include "memherd/report/status.h"
#include "memherd/workload/pods.h"
#include "memherd/workload/watch.h"

#include <pthread.h>
#include <stdatomic.h>

/* In microseconds of the worker's CPU time. */
struct mh_budget {
    struct mh_bucket allowance;
    struct mh_bucket for_commands; /* the part of it that answers to commands may take */
    uint64_t booked_usec;          /* the thread's clock when its time was last charged or forgiven */
    uint64_t closing_usec;         /* what planning and publishing last took */
    bool selection_went_short;     /* in the last cycle */
    bool holds_protection_up;      /* sampling has gone short, and a group still waits for its first figure */
    uint64_t limited_until_usec;   /* until then the status says that the budget is the limit */
};

struct mh_state_file {
    bool is_recalled; /* until then it is the last daemon's, and is not written */
    bool cannot_write;
    uint64_t stamp;
    uint64_t written_at_usec;
    uint64_t cost_usec; /* of CPU time, to write it */
};

struct mh_fleet {
    struct mh_pod_watch *watch; /* NULL without --kubernetes-node */
    atomic_bool has_news;
    struct mh_pods pods;
    uint64_t config_stamp;
    char *trouble; /* warnings, or NULL */
    char *refusal;
};

struct mh_herd {
    const char *config_path; /* NULL for the default */
    bool dry_run;
    struct mh_config *config;
    char *reload_error; /* of the last reload, if it failed */
    uint64_t reload_failed_at_usec;
    bool is_paused;
    struct mh_fleet fleet;

    struct mh_root root;
    struct mh_cgroupfs fs;
    int dir_fd;
    int lock_fd;
    int guard_office_fd; /* once it is closed, a standby steps in */
    struct mh_sampler sampler;
    struct mh_actor actor;
    struct mh_keeper *keeper;
    pthread_mutex_t settings_lock; /* held while the journal or a setting changes */

    struct mh_budget budget;
    struct mh_lender *lender; /* NULL until something is swapped out */
    struct mh_ahead *ahead;   /* NULL while nothing is */
    size_t stream_turn;
    uint64_t evict_step_bytes; /* what the swap takes in one step's time, going by the last */
    uint64_t warned;           /* a bit for each of the host's lacks that has been logged */
    char *last_error;          /* of the last cycle, if it failed */
    struct mh_status status;
    struct mh_state_file state_file;
    struct mh_recorder *recorder; /* NULL while nothing is recorded */
    char *summary;                /* the line that systemd last got */

    /* Before these times a flag waits for its turn, so that a storm of them leaves time to work. */
    uint64_t heeds_reload_at_usec;
    uint64_t heeds_command_at_usec;

    bool hands_over; /* it is to stop without undoing anything; the main thread's */
    atomic_bool must_stop;
    atomic_bool must_reload;
    atomic_bool has_command; /* a command has changed the pauses or the stored choices */
    int wake_fd;             /* an eventfd, signalled when one of those is set */
};

/* daemon.c: a group's processes all have their pagemaps open while it is read, and each limit has a lease. */
void mh_raise_file_limit(void);
/* Returns 0, or a negative errno that it has logged. */
int mh_open_host(const char *command, struct mh_root *root, struct mh_cgroupfs *fs);

/* leftovers.c: what an earlier daemon has set. These log their failures. */
int mh_herd_adopt_leftovers(struct mh_herd *herd);
int mh_herd_decline_leftovers(struct mh_herd *herd);
int mh_herd_undo_leftovers(struct mh_herd *herd, size_t *count);
/* The two ways to end. */
int mh_herd_hand_over(struct mh_herd *herd);
int mh_herd_stop(struct mh_herd *herd);
/* Undoes the settings or hands them over, and ends the program, without the worker. */
_Noreturn void mh_herd_abandon(struct mh_herd *herd);

/* serve.c: the first comes before anything is changed. The second returns once the worker has stopped. */
void mh_herd_take_signals(void);
int mh_herd_serve(struct mh_herd *herd);
/* Between the two: whether a signal waits that ends it. */
bool mh_herd_is_told_to_stop(void);

/* loop.c: runs cycles, whenever one is called for, until must_stop is set. */
void mh_herd_work(struct mh_herd *herd);

/* wait.c: whether a flag is set that the worker should break off for. */
bool mh_herd_is_wanted(const struct mh_herd *herd);
/* Whether there is news that waits for the next cycle. */
bool mh_herd_has_news(const struct mh_herd *herd);
/* Sleeps until then, or until that is so. */
void mh_herd_sleep(const struct mh_herd *herd, uint64_t until_usec);
/* The same, and returns whether `fd`, which may be negative, has become readable first. */
bool mh_herd_await(const struct mh_herd *herd, uint64_t until_usec, int fd);

/* cycle.c: returns whether another must follow, to see what this one has done or could not do. */
bool mh_herd_cycle(struct mh_herd *herd);
/* Between two cycles: gives back what the guard has taken from those who need not give way. */
void mh_herd_protect_again(struct mh_herd *herd);
/* The least time from one to the next. */
uint64_t mh_herd_interval_usec(const struct mh_herd *herd);

/* choosing.c: bring the list of groups up to date: in a cycle, as mh_sample_cgroups, and between two. */
int mh_herd_sample_cgroups(struct mh_herd *herd);
void mh_herd_find_groups(struct mh_herd *herd);

/* fleet.c: the first logs its failure. The second comes once the run folder is the daemon's own. */
int mh_fleet_open(struct mh_herd *herd, const char *node);
int mh_fleet_start(struct mh_herd *herd);
void mh_fleet_close(struct mh_fleet *fleet);
/* Takes the watch's news. */
void mh_fleet_follow(struct mh_herd *herd);
/* Since the last call. */
bool mh_fleet_config_has_changed(struct mh_herd *herd);

/* budget.c: the worker's time since either of the first two was last called was measuring, or was acting. */
void mh_budget_charge(struct mh_herd *herd);
void mh_budget_forgive(struct mh_herd *herd);
/* When the budget will have this much to spend. */
uint64_t mh_budget_ready_usec(const struct mh_herd *herd, double cpu_usec);
/* What a cycle may spend on its sample. */
uint64_t mh_budget_for_sampling(const struct mh_herd *herd);
/* What the selection of pages is owed, after a sample that took this long. */
double mh_budget_for_selecting(uint64_t sampling_usec);
void mh_budget_note_limit(struct mh_herd *herd);
void mh_budget_note_sampling(struct mh_herd *herd, bool was_enough);
/* Books what the answer to a command has taken, and returns when the next can be afforded. */
uint64_t mh_budget_book_command(struct mh_herd *herd, uint64_t cpu_usec);
/* The sampler's pacer, with the herd as its context: charges, and sleeps off an overdraft. */
uint64_t mh_budget_pace(void *context);

/* stream.c: carries out the plan's moves and reclaim in turns, within the rates, until the deadline. */
void mh_herd_stream(struct mh_herd *herd, struct mh_plan *plan, uint64_t deadline_usec);

/* pausing.c: marks the groups that are paused, and logs what has changed. */
void mh_herd_read_pauses(struct mh_herd *herd);

/* state_file.c: what has been learned passes from one daemon to the next. The first comes between finding the
 * groups and reading them. The second writes if that is due, and returns whether news is still waiting. */
void mh_herd_recall_state(struct mh_herd *herd);
bool mh_herd_keep_state(struct mh_herd *herd);
void mh_herd_write_state(struct mh_herd *herd);
void mh_herd_drop_state(const struct mh_herd *herd);

/* publish.c: the status, the history, the metrics and systemd's line. */
void mh_herd_publish(struct mh_herd *herd);
