/* Keeps a group's processes and threads up to date. */
#pragma once
#include "memherd/sample/sampler.h"

struct mh_sighting {
    pid_t pid;
    int cgroup;
};

struct mh_sightings {
    MH_ARRAY(struct mh_sighting) list;
};

/* Returns the CPUs that the threads it read have used. The group's sets are void until they are rebuilt. */
double mh_tasks_update(struct mh_sampler *sampler, struct mh_group *group, struct mh_sightings *sightings);

void mh_process_free(struct mh_process *process);
