/* The two kinds of setting, each of which is claimed, recorded, applied and undone. */
#pragma once
#include "memherd/act/actor.h"
#include "memherd/kernel/task.h"

/* Cgroups by id. */
struct mh_place_of_cgroup {
    uint64_t id;
    const char *path;
    int index; /* into the model's cgroups, where there is a model */
};

struct mh_cgroup_index {
    MH_ARRAY(struct mh_place_of_cgroup) list;
};

/* NULL if the cgroup is gone. */
const struct mh_place_of_cgroup *mh_cgroup_index_find(const struct mh_cgroup_index *index, uint64_t id);

/* Undoing returns how many settings it put back, or a negative errno. `cgroup` may be NULL. */

void mh_affinity_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index);
void mh_affinity_record(struct mh_actor *actor, const struct mh_model *model, const struct mh_action *action);
void mh_affinity_apply(struct mh_actor *actor, const struct mh_model *model, struct mh_action *action);
int mh_affinity_undo(const struct mh_actor *actor, const struct mh_affinity_record *record,
                     const struct mh_cgroup_index *index, const struct mh_pids *recorded);

void mh_protection_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index);
void mh_protection_record(struct mh_actor *actor, const struct mh_model *model,
                          const struct mh_action *action);
void mh_protection_apply(struct mh_actor *actor, const struct mh_model *model, struct mh_action *action);
/* For when the journal cannot be saved. Protection that is too high can end in an OOM kill, so an action that
 * would lower it is changed to put the administrator's value back. Returns whether it is such a one. */
bool mh_protection_give_up(struct mh_actor *actor, const struct mh_model *model, struct mh_action *action);
int mh_protection_undo(struct mh_actor *actor, struct mh_protection_record *record,
                       const struct mh_place_of_cgroup *cgroup);

/* unit.c: the part of a protection that systemd keeps. `fd` is the cgroup's, or negative if that has gone. */
void mh_unit_record(struct mh_actor *actor, struct mh_protection_record *record, const char *path);
void mh_unit_apply(struct mh_actor *actor, const struct mh_protection_record *record, int fd);
int mh_unit_undo(struct mh_actor *actor, struct mh_protection_record *record, int fd);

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
