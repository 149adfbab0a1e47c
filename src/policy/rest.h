/* How long each group may go unread. */
#pragma once
#include "memherd/model/plan.h"

/* Comes after all else that plans. It takes out what was planned for the pages and threads of a stale group,
 * and has that group read instead. */
void mh_rest_decide(struct mh_model *model, struct mh_plan *plan);
void mh_rest_review(const struct mh_model *model, const struct mh_action *action);
