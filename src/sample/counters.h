/* Reading the cgroups' files into the model. */
#pragma once
#include "tasks.h"

/* Cpusets, limits and protection, of the cgroups that bear on a managed group. */
void mh_counters_read_cgroups(struct mh_sampler *sampler);

/* The group's counters, less those of the descendants that are no part of it. Lists its processes, and
 * returns the CPUs that it has used since the last reading. */
double mh_counters_read_group(struct mh_sampler *sampler, struct mh_group *group,
                              struct mh_sightings *sightings);

/* Whether a cgroup is one of the group's. */
bool mh_group_owns_cgroup(const struct mh_group *group, uint64_t cgroup_id);
