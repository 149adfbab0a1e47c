/* Fills the model in from the kernel. The sampler owns the groups, processes and sets in it. */
#pragma once
#include "memherd/kernel/cgroup.h"
#include "memherd/kernel/kpage.h"
#include "memherd/kernel/zones.h"
#include "memherd/model/model.h"

#define MH_MAX_GROUPS 10000

struct mh_sampler {
    const struct mh_root *root;
    const struct mh_cgroupfs *fs; /* NULL when one process is inspected */
    struct mh_model model;

    int idle_fd; /* or the negative errno of opening it */
    struct mh_kpage kpage;
    struct mh_zones zones;
    int lru_gen_error; /* 0 if generations can be used */
    bool has_too_many_groups;
    bool lacks_numa_maps;

    uint64_t *idle_ticks; /* by node */
    uint64_t own_cpu_usec;
    double sample_cost_usec; /* of reading one sample; 0 until that is known */
    size_t next_group;       /* whose turn it is when the budget is short */
};

void mh_sampler_open(struct mh_sampler *sampler, const struct mh_root *root, const struct mh_cgroupfs *fs);
void mh_sampler_close(struct mh_sampler *sampler);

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
};
typedef struct mh_choice (*mh_chooser)(const char *path, bool below_opt_out, void *context);

/* Finds the cgroups, the groups and their processes, and reads their counters and threads. Returns 0 or
 * a negative errno; after a failure the model holds no group. */
int mh_sample_groups(struct mh_sampler *sampler, mh_chooser choose, void *context);
/* Instead of that: one group that holds just this process. -ESRCH if there is none. */
int mh_sample_lone_process(struct mh_sampler *sampler, pid_t pid, const struct mh_group_settings *settings);

/* Reads where the groups' memory is and what has been used, in turns, until the thread's CPU clock passes
 * `cpu_deadline_usec`. Returns whether every group that was due had its turn. */
bool mh_sample_memory(struct mh_sampler *sampler, uint64_t cpu_deadline_usec);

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
