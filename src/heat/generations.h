/* From a group's generations to its hot and cold memory. */
#pragma once
#include "memherd/model/model.h"

/* The generations of each of a group's cgroups on each node, where they are known. */
struct mh_lineages {
    MH_ARRAY(const struct mh_generations *) list;
};

/* The caller frees the list. */
struct mh_lineages mh_lineages_find(const struct mh_model *model, const struct mh_group *group);

/* Sets the group's working set and ages, and what its tracker has counted. Where the walks miss the use of
 * old files, those that are mapped belong to the working set. */
void mh_generations_count(const struct mh_model *model, struct mh_group *group);
/* The step of the curve that a generation lies in. */
int mh_generations_step(const struct mh_group *group, const struct mh_generations *generations, int index);
