/* Fills the model in from the kernel. The sampler owns the groups, processes and sets in it. */
#pragma once
#include "memherd/kernel/cgroup_watch.h"
#include "memherd/kernel/kpage.h"
#include "memherd/kernel/zones.h"
#include "memherd/model/model.h"

#define MH_MAX_GROUPS 10000

/* Is called often while the sampler works. It may sleep, and returns for how long it has. */
typedef uint64_t (*mh_pacer)(void *context);

/* Each node's idle time at one moment. */
struct mh_idle_clock {
    uint64_t *ticks;
    uint64_t at_usec;
};

struct mh_sampler {
    const struct mh_root *root;
    const struct mh_cgroupfs *fs; /* NULL when one process is inspected */
    struct mh_model model;
    bool is_exact; /* every process's memory is counted, however long that holds it up */
    mh_pacer pace; /* may be NULL */
    void *pace_context;

    int idle_fd; /* or the negative errno of opening it */
    struct mh_kpage kpage;
    struct mh_zones zones;
    bool knows_zones;
    int lru_gen_error;    /* 0 if generations can be used */
    bool lru_gen_is_dear; /* its table lists so many cgroups that a reading is paid off before the next */
    bool has_too_many_groups;
    bool lacks_numa_maps;

    struct mh_cgroup_watch watch; /* whoever wants groups to rest opens it */
    bool is_watching; /* all that are or may lead to groups, so that what has no news need not be read */
    uint64_t discovered_at_usec;   /* 0 once the tree has changed */
    struct mh_tree_news tree_news; /* since then */
    uint64_t root_listed_at_usec;  /* 0 if it must be again */
    uint64_t leisure_usec;         /* what is left of this cycle's CPU time for cgroups outside the groups */
    size_t leisure_turn;           /* the one to go on with */
    bool has_unread_cgroups;
    uint64_t borrowed_usec;  /* CPU time that is not to be charged at once; the pacer takes this */
    uint64_t repaid_at_usec; /* instead the budget is less by MH_REPAYING_SHARE until then */
    struct mh_cgroup root_cgroup;

    uint64_t cycle;
    unsigned owed_cycles;
    struct mh_idle_clock cycle_clock;
    struct mh_idle_clock glance_clock;
    uint64_t own_cpu_usec;
    double sample_cost_usec; /* of reading one sample; 0 until that is known */
};

#define MH_REPAYING_SHARE 0.2

static inline bool mh_sample_is_repaying(const struct mh_sampler *sampler)
{
    return sampler->model.now_usec < sampler->repaid_at_usec;
}

/* Returns 0, or the negative errno of trouble. It has to be closed either way. */
int mh_sampler_open(struct mh_sampler *sampler, const struct mh_root *root, const struct mh_cgroupfs *fs);
void mh_sampler_close(struct mh_sampler *sampler);

/* Between cycles: takes the kernel's news of the cgroups, and a few figures of the host and of the groups
 * that rest. Returns whether a cycle is called for. */
bool mh_sample_glance(struct mh_sampler *sampler);
/* When the next glance is due, unless the watch has news sooner. */
uint64_t mh_sample_glance_due_usec(const struct mh_sampler *sampler);
/* Has everything read again, as the configuration has changed. */
void mh_sample_stir_all(struct mh_sampler *sampler);

/* Starts a cycle: the clock, the topology, and how full and how busy each node is. Returns 0, or a
 * negative errno and in *error a message, which the caller frees. */
int mh_sample_host(struct mh_sampler *sampler, char **error);

/* The source that can serve a wish, or MH_SOURCE_AUTO and in *lack why none can, with the fix. */
enum mh_cold_source mh_sample_choose_source(const struct mh_sampler *sampler, enum mh_cold_source wanted,
                                            const char **lack);

/* Reads how full one node is again. */
void mh_sample_node_memory(struct mh_sampler *sampler, int node);

/* What the configuration says about one cgroup. Settings make it a group of its own; without them it
 * belongs to its parent's group unless it has opted out. */
struct mh_choice {
    const char *section;
    const struct mh_group_settings *settings;
    bool opted_out;
    bool may_lead_to_group; /* the configuration could take a descendant */
};
typedef struct mh_choice (*mh_chooser)(const char *path, const char *attribute, bool below_opt_out,
                                       void *context);

/* Brings the cgroups, their settings and the list of groups up to date. Returns 0 or a negative errno, after
 * which nothing must be done in this cycle. */
int mh_sample_cgroups(struct mh_sampler *sampler, mh_chooser choose, void *context);

/* Does that between cycles, after taking the kernel's news. A cycle must follow. */
void mh_sample_find_groups(struct mh_sampler *sampler, mh_chooser choose, void *context);

/* Reads the counters, threads and memory of the groups that are due, and marks the rest as stale. They share
 * the time until the thread's CPU clock passes `cpu_deadline_usec`. Returns whether that was enough. */
bool mh_sample_groups(struct mh_sampler *sampler, uint64_t cpu_deadline_usec);

/* Instead of those two: one group that holds just this process. -ESRCH if there is none. */
int mh_sample_lone_process(struct mh_sampler *sampler, pid_t pid, const struct mh_group_settings *settings);

/* The kernel keeps a cgroup's generations, so the lru_gen source can go on where another daemon left off.
 * That takes the number of its walks, once the group has its aged_at_usec and watched_usec back. */
unsigned mh_sample_walk_count(const struct mh_group *group);
void mh_sample_resume_walks(struct mh_group *group, unsigned walk_count);

/* Adds up, by node, what the group's processes map, from the last reading of their mappings. */
void mh_sample_mapped_bytes(const struct mh_group *group, const struct mh_topology *topology,
                            uint64_t *bytes);

/* What has happened to a group since this cycle's reading of its counters. */
struct mh_distress {
    uint64_t refault_bytes;
    uint64_t stall_usec;
    bool was_aged; /* by the kernel, so a page that reads as idle may have been used */
};

struct mh_distress mh_sample_distress(const struct mh_sampler *sampler, const struct mh_group *group);
