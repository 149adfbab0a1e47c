#pragma once
#include "memherd/sample/sampler.h"

/* Frees every group and cgroup of the model. */
void mh_groups_forget(struct mh_model *model);
