/* The decisions. Pure: no I/O and no clock. The policy writes only to the plan and to its own memory in
 * the model: each set's placement, and each group's reclaim, protection and rest and what it holds back. */
#pragma once
#include "memherd/model/plan.h"

/* Comes between finding the groups and reading them. It forgets what was learned in steps of another
 * cold_after. */
void mh_policy_follow_settings(struct mh_model *model);

/* Appends this cycle's actions, the quick ones first. */
void mh_policy_decide(struct mh_model *model, struct mh_plan *plan);

/* Appends the writes for the last grants of protection, as far as there is room for them now, and sets each
 * cgroup's pledge. */
void mh_policy_plan_protection(struct mh_model *model, struct mh_plan *plan);

/* Learns from how an action went. */
void mh_policy_review(struct mh_model *model, const struct mh_action *action);

/* Whether reclaim must stop at once, given the group's refaults and stall time so far in this cycle. */
bool mh_policy_must_brake(const struct mh_model *model, const struct mh_group *group, uint64_t refault_bytes,
                          uint64_t stall_usec);
