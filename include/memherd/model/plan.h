/* What the policy wants done in one cycle, and why. It points into the model, and is void once that
 * has been sampled again. */
#pragma once
#include "memherd/base/open_file.h"
#include "memherd/model/model.h"

enum mh_action_kind {
    MH_ACTION_CONFINE, /* give threads `cpus` as their post */
    MH_ACTION_RELEASE, /* take threads' posts away */
    MH_ACTION_TRACE,   /* find which of a set's threads use which memory */
    MH_ACTION_MOVE,    /* bring a set's hot pages to their targets */
    MH_ACTION_DEMOTE,  /* take `bytes` of its unused pages off `node` */
    MH_ACTION_EVICT,   /* watch a group's pages, and page out those that stay unused */
    MH_ACTION_RETIRE,  /* evict from the oldest generation of a cgroup on one node */
    MH_ACTION_COOL,    /* put all of a group's mapped pages on the inactive lists */
    MH_ACTION_PROBE,   /* take what a cgroup's inactive lists hold, in small steps of memory.reclaim */
    MH_ACTION_TRIM,    /* free a cgroup's swap cache, through memory.reclaim */
    MH_ACTION_DROP,    /* watch the cache of a group's open files, and evict what stays unused */
    MH_ACTION_SPLIT, /* split huge pages that have holes, which frees those; or so many `bytes` of whole ones
                      */
    MH_ACTION_PROTECT, /* set a cgroup's memory.min or memory.low */
};

struct mh_confined_thread {
    const struct mh_process *process;
    struct mh_thread *thread;
};

struct mh_action {
    enum mh_action_kind kind;
    bool dry_run;
    size_t number; /* its place in a recorded plan, from 1 */
    struct mh_reason reason;
    struct mh_group *group; /* NULL for the protection of an ancestor */
    struct mh_set *set;
    int cgroup;
    uint64_t bytes;           /* the most to reclaim; the protection */
    uint64_t expected_bytes;  /* to be moved or reclaimed, going by the sample */
    struct mh_page_id cursor; /* where the pass over the pages goes on; afterwards, where it has got to */

    /* CONFINE, RELEASE */
    MH_ARRAY(struct mh_confined_thread) threads;
    const struct mh_idset *cpus; /* one of the model's masks */

    /* MOVE, DEMOTE */
    const struct mh_idset *targets; /* one of the model's masks */
    uint64_t age_usec;              /* for which a page must be watched, at the least */
    uint64_t since_usec; /* in a trade, which tells warm pages from warmer ones: earlier use does not count */
    struct mh_page_id file_cursor; /* as the cursor, for the cache of its files */
    bool moves_all;                /* nearly all is hot, or use cannot be measured */
    bool is_check;                 /* a trace that need only show whether the split still holds */
    bool is_first_trace;           /* or the one that is to confirm it */
    bool is_exchange;              /* another move makes room on its targets */
    bool keeps_headroom;           /* see mh_tier_headroom */

    /* DEMOTE, and all that reclaim */
    int node; /* or -1 for any */
    enum mh_memory_kind memory_kind;
    uint64_t swap_bytes;  /* the most that may go to swap */
    uint64_t watch_bytes; /* how much more memory to start watching */
    uint64_t step_bytes;  /* the most for one write of a probe */
    bool times_swap;      /* read a few pages back afterwards */
    uint64_t scan_bytes;  /* the most that the kernel may look at for it */

    /* PROTECT */
    enum mh_protection protection;

    /* How it went. */
    size_t done_threads;
    uint64_t stall_usec;
    uint64_t asked_bytes;
    uint64_t done_bytes;
    uint64_t swapped_bytes;
    uint64_t scanned_bytes;
    uint64_t split_bytes;      /* of whole huge pages */
    uint64_t compressed_bytes; /* the growth of zram and zswap meanwhile */
    uint64_t read_back_bytes;
    uint64_t refault_usec; /* what one of those took; 0 if none was timed */
    uint64_t first_refault_usec;
    bool is_complete; /* it has been through all of the memory */
    bool is_waiting;  /* for pages that it watches */
    bool lacks_room;
    bool lacks_blocks; /* the room that there is holds no huge page */
    int error;
};

/* Whether it takes memory that the job may want back. */
static inline bool mh_action_takes(const struct mh_action *action)
{
    return action->kind == MH_ACTION_EVICT || action->kind == MH_ACTION_RETIRE ||
           action->kind == MH_ACTION_PROBE || action->kind == MH_ACTION_TRIM ||
           action->kind == MH_ACTION_DROP;
}

/* The swap cache was counted as evicted when it was paged out. */
static inline bool mh_action_evicts(const struct mh_action *action)
{
    return mh_action_takes(action) && action->kind != MH_ACTION_TRIM;
}

static inline bool mh_action_reclaims(const struct mh_action *action)
{
    return mh_action_takes(action) || action->kind == MH_ACTION_COOL || action->kind == MH_ACTION_SPLIT;
}

static inline bool mh_action_moves(const struct mh_action *action)
{
    return action->kind == MH_ACTION_MOVE || action->kind == MH_ACTION_DEMOTE;
}

/* Listing pages of which most are hot is a part of moving them, which the rate bounds in place of the budget.
 */
static inline bool mh_action_is_dense(const struct mh_action *action)
{
    return action->moves_all || (action->kind == MH_ACTION_MOVE &&
                                 2 * mh_set_hot_bytes(action->set) >= action->set->resident_bytes);
}

/* Whether src/heat selects its pages. The rest of reclaim leaves the choice to the kernel. */
static inline bool mh_action_selects(const struct mh_action *action)
{
    return mh_action_moves(action) || action->kind == MH_ACTION_EVICT || action->kind == MH_ACTION_COOL ||
           action->kind == MH_ACTION_SPLIT || action->kind == MH_ACTION_DROP;
}

/* The process that an action is about, or 0 for one on a whole cgroup. */
static inline pid_t mh_action_pid(const struct mh_action *action)
{
    if (action->set)
        return mh_set_leader(action->set);
    return action->threads.count ? action->threads.items->process->pid : 0;
}

struct mh_plan {
    MH_ARRAY(struct mh_action) actions;
};

/* Returns the plan's copy, which stays valid until the next is added. */
struct mh_action *mh_plan_add(struct mh_plan *plan, const struct mh_action *action, struct mh_reason reason);
/* Keeps the actions for which `stays` is true, in their order. */
void mh_plan_filter(struct mh_plan *plan, bool (*stays)(struct mh_action *action, void *context),
                    void *context);
void mh_plan_clear(struct mh_plan *plan);

/* Pages that have been selected, ready to be moved or evicted in one step. */
struct mh_parcel_item {
    struct mh_process *process;
    uint64_t page; /* in the process's address space */
    uint32_t pages;
    int node; /* to move it to */
    int from_node;
    bool is_shared;
    bool is_swap_backed;
};

struct mh_parcel {
    MH_ARRAY(struct mh_parcel_item) items;
    uint64_t bytes;
    struct mh_open_file file; /* for cache, whose items have pages of this and no process */
};

/* Brings together the items that one system call can take. */
void mh_parcel_sort(struct mh_parcel *parcel);
/* How many items from `first` on are such a batch. */
size_t mh_parcel_batch(const struct mh_parcel *parcel, size_t first);

/* Pages of one process on one node, which are moved to another and straight back. */
struct mh_bounce {
    struct mh_parcel parcel;
    int away_node;
    uint64_t stall_usec; /* the longest that one was out of reach; 0 if none was */
};
