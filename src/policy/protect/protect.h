#pragma once
#include "memherd/model/plan.h"

/* Protection equal to a limit leaves the kernel nothing to reclaim, and it kills instead. */
#define MH_PROTECT_LIMIT_SHARE 0.9

/* protect.c: the cache that counts towards the working set, so it comes before that is worked out. */
void mh_protect_follow_cache(struct mh_group *group);
/* How much each group gets. */
void mh_protect_decide(struct mh_model *model, struct mh_plan *plan);

/* Whether it is to have memory.min beside memory.low, wherever memory is not short. */
static inline bool mh_group_deserves_hard(const struct mh_group *group)
{
    return group->protect.mode == MH_PROTECT_ON && group->protect.is_founded;
}

/* pods.c: sets each group's mode. */
void mh_pods_rank(struct mh_model *model);
/* Of the pod that the group is, or is a part of. */
enum mh_qos mh_qos_of(const struct mh_model *model, const struct mh_group *group);
/* The most for a cgroup, by its limit and its pod's request; and why a group does not get so many bytes. */
uint64_t mh_protection_ceiling(const struct mh_model *model, int index);
enum mh_hold mh_ceiling_hold(const struct mh_model *model, const struct mh_group *group, uint64_t bytes);

/* protect_tree.c: for each cgroup, the administrator's protection as far as it is used and its ancestors'
 * backs it. The caller frees the array. */
uint64_t *mh_backed_claims(const struct mh_model *model, enum mh_protection kind);
/* Why there is no room for the group's hard protection, if there is none. */
enum mh_hold mh_shortage_hold(const struct mh_model *model, const struct mh_group *group);
void mh_plan_protection(const struct mh_model *model, int index, enum mh_protection kind, uint64_t bytes,
                        bool dry_run, struct mh_plan *plan);
