/* The threads that are followed from CPU to CPU between cycles: where each has spent its time, and when and
 * where one that has left its post is to be brought back. */
#pragma once
#include "memherd/model/model.h"

#define MH_MOST_WARDS 4096
/* A thread with less demand than this is often asleep. */
#define MH_SLEEPY_CPUS 0.75

struct mh_migration_log;

struct mh_ward {
    pid_t tid;
    pid_t pid;
    uint64_t start_ticks;
    uint64_t cgroup_id;
    char *cgroup_path;
    const struct mh_idset *mask; /* these belong to the roster */
    const struct mh_idset *post; /* NULL for one that is only watched */
    bool has_whole_cpuset;
    bool has_narrow_cpuset;
    bool is_vcpu;
    double demand_cpus;

    int cpu; /* -1 while that is unknown */
    uint64_t seen_at_usec;
    uint64_t *node_usec; /* since the last report */

    int post_cpu;    /* the last of its post that it was on, or -1 */
    int refused_cpu; /* the last that it could not have or did not keep, or -1 */
    uint64_t arrived_at_usec;
    uint64_t delay_usec;        /* grows while it will not stay */
    uint64_t due_usec;          /* of the next try, while it is astray */
    unsigned misses;            /* tries in a row that found it asleep */
    bool is_asleep;             /* the next try comes as soon as it is seen */
    struct mh_bucket allowance; /* of CPU time for its nudges, in microseconds */
    uint64_t run_usec;          /* these two as last read; 0 for never */
    uint64_t wait_usec;
    bool has_been_at_post; /* since then */
    unsigned losses;       /* stays in a row in which it has waited for more than they gain */
    double away_share;     /* of its running, for which it waits when it is elsewhere */

    /* src/act's */
    struct mh_migration_log *log;
    uint64_t ran_at_usec; /* by that */
    uint64_t look_at_usec;
    bool is_awaited;
    bool is_sent; /* a nudge is under way, and has its log */
};

struct mh_roster {
    MH_ARRAY(struct mh_ward) wards; /* by tid */
    struct mh_idpool masks;
    MH_ARRAY(int) node_of_cpu;
    MH_ARRAY(int) core_of_cpu;   /* as long as that, or empty where no core has two threads */
    MH_ARRAY(double) fixed_load; /* by CPU: what memherd does not steer, and the scheduler has not spread */
    int node_count;
    double burst_count; /* so many runnable tasks fill the CPUs, and are more than the model knows of */
};

/* Makes a ward of each thread that has a post, or is busy and can change its node. `dismiss` is called on
 * each that is dropped. */
void mh_roster_follow(struct mh_roster *roster, const struct mh_model *model,
                      void (*dismiss)(struct mh_ward *ward));
void mh_roster_clear(struct mh_roster *roster, void (*dismiss)(struct mh_ward *ward));

/* Tells the model's threads on which nodes they have been since the last report. */
void mh_roster_report(struct mh_roster *roster, struct mh_model *model, uint64_t now_usec);

/* The ward has been on this CPU since then; -1 for nobody knows. */
void mh_roster_sight(const struct mh_roster *roster, struct mh_ward *ward, int cpu, uint64_t at_usec);

static inline bool mh_ward_is_astray(const struct mh_ward *ward)
{
    return ward->post && ward->cpu >= 0 && !mh_idset_has(ward->post, ward->cpu);
}

struct mh_berth {
    int cpu;                       /* -1 if the post has no room */
    int crowd;                     /* with this many running there it would wait longer than where it is */
    const struct mh_ward *partner; /* a stray there that can change places with it, or NULL */
};

struct mh_berth mh_roster_find_berth(const struct mh_roster *roster, const struct mh_ward *ward,
                                     uint64_t now_usec);

/* Books what a nudge has cost. Returns whether it has earned the next, and otherwise puts that off. */
bool mh_ward_pay(struct mh_ward *ward, uint64_t cost_usec, uint64_t now_usec);
/* Whether its kind, which mostly sleep, would be too many for the post if they all woke at once. */
bool mh_roster_may_throng(const struct mh_roster *roster, const struct mh_ward *ward);
/* Takes a reading of such a ward, which pays for having waited longer at its post than it does elsewhere. */
void mh_ward_note_waiting(struct mh_ward *ward, uint64_t run_usec, uint64_t wait_usec, uint64_t now_usec);
/* A try has found it asleep. Returns after how much of its running it should be seen again. */
uint64_t mh_ward_await_waking(struct mh_ward *ward, uint64_t now_usec);
/* There was no room on `cpu`, which may be -1. */
void mh_ward_await_room(struct mh_ward *ward, int cpu, uint64_t now_usec);
