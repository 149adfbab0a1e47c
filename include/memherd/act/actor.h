/* Carries out a plan, logs it, and can undo every setting that it made. An action that is marked as a dry
 * run is only logged. */
#pragma once
#include "memherd/act/guard.h"
#include "memherd/act/journal.h"
#include "memherd/act/retreat.h"
#include "memherd/act/shortage.h"
#include "memherd/kernel/cgroup.h"
#include "memherd/model/plan.h"

struct mh_actor {
    const struct mh_root *root;
    const struct mh_cgroupfs *fs;
    int dir_fd; /* the folder of the journal */
    char *boot_id;
    struct mh_journal journal;
    struct mh_guard guard;
    struct mh_retreat *retreat; /* only a daemon that acts has one */
    pthread_mutex_t lock; /* of the journal's protections, which the guard changes too; held only briefly */
    int writes_fd;        /* tells of writes to their files */
    struct mh_shortage shortage;
    pthread_mutex_t blocks_lock; /* of the next, and of a move of huge pages to a node with few free ones */
    uint64_t whole_after_usec[MH_MAX_NODES];
    bool stands_in;      /* the journal is another's, so it may only take protection back */
    bool cannot_suspend; /* the kernel's balancing */
    void *recent_lines;  /* dry runs and failures that need not be logged again yet */
    uint64_t lines_since_usec;
};

/* Returns 0, or the failure of reading the boot id. It has to be cleared either way. */
int mh_actor_init(struct mh_actor *actor, const struct mh_root *root, const struct mh_cgroupfs *fs,
                  int dir_fd);
void mh_actor_clear(struct mh_actor *actor);
/* These also take and give up the leases, which only the guard answers for. */
int mh_actor_start_guard(struct mh_actor *actor);
void mh_actor_stop_guard(struct mh_actor *actor);

/* Reads what an earlier daemon left. Returns 0, or a negative errno and in *cause why it cannot be used. */
int mh_actor_load_journal(struct mh_actor *actor, const char **cause);
/* Goes on with a journal that has been read: its protection and kernel balancing stay in force, to be managed
 * from the first cycle on, and guarded from now. Masks and drop-ins are put back. Returns 0, or a negative
 * errno, after which no cycle may run. */
int mh_actor_adopt(struct mh_actor *actor);
/* Reads the journal and starts the guard on it, but saves and undoes nothing. It fills `sketch`, an empty
 * model, with as much as that takes. Returns as loading does. */
int mh_actor_stand_in(struct mh_actor *actor, struct mh_model *sketch, const char **cause);
/* Then does what that guard calls for, until the descriptor can be read. */
void mh_actor_stand_watch(struct mh_actor *actor, struct mh_model *sketch, int until_fd);
void mh_sketch_clear(struct mh_model *sketch);
/* Puts back every setting that still has the value that memherd gave it, and adds them to *count. Returns 0,
 * or the negative errno of one that could not be put back and stays in the journal. The guard must not be
 * running. */
int mh_actor_undo_all(struct mh_actor *actor, size_t *count);

/* Tells the model which protection is memherd's own, and undoes what belongs to no managed
 * group any more. */
void mh_actor_claim(struct mh_actor *actor, struct mh_model *model);

/* Reclaims from protected groups, if the guard has found that nothing else frees memory. */
void mh_actor_make_amends(struct mh_actor *actor, const struct mh_model *model);

/* Switches kernel balancing back, suspends it (MH_BALANCING_AUTO) or switches it off. */
void mh_actor_set_balancing(struct mh_actor *actor, enum mh_balancing_mode wish);

/* Carries out the plan's changes of protection. None is made unless it was recorded. */
void mh_actor_apply_settings(struct mh_actor *actor, struct mh_model *model, struct mh_plan *plan);

/* 0 if the process is still the same one, and still in its cgroup. It is asked just before each action. */
int mh_actor_check_process(const struct mh_actor *actor, const struct mh_model *model,
                           const struct mh_process *process);

/* A parcel of pages that a thread of its own is moving. */
struct mh_shipment;

/* Takes the parcel's items. The model's processes and topology must stay as they are until it has landed. */
struct mh_shipment *mh_actor_ship(struct mh_actor *actor, const struct mh_model *model,
                                  struct mh_action *action, struct mh_parcel *parcel);
/* Takes from `room_bytes`, by node, what the shipment may yet need there. */
void mh_shipment_reserve(const struct mh_shipment *shipment, uint64_t *room_bytes);
/* Waits for it, adds to its action's results and its group's total, and frees it. Accepts NULL. */
void mh_shipment_land(struct mh_shipment *shipment);

/* One step of any kind of reclaim: the parcel if the action selects its pages, and else so many bytes. It
 * adds to the action's results, and returns 0 or the failure of a reading, after which no other step may
 * follow. */
int mh_actor_reclaim(const struct mh_actor *actor, struct mh_model *model, struct mh_action *action,
                     struct mh_parcel *parcel, uint64_t bytes);

/* One line for an action that is over, unless nothing came of it or it is no news. Returns whether it wrote.
 */
bool mh_actor_report(struct mh_actor *actor, const struct mh_model *model, const struct mh_action *action);

/* Sets the action's refault_usec, if it finds pages in the swap before the thread's CPU time reaches the
 * deadline. */
void mh_actor_time_swap(const struct mh_actor *actor, const struct mh_model *model, struct mh_action *action,
                        uint64_t deadline_cpu_usec);
