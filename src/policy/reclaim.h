#pragma once
#include "memherd/model/plan.h"

/* `room_wanted_bytes` is by node, and is used up. */
void mh_reclaim_decide(struct mh_model *model, struct mh_plan *plan, uint64_t *room_wanted_bytes);
void mh_reclaim_review(const struct mh_model *model, const struct mh_action *action);

/* What the group could give up on a node, in time, to make room there. */
uint64_t mh_reclaimable_on(const struct mh_model *model, const struct mh_group *group, int node);

/* brake.c: reads the group's refaults and stalls, and holds reclaim or lengthens its cold age. */
void mh_brake_update(const struct mh_model *model, struct mh_group *group);
/* The memory that the group would miss. */
uint64_t mh_working_set_bytes(const struct mh_group *group);
