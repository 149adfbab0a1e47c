/* A managed group: a cgroup that opted in, with the descendants that are not groups of their own. */
#pragma once
#include "memherd/base/bucket.h"
#include "memherd/base/memory.h"
#include "memherd/model/curve.h"
#include "memherd/model/hold.h"
#include "memherd/model/protection.h"
#include "memherd/model/set.h"
#include "memherd/model/settings.h"
#include "memherd/model/source.h"
#include "memherd/model/tuning.h"

struct mh_usage {
    uint64_t resident_bytes;
    uint64_t hot_bytes;  /* seen in use within cold_after */
    uint64_t cold_bytes; /* watched for that long, and not used */
    /* Memory that the source can evict exactly, and that has not been seen in use for long. */
    uint64_t unused_anon_bytes;
    uint64_t unused_file_bytes;
};

/* The buckets of the age histogram. Each holds what has gone unused for at least its time. */
#define MH_AGES 10
extern const uint64_t mh_age_seconds[MH_AGES];
int mh_age_bucket(uint64_t unused_usec);

enum mh_duty {
    MH_DUTY_PLACE,
    MH_DUTY_RECLAIM,
    MH_DUTY_PROTECT,
    MH_DUTIES,
};
extern const char *const mh_duty_names[MH_DUTIES];

/* Rounds in which the kernel is left to judge memory whose use memherd cannot see. */
struct mh_probe_state {
    struct mh_page_id cursor; /* how far the cooling has got that begins a round under a blind source */
    uint64_t cooled_at_usec;  /* 0 until it is through */
    uint64_t pass;            /* the last that was begun, or 0 between rounds */
    uint64_t scan_bytes;      /* what the kernel may yet look at in it; 0 once it is over */
    uint64_t judged_bytes;    /* in this round */
    uint64_t taken_bytes;
    uint64_t ended_at_usec; /* the last round; 0 before the first */
    uint64_t left_bytes;    /* then */
    unsigned barren_rounds; /* in a row */
};

/* The page cache of a group's open files that nothing maps, where that is watched. */
struct mh_cache {
    bool is_awaited;  /* the group is new, and its files have yet to show any use */
    bool is_measured; /* for cold_after */
    bool is_ripe;     /* some has been watched page by page for a cold age */
    uint64_t bytes;
    uint64_t working_bytes;
    uint64_t unused_bytes;  /* for half of a cold age */
    uint64_t strayed_bytes; /* found in this cycle to have come back on another node, where MGLRU counts no
                               refault */
    struct mh_heat heat;
};

struct mh_cache_state {
    struct mh_curve curve;
    uint64_t needed_age_usec;
    uint64_t spare_bytes; /* that may go now */
    double share_a_byte;  /* of the group's time, that those would cost */
};

/* The beginning of a reclaim, as a check of the source. */
struct mh_trial {
    uint64_t began_at_usec; /* 0 while there is none */
    uint64_t bytes;         /* evicted since then */
    uint64_t back_bytes;
    bool has_failed; /* the one before */
    bool is_due;     /* even if reclaim has not paused */
};

/* The splitting of huge pages that are in use, a batch at a time. */
struct mh_thinning {
    double busy_share; /* of the time that the job runs, at its peak */
    uint64_t bytes;    /* that have been split */
    struct mh_page_id cursor;
    uint64_t at_usec;     /* of the last batch */
    uint64_t batch_bytes; /* 0 once that is judged */
    uint64_t lent_bytes;  /* the group's swap before it */
    uint64_t next_bytes;  /* 0 unless it has paid */
    unsigned failures;    /* in a row */
};

struct mh_reclaim_state {
    /* The group's, when the curve and the probe were begun. */
    uint64_t cold_after_usec;
    unsigned source_changes;

    struct mh_curve curve;
    struct mh_sweeps sweeps;
    struct mh_loss loss;
    struct mh_cache_state cache;
    uint64_t cold_age_usec;   /* nothing younger is evicted */
    uint64_t needed_age_usec; /* all that is older fits the budget, sweeps aside */
    uint64_t needed_bytes;
    uint64_t step_bytes;      /* the most for the next cycle: it starts small and doubles */
    uint64_t held_until_usec; /* after an error */
    uint64_t took_at_usec;
    uint64_t cycle_bytes; /* taken then */

    uint64_t
        leads_since_usec; /* from then on its source is chosen for reclaim, and not for placement; or 0 */
    struct mh_trial trial;
    unsigned fooled_count; /* the times that the source has failed its trials */

    struct mh_probe_state probe;
    uint64_t kept_bytes; /* unmeasured memory that outlasted the last round, so it is in use */
    /* The first and the last of the latest cycles in a row that had pages watched one by one. */
    uint64_t watch_began_usec;
    uint64_t watch_planned_usec;
    uint64_t evicted_at_usec;
    uint64_t unswappable_bytes; /* cold, but anonymous while swap cannot be used */
    uint64_t unswept_bytes;     /* paged out, and still in the swap cache */
    uint64_t lent_swap_bytes;   /* the swap that reclaim has filled, and can give back */
    uint64_t spared_swap_bytes; /* what it leaves free for other cgroups, which have limits */
    uint64_t incompressible_until_usec;
    uint64_t swapped_bytes;    /* since compression was last judged */
    uint64_t compressed_bytes; /* what zram and zswap took to hold that */
    bool cannot_aim;           /* this kernel's memory.reclaim cannot keep to file pages */
    struct mh_page_id cursor;
    struct mh_thinning thinning;
    struct mh_page_id hole_cursor;
    uint64_t lasting_hole_bytes; /* a whole pass has not freed them */

    /* What a source that evicts by generation is asked for. */
    bool wants_generations;
    bool delays_aging;
};

/* A group in which nothing happens is read ever less often. */
struct mh_rest {
    uint64_t period_usec; /* between readings; 0 for every cycle */
    uint64_t calm_since_usec;
    uint64_t calm_bytes; /* its size and its demand then */
    double calm_cpus;
};

/* While one of a group's sets is being placed, cycles come at short intervals. */
struct mh_hurry {
    uint64_t since_usec; /* 0 while there is none */
    bool has_moved;
    struct mh_backoff rest;
};

/* Where the daemon before this one had placed the set that a process led. */
struct mh_recalled_home {
    pid_t pid;
    uint64_t start_ticks;
    struct mh_idset nodes;
    double peak_cpus;
};

/* What that daemon knew, and this one has yet to find out for itself. */
struct mh_recalled {
    uint64_t working_bytes;
    MH_ARRAY(struct mh_recalled_home) homes;
};

/* One of a pod's. */
struct mh_container {
    uint64_t cgroup_id;
    char *name;
    uint64_t request_bytes; /* as in mh_pod_terms */
};

/* What users call a group and its parts. */
struct mh_names {
    char *name; /* NULL until it has been looked for; its path if it has no other */
    MH_ARRAY(struct mh_container) containers;
    uint64_t stamp; /* of its cgroups then */
    uint64_t changed_at_usec;
    uint64_t due_usec;
};

struct mh_tracker;
struct mh_turn;

/* Each part has one layer that writes it. Before the first reading, the daemon recalls saved state into them.
 */
struct mh_group {
    /* src/sample */
    uint64_t id; /* of its cgroup */
    char *path;
    int cgroup;                    /* an index into the model's cgroups */
    MH_ARRAY(uint64_t) cgroup_ids; /* all of its own, ascending */
    char *section;
    struct mh_group_settings settings;
    uint64_t found_at_usec;
    bool is_stale; /* not read through in this cycle, so nothing is done to its pages or threads */
    bool was_read; /* through, in any cycle */
    MH_ARRAY(struct mh_process *) processes; /* by pid */
    struct mh_turn *turn;

    bool has_counters; /* the memory controller is on */
    bool is_threaded;  /* which is one reason for it to be off */
    bool has_stall;    /* PSI is on */
    struct mh_memory_counters counters;
    uint64_t *charged_node_bytes;
    uint64_t scanned_at_usec; /* MGLRU's reclaim was last seen to have used up accessed bits */
    uint64_t refault_bytes;   /* since it was found */
    uint64_t most_anon_bytes; /* with shared memory and what is swapped, at any reading */
    double read_bytes;        /* that its processes have lately got from read(), while it had cache */
    uint64_t stall_usec;
    uint64_t cpu_usec;
    uint64_t read_at_usec;
    /* Between the last two readings; all 0 in a cycle that did not read them. */
    uint64_t elapsed_usec;
    uint64_t new_refault_bytes;
    uint64_t new_file_refault_bytes;
    uint64_t new_major_fault_bytes;
    uint64_t new_stall_usec;
    uint64_t new_cpu_usec;

    /* src/heat */
    struct mh_source source;
    unsigned source_changes;
    MH_ARRAY(struct mh_set) sets; /* but for their placement, which is the policy's and is carried over */
    bool is_measured;             /* the hot and cold figures hold */
    bool is_glimpsed;             /* but rest on too short a watch to give its working set */
    uint64_t watched_usec;
    uint64_t reading_gap_usec; /* between the last two readings of its samples */
    uint64_t watch_due_usec;   /* when the watch on its pages needs the next reading; 0 for never */
    uint64_t shifted_at_usec;  /* its mappings changed, or its hot memory grew, shrank or moved */
    struct mh_usage total;
    struct mh_usage *nodes;
    uint64_t working_bytes;       /* charged to it, and used within the cold age */
    uint64_t working_error_bytes; /* the standard error of that, where it comes from samples */
    uint64_t shared_cold_bytes;   /* cold, but mapped more than once or out of reach, so not paged out */
    uint64_t referenced_bytes;    /* used since it was cooled, at the least */
    uint64_t referenced_at_usec;
    uint64_t age_bytes[MH_AGES];
    struct mh_heat heat;
    struct mh_cache cache;
    uint64_t hidden_bytes; /* of mapped files, whose use the kernel's walks and reclaim ignore */
    uint64_t aged_at_usec; /* the last walk of a coarse source */
    uint64_t walk_count;
    int leading_node_id; /* the first to be walked */
    struct mh_tracker *tracker;

    /* src/policy */
    struct mh_recalled recalled;
    struct mh_reclaim_state reclaim;
    struct mh_protect_state protect;
    struct mh_rest rest;
    struct mh_hurry hurry;
    bool demotes_cold; /* a slow node has room, so nothing need be swapped */
    enum mh_hold holding[MH_DUTIES];

    /* src/act */
    uint64_t moved_bytes;
    uint64_t rushed_at_usec; /* memory was read ahead of a rush that lasted until then; 0 for never */
    uint64_t new_rush_bytes; /* that such rushes have taken back between its last two readings */

    /* src/daemon */
    struct mh_names names;
    bool is_paused;          /* it is measured, and its settings stay as they are */
    uint64_t warmed_at_usec; /* `warm` was at work until then; 0 for never */
    struct mh_bucket migrate_allowance;
    struct mh_bucket reclaim_allowance;
    uint64_t reclaimed_bytes;

    /* src/report */
    const char *held[MH_DUTIES];     /* why it was holding back in the cycle before, or NULL */
    const char *reported[MH_DUTIES]; /* the last of those that was logged */
    uint64_t reported_at_usec[MH_DUTIES];
    struct mh_source reported_source;

    /* src/model, for any layer that asks: mh_group_wake and the two after it. */
    unsigned owed_readings; /* in the next cycles, whatever its rest */
};

struct mh_process *mh_group_find_process(const struct mh_group *group, pid_t pid);
void mh_group_forget_names(struct mh_group *group);
/* "cgroup=PATH" for the log, and "workload=NAME" if the group, which may be NULL, has one. The caller frees
 * it. */
char *mh_group_log_fields(const struct mh_group *group, const char *path);
/* Whether one of its guests is being migrated, which reads all of its memory. */
bool mh_group_is_migrating(const struct mh_group *group);
bool mh_group_owns_cgroup(const struct mh_group *group, uint64_t cgroup_id);
/* What is resident beyond its `keep`. */
uint64_t mh_group_above_keep(const struct mh_group *group);

/* The first multiple of the period that is at least a quarter of it later. */
static inline uint64_t mh_next_beat(uint64_t after_usec, uint64_t period_usec)
{
    return ((after_usec + period_usec / 4) / period_usec + 1) * period_usec;
}

/* Has it read twice: the first reading after a rest averages over all of that. */
static inline void mh_group_wake(struct mh_group *group)
{
    group->owed_readings = 2;
}

static inline void mh_group_ask_for_reading(struct mh_group *group)
{
    group->owed_readings = MH_MAX(group->owed_readings, 1);
}

static inline void mh_group_note_reading(struct mh_group *group)
{
    group->was_read = true;
    group->owed_readings -= group->owed_readings > 0;
}

static inline bool mh_group_moves_pages(const struct mh_group *group)
{
    return group->settings.place != MH_PLACE_OFF || group->settings.tier;
}

static inline bool mh_group_reclaims_or_protects(const struct mh_group *group)
{
    return group->settings.reclaim != MH_RECLAIM_OFF || group->settings.protect != MH_PROTECT_OFF;
}

static inline bool mh_group_is_only_placed(const struct mh_group *group)
{
    return group->settings.place != MH_PLACE_OFF && !group->settings.tier &&
           !mh_group_reclaims_or_protects(group);
}

static inline bool mh_group_is_only_sized(const struct mh_group *group)
{
    return !mh_group_moves_pages(group) && !mh_group_reclaims_or_protects(group);
}

static inline bool mh_has_notable_holes(const struct mh_group *group)
{
    return group->counters.hole_bytes >= MH_NOTABLE_BYTES;
}

/* How long a source has to be able to see that memory has gone unused. */
static inline uint64_t mh_group_horizon_usec(const struct mh_group *group)
{
    return MH_MAX(group->reclaim.cold_age_usec, group->reclaim.needed_age_usec);
}

/* When it is to be read next. Groups with the same period are read together, which saves cycles. */
uint64_t mh_group_due_usec(const struct mh_group *group);

/* The mean of its sets' locality, weighted by their hot memory. NAN where that is unknown. */
double mh_group_locality(const struct mh_group *group, const struct mh_topology *topology);

/* Whether it is known which of its pages are hot, and not just how many. */
bool mh_group_knows_pages(const struct mh_group *group);
/* The working set, in pages that can be watched. The recalled one counts until the watch spans a cold age. */
uint64_t mh_group_working_bytes(const struct mh_group *group);
/* What it uses of its cache and tmpfs that nothing maps, by any sign. */
uint64_t mh_group_used_cache_bytes(const struct mh_group *group);
/* Whether the working set has been measured, by this daemon or by the one before. */
bool mh_group_knows_working_set(const struct mh_group *group);
/* Whether it has been watched for cold_after. */
bool mh_group_knows_cold(const struct mh_group *group);

/* Why the group's memory cannot be measured well enough to reclaim or protect it, if so. */
enum mh_hold mh_source_obstacle(const struct mh_group *group);
