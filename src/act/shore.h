/* What the parts of the retreat share. All of it is under the retreat's lock, unless it says otherwise. */
#pragma once
#include "memherd/act/retreat.h"
#include "memherd/model/ledger.h"
#include "memherd/model/tide.h"

#define MH_HOLDER_PRIORITY 1
#define MH_MOVER_PRIORITY 2

/* Page cache looks spare until it is read again. A task that is bound to its node has no other place for it.
 */
struct mh_squeeze {
    uint64_t counted_at_usec; /* 0 while the node has free memory */
    uint64_t refaulted_pages; /* by then */
    bool is_suspected;        /* and nobody knows whether a task is bound there */
    uint64_t cleared_until_usec;
    uint64_t until_usec; /* for so long the node's cache is no room */
    uint64_t owed_bytes; /* additions that have yet to make way for it */
};

/* A node that pages were moved to or from. */
struct mh_shore {
    int node_id;
    struct mh_tide tide;
    struct mh_squeeze squeeze;
    uint64_t read_at_usec;
    uint64_t calm_bytes; /* free on the host, at the least, for the reading to stand */
    uint64_t arriving_bytes;
    uint64_t leaving_bytes;
    uint64_t departed_bytes;
    uint64_t list_bytes;      /* of its freed pages, what the CPUs may keep to themselves */
    uint64_t overshoot_bytes; /* what may still go beyond the additions, to make up for those */
    uint64_t overshoots_until_usec;
    uint64_t barred_until_usec;
    uint64_t bar_usec;
    bool is_given_up;      /* all additions go */
    uint64_t untold_bytes; /* taken back, and not yet logged */
};

struct mh_mover {
    struct mh_retreat *retreat;
    pthread_t thread;
    atomic_int tid; /* 0 unless it runs */
    bool is_started;
    atomic_bool is_busy;
};

struct mh_retreat {
    const struct mh_root *root;
    struct mh_guard *guard;
    int dir_fd;
    int cpu_count;
    struct mh_mover *movers;               /* the guard's own, as the next are */
    struct mh_holders *holders;            /* NULL until a node is watched */
    atomic_bool is_in_peril;               /* as it was last found */
    atomic_uint_least64_t held_until_usec; /* the holders let go then, at the latest */
    atomic_bool must_stop;

    pthread_mutex_t lock; /* for the rest */
    struct mh_ledger ledger;
    MH_ARRAY(struct mh_shore) shores;
    bool was_vain;      /* the last errand has moved nothing */
    double timed_bytes; /* of recent moves */
    double timed_usec;
    struct mh_idset bound_ids; /* the nodes that tasks are bound to */
    uint64_t bound_until_usec; /* for so long that is taken to hold */
};

/* Makes pointers to other shores void. */
struct mh_shore *mh_shore_of(struct mh_retreat *retreat, int node_id);
/* To be called when memherd has added to it. */
void mh_shore_note_addition(struct mh_retreat *retreat, struct mh_shore *shore);
/* Reads the node, and returns how much has to leave it now. */
uint64_t mh_shore_read_lack(struct mh_retreat *retreat, struct mh_shore *shore);
/* Whether a node is about to run out that tasks are bound to, or may be. */
bool mh_shores_are_in_peril(const struct mh_retreat *retreat);
/* Whether it has to be found out which nodes tasks are bound to. */
bool mh_shores_need_bound(const struct mh_retreat *retreat);
/* Lets go of the lock meanwhile. */
void mh_shores_find_bound(struct mh_retreat *retreat, bool is_thorough);
/* How many threads move pages. */
int mh_shores_mover_count(const struct mh_retreat *retreat);

/* Whether some of the additions to the node have a place to go. */
bool mh_movers_can_relieve(struct mh_retreat *retreat, const struct mh_shore *shore);
/* Sets is_in_peril, and returns it. */
bool mh_movers_judge(struct mh_retreat *retreat);
/* Moves pages until no node lacks room. */
void mh_movers_work(struct mh_retreat *retreat, uint64_t deadline_usec);
/* The rest without the lock. */
void mh_movers_send(struct mh_retreat *retreat, uint64_t lacking_bytes);
void mh_movers_join(struct mh_retreat *retreat);

/* Once called, they take every CPU that the movers leave, while there is peril and until held_until_usec. */
struct mh_holders *mh_holders_new(const struct mh_retreat *retreat);
void mh_holders_call(struct mh_holders *holders);
/* After must_stop. */
void mh_holders_free(struct mh_holders *holders);
