#pragma once
#include "memherd/model/plan.h"

void mh_protect_decide(struct mh_model *model, struct mh_plan *plan);
