#pragma once
#include "tracker.h"

/* Surveys the group's processes that are due for it, and brings its regions up to date. */
void mh_memory_refresh(struct mh_sampler *sampler, struct mh_group *group, uint64_t max_age_usec);
