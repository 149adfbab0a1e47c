/* All that memherd knows about the host. src/sample and src/heat fill it in, and the policy decides from it.
 */
#pragma once
#include "memherd/base/generations.h"
#include "memherd/base/idpool.h"
#include "memherd/model/group.h"
#include "memherd/model/qos.h"
#include "memherd/model/tuning.h"

struct mh_protection_value {
    uint64_t current_bytes;
    uint64_t admin_bytes; /* what it would be without memherd */
    bool is_contested;    /* another manager keeps writing it */
};

/* What src/sample last read of a cgroup's own settings, before those of its ancestors are applied. */
struct mh_cgroup_reading {
    int watch;        /* what stands for it in the kernel's news; 0 for nothing, -1 if it is out of reach */
    bool was_entered; /* by a process, perhaps */
    int depth;        /* how much was read */
    uint64_t at_usec; /* 0 once it has changed */
    uint64_t usage_cycle;
    const struct mh_idset *cpus; /* NULL where the controller is off */
    const struct mh_idset *memory_node_ids;
    uint64_t limit_bytes;
    uint64_t swap_room_bytes;
    unsigned memcg_id;     /* in MGLRU's table; 0 until all of that has been read */
    uint64_t table_offset; /* about where it was in that */
};

/* What src/sample knows of a cgroup's place in the tree. */
struct mh_cgroup_entry {
    char *attribute; /* trusted.memherd, or NULL */
    bool is_seen;    /* the attribute has been read, and whether it has children */
    bool has_children;
    bool must_list;            /* its children may not be those in the model */
    uint64_t examined_at_usec; /* when it was last seen with a watch asked for; 0 for never */
};

struct mh_cgroup {
    uint64_t id;
    char *path;
    int parent;             /* -1 at the top */
    struct mh_group *group; /* NULL if it is not managed */
    bool is_opted_out;      /* itself, or with an ancestor */
    bool leads_to_group;    /* it is managed, or a descendant is */
    struct mh_pod_terms pod;

    /* The rest is read for those, the protection and usage also for their children, and the limits for all.
     */
    const struct mh_idset *cpus; /* its effective cpuset; these belong to the model */
    const struct mh_idset *memory_node_ids;
    bool has_memory;
    bool has_protection;
    bool is_leaf; /* memory.reclaim here reaches nothing outside the group, and no protected child */
    uint64_t usage_bytes;
    struct mh_memory_counters counters; /* of a leaf that may be reclaimed, or is a pod's */
    struct mh_generations *generations; /* by node, if they were read in this cycle */
    uint64_t cold_anon_bytes;           /* its own; src/heat's */
    uint64_t limit_bytes;
    uint64_t swap_room_bytes;
    struct mh_protection_value protection[MH_PROTECTIONS];
    struct mh_pledge pledge;
    bool is_tight;        /* its limit could be reached before the guard can take hard protection back */
    bool gives_way;       /* memory is short, and it goes without that so that others need not */
    uint64_t spare_bytes; /* what may still be reclaimed above the administrator's protection */
    struct mh_cgroup_reading reading;
    struct mh_cgroup_entry entry;
};

struct mh_node_state {
    struct mh_node_memory memory;
    struct mh_idset cpus; /* online and not isolated */
    int cpu_count;
    double idle_cpus;
    double foreign_cpus; /* the load that memherd does not steer, smoothed by the policy */
};

/* The trade of lukewarm pages on fast nodes for those in use on slow ones. */
struct mh_trading {
    double slow_share;        /* of the memory in use, before the last */
    bool has_traded;          /* and that is yet to be judged */
    uint64_t began_at_usec;   /* its first half, the demotion; 0 once that is over */
    uint64_t held_until_usec; /* the second half waits for that */
    uint64_t turned_at_usec;  /* from the first to the second */
    struct mh_backoff rest;
};

/* Of the kernel's balancing. */
struct mh_suspension {
    uint64_t turn_at_usec; /* from then on, even a little other load ends it */
    bool is_wanted;
    struct mh_backoff rest;
};

struct mh_model {
    uint64_t now_usec;
    uint64_t page_bytes;
    uint64_t huge_page_bytes; /* of a transparent one, from 2 to 512 MiB; 0 if the kernel has none */
    struct mh_daemon_settings settings;

    struct mh_topology topology;
    struct mh_node_state *nodes;
    struct mh_idset isolated_cpus;
    MH_ARRAY(float) busy_shares; /* by CPU; only where a node has several caches */
    double own_cpus;
    size_t steered_count; /* of sets, when the foreign load was last measured */
    struct mh_host_memory memory;
    struct mh_swap_timing swap_timing; /* the policy's */
    struct mh_suspension suspension;   /* the policy's */
    struct mh_trading trading;         /* the policy's, as the next three are */
    bool is_hurried;                   /* the next cycle is to come after a short interval */
    bool is_early;                     /* this one has, so what is counted in cycles does not advance */
    uint64_t counted_at_usec;          /* the last that was not */
    bool kernel_balancing;
    bool recursive_protection;
    bool charges_hugetlb;
    bool has_mglru;
    bool misses_old_files;   /* its walks do not show whether a mapped file's old pages are in use */
    bool misses_later_nodes; /* or any use on a node other than the first that is walked */
    bool lacks_memory_reclaim;
    bool has_no_swappiness;
    bool is_tight;    /* memory could run out before the guard can take hard protection back */
    bool wastes_swap; /* and any protection would have the swap filled with pages that hardly compress */

    MH_ARRAY(struct mh_cgroup) cgroups; /* every one, each before its descendants */
    MH_ARRAY(struct mh_group *) groups; /* by id */
    struct mh_idpool masks;             /* of CPUs and of nodes */
};

static inline int mh_node_core_count(const struct mh_model *model, int node)
{
    return mh_topology_core_count(&model->topology, &model->nodes[node].cpus);
}

/* A shorter watch than this shows only a part of a working set that is used at random. */
static inline uint64_t mh_group_glimpse_usec(const struct mh_model *model, const struct mh_group *group)
{
    return MH_MIN(group->settings.cold_after_usec / 2, MH_STEADY_INTERVALS * model->settings.interval_usec);
}

/* No folio crosses a multiple of this. */
static inline uint64_t mh_model_chunk_bytes(const struct mh_model *model)
{
    return MH_MAX(model->huge_page_bytes, MH_GRAIN_BYTES);
}

/* The least that can be moved or evicted of the group without cutting a folio. */
static inline uint64_t mh_group_grain_bytes(const struct mh_model *model, const struct mh_group *group)
{
    bool has_huge_pages = group->counters.huge_bytes || group->counters.huge_file_bytes;
    return has_huge_pages ? mh_model_chunk_bytes(model) : MH_GRAIN_BYTES;
}

/* A copy that lasts until the masks are swept or forgotten. Equal sets give the same pointer. */
const struct mh_idset *mh_model_keep_mask(struct mh_model *model, const struct mh_idset *mask);
/* Once there are many, drops those that no cgroup, set or thread has. */
void mh_model_sweep_masks(struct mh_model *model);
void mh_model_forget_masks(struct mh_model *model);

/* How much can be reclaimed from a cgroup before it or an ancestor reaches the administrator's
 * protection, and the booking of what has been. */
uint64_t mh_model_spare_bytes(const struct mh_model *model, int cgroup);
void mh_model_spend_spare(struct mh_model *model, int cgroup, uint64_t bytes);
/* The usage of a group at which it reaches that or `keep`. */
uint64_t mh_model_floor_bytes(const struct mh_model *model, const struct mh_group *group);

/* What memory.swap.max leaves a cgroup, there and above, and its booking. */
uint64_t mh_model_swap_room(const struct mh_model *model, int cgroup);
void mh_model_spend_swap(struct mh_model *model, int cgroup, uint64_t bytes);

/* NULL if there is none. */
struct mh_group *mh_model_find_group(const struct mh_model *model, uint64_t id);

/* The swap that swap_limit leaves free. */
uint64_t mh_model_swap_floor_bytes(const struct mh_model *model);

/* What has had to be brought back between two readings of a cgroup's counters. */
uint64_t mh_model_refault_bytes(const struct mh_model *model, const struct mh_memory_counters *before,
                                const struct mh_memory_counters *after);

/* What the daemon before this one had for a set, or NULL. The second gives that to the set, only once. */
struct mh_recalled_home *mh_group_recalled_home(const struct mh_group *group, const struct mh_set *set);
void mh_group_recall_home(struct mh_model *model, struct mh_group *group, struct mh_set *set);

/* The index after the last descendant of the group's cgroup. */
int mh_model_subtree_end(const struct mh_model *model, const struct mh_group *group);

/* `group` is declared as each group in turn. */
#define MH_EACH_GROUP(group, model)      \
    MH_EACH(group_slot, (model)->groups) \
        for (struct mh_group * (group) = *group_slot; (group); (group) = NULL)

/* Whether the kernel's balancing is on, or will be again. */
static inline bool mh_has_balancing(const struct mh_model *model)
{
    return model->kernel_balancing || model->suspension.is_wanted;
}
