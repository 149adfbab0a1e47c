#pragma once
#include "memherd/sample/sampler.h"

/* Brings the tree up to date. What was known of a cgroup or a group that is still there is kept. Returns 0,
 * or a negative errno with the model as it was. */
int mh_discover(struct mh_sampler *sampler, mh_chooser choose, void *context);
/* Instead of that: one cgroup without files, which is one group. */
struct mh_group *mh_discover_lone_group(struct mh_sampler *sampler, const struct mh_group_settings *settings);

/* Frees every group and cgroup of the model. */
void mh_groups_forget(struct mh_sampler *sampler);
