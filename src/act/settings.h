/* The two kinds of setting, each of which is claimed, recorded, applied and undone. */
#pragma once
#include "memherd/act/actor.h"
#include "memherd/kernel/task.h"

/* Cgroups by id. */
struct mh_place_of_cgroup {
    uint64_t id;
    const char *path;
    int index; /* into the model's cgroups */
};

struct mh_cgroup_index {
    MH_ARRAY(struct mh_place_of_cgroup) list;
};

/* NULL if the cgroup is gone. */
static inline const struct mh_place_of_cgroup *mh_cgroup_index_find(const struct mh_cgroup_index *index,
                                                                    uint64_t id)
{
    return MH_FIND(index->list, &id, mh_compare_u64);
}

/* Undoing returns how many settings it put back, or a negative errno. */

/* heirs.c: gives threads their own masks back, and those that inherited one of memherd's. The first lists
 * every thread in the journal, by tid. */
void mh_list_recorded(const struct mh_journal *journal, struct mh_pids *tids);
int mh_affinity_undo(const struct mh_actor *actor, const struct mh_affinity_record *record,
                     const struct mh_cgroup_index *index, const struct mh_pids *recorded);

/* NULL if there is none. */
struct mh_protection_record *mh_protection_find(const struct mh_journal *journal, uint64_t cgroup_id,
                                                enum mh_protection kind);
void mh_protection_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index);
void mh_protection_record(struct mh_actor *actor, const struct mh_model *model,
                          const struct mh_action *action);
void mh_protection_record_floors(struct mh_actor *actor, const struct mh_model *model);
void mh_protection_apply(struct mh_actor *actor, struct mh_model *model, struct mh_action *action);
/* For when the journal cannot be saved. Protection that is too high can end in an OOM kill, so an action that
 * would lower it is changed to put the administrator's value back. Returns whether it is such a one. */
bool mh_protection_give_up(const struct mh_model *model, struct mh_action *action);
/* Finds the cgroups of the records that were read from a file. Returns 0 or a negative errno. */
int mh_protection_locate(struct mh_actor *actor, const struct mh_cgroup_index *index);
/* The first marks the record as spent. */
int mh_protection_undo(struct mh_actor *actor, struct mh_protection_record *record);
void mh_protection_drop_spent(struct mh_actor *actor);
/* With the actor's lock held: gives the file this value, or the administrator's if that is higher. The value
 * must be in the journal, or be 0. Returns 0 or a negative errno. */
int mh_protection_hold(const struct mh_actor *actor, struct mh_protection_record *record, uint64_t bytes);
/* The watcher that writes a value again after someone has lowered it. Its context is the actor. */
uint64_t mh_protection_look(void *context, bool is_readable);

/* relief.c: tells the model where memory is too short for hard protection. */
void mh_shortage_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index);
/* pledges.c: before protection is written, has the guard watch the model's pledges, and judges those that
 * have risen. */
void mh_shortage_prepare(struct mh_actor *actor, const struct mh_model *model);
void mh_shortage_clear(struct mh_shortage *shortage);
/* bequest.c: where no cycle has made a model, a sketch stands for it. The first lists the cgroups in it. The
 * second takes their pledges from a journal that has been located, and has the guard watch those. Both return
 * 0 or a negative errno. */
int mh_sketch_list(const struct mh_actor *actor, struct mh_model *sketch);
int mh_sketch_inherit(struct mh_actor *actor, struct mh_model *sketch);
/* shortage.c: the watchers. Their context is the actor. */
uint64_t mh_shortage_look(void *context, bool is_readable);
uint64_t mh_shortage_admit_writers(void *context, bool is_readable);

int mh_unit_undo(struct mh_actor *actor, struct mh_protection_record *record);

/* Logs that `count` settings of a cgroup were put back, if any were. */
void mh_report_undo(const struct mh_place_of_cgroup *cgroup, const char *setting, int count,
                    const char *reason);
/* Keys of the lines that are about no cgroup. */
enum {
    MH_NEWS_OF_SAVING = 1,
    MH_NEWS_OF_BALANCING,
    MH_NEWS_OF_SYSTEMD,
};

/* Whether a line with this key should be logged: the same one is, at most once a minute. */
bool mh_report_is_news(struct mh_actor *actor, uint64_t key);
