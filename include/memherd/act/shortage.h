/* Where hard protection could end in an OOM kill: on the host, on each node, and under each cgroup that has
 * it below. */
#pragma once
#include "memherd/kernel/cgroup.h"
#include "memherd/kernel/room.h"

#include <stdatomic.h>

/* A group's cgroup. Protection that goes to its anonymous memory keeps no page cache from the kernel. */
struct mh_holder {
    uint64_t id;
    char *path;
    uint64_t bytes;
    uint64_t most_bytes;  /* its whole pledge */
    uint64_t worth_bytes; /* the headroom that the scope would gain without it, when last weighed */
    bool gives_way;       /* it goes without, so that the others need not */
};

/* The lease on a cgroup's memory.max. */
struct mh_latch {
    int fd;
    bool has_fd;
    bool is_set;
    uint64_t opened_at_usec; /* a writer was let in, and has yet to leave; else 0 */
};

/* Memory can look swappable and not be: it is pinned, the swap refuses it, or it takes as much room in zram.
 * Only reclaim finds that out. */
struct mh_swap_trust {
    struct mh_swap_effort effort; /* when it last had success */
    uint64_t read_at_usec;
    uint64_t vain_bytes; /* tried since then */
    uint64_t pool_bytes; /* at that reading */
    uint64_t open_bytes; /* all that it may try; 0 until that matters */
};

struct mh_scope {
    uint64_t id; /* of the cgroup; 0 for the host or a node */
    int node_id; /* -1 if it is none */
    char *path;
    int watches[2]; /* of memory.max and memory.high */
    struct mh_latch latch;

    uint64_t hard_bytes;   /* all memory.min below it, whether in force or held back */
    uint64_t growth_bytes; /* the most that its CPUs can fill in a second */
    uint64_t swap_room_bytes;
    MH_ARRAY(struct mh_holder) holders; /* by id */

    /* What a closer look found, less what may have gone since. */
    uint64_t uncached_bytes; /* of hard_bytes */
    uint64_t swappable_bytes;
    uint64_t swap_left_bytes; /* for protected and other memory alike */
    uint64_t searched_at_usec;
    struct mh_swap_trust trust;

    struct mh_room room;       /* at the last look */
    uint64_t least_free_bytes; /* what is left of its free memory, at the least */
    uint64_t unused_bytes;     /* the host's free pages then */
    uint64_t due_usec;

    bool is_void;     /* there is no hard protection below it */
    bool wastes_swap; /* nor soft, which would leave the swap to pages that hardly compress */
    uint64_t voided_at_usec;
    uint64_t owed_bytes;       /* the headroom that those who give way must be worth */
    uint64_t tight_until_usec; /* until then some or all go without; 0 if none does */
};

struct mh_amends {
    uint64_t bytes;
    int node_id; /* the one that is short; -1 for the host */
};

/* What the guard uses of it is under the actor's lock. */
struct mh_shortage {
    MH_ARRAY(struct mh_scope) scopes; /* by id and node */
    int writes_fd;                    /* tells of writes to their limits */
    int leases_fd;                    /* and of those that are about to be made */
    uint64_t pause_usec;
    bool is_news;            /* a scope has been voided or lifted since the model was told */
    atomic_bool has_call;    /* some of its holders may get their protection back before the next cycle */
    struct mh_amends amends; /* or they have to give up memory */
    int call_fd;             /* an eventfd of another's, signalled when that is set; or -1 */
};

/* The arithmetic, apart from any reading. */
uint64_t mh_scope_headroom(const struct mh_scope *scope);
/* The headroom that the guard needs to be in time. */
uint64_t mh_scope_need(const struct mh_scope *scope);
/* How long the guard may sleep; 0 if it cannot be in time. */
uint64_t mh_scope_sleep_usec(const struct mh_scope *scope);
/* Has holders give way that are worth `bytes`, or all that are worth anything. It starts with those that give
 * up the least for it. Returns whether any holder is left. */
bool mh_scope_choose(struct mh_scope *scope, uint64_t bytes);
/* Takes a new reading. */
void mh_scope_follow(struct mh_scope *scope, const struct mh_room *room);
void mh_swap_trust_follow(struct mh_swap_trust *trust, const struct mh_swap_effort *effort,
                          uint64_t now_usec);
/* The growth of the pool from pages that hardly compress; 0 until it is notable. */
uint64_t mh_swap_wasted_bytes(const struct mh_swap_trust *trust);
/* The host and its nodes all see the same pool. */
void mh_shortage_forget_waste(struct mh_shortage *shortage);
bool mh_swap_trust_is_lost(const struct mh_swap_trust *trust);

/* Reads the room, and takes a closer look if the headroom is near to what is wanted. What cannot be read
 * counts as none. */
void mh_scope_measure(struct mh_scope *scope, const struct mh_root *root, const struct mh_cgroupfs *fs,
                      uint64_t wanted_bytes);
/* For the host or a node, from the host's free pages alone: how long the guard may sleep, or 0 if it has to
 * measure. */
uint64_t mh_scope_estimate(struct mh_scope *scope, uint64_t unused_bytes);
/* Sets each holder's worth. */
void mh_scope_weigh(struct mh_scope *scope, const struct mh_root *root, const struct mh_cgroupfs *fs);
/* Whether those that do not give way have memory on the node that the kernel could take if they did. */
bool mh_scope_is_exposed(const struct mh_scope *scope, const struct mh_root *root,
                         const struct mh_cgroupfs *fs);
