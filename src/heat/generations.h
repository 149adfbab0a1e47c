/* From a group's generations to its hot and cold memory. */
#pragma once
#include "memherd/model/model.h"

/* The generations of each of a group's cgroups on each node, where they are known. */
struct mh_lineages {
    MH_ARRAY(const struct mh_generations *) list;
};

/* The caller frees the list. */
struct mh_lineages mh_lineages_find(const struct mh_model *model, const struct mh_group *group);

/* Whether the walks show the use of these pages. */
static inline bool mh_generations_are_seen(const struct mh_model *model, const struct mh_group *group,
                                           const struct mh_generations *generations)
{
    return !model->misses_later_nodes || generations->node_id == group->leading_node_id;
}

/* Where they show only one node, that is one of the fullest. Returns whether it has changed. */
bool mh_generations_choose_lead(const struct mh_model *model, struct mh_group *group);

/* Sets the group's working set and ages, and what its tracker has counted. Mapped memory whose use the walks
 * miss belongs to the working set. */
void mh_generations_count(const struct mh_model *model, struct mh_group *group);
/* The step of the curve that a generation lies in. */
int mh_generations_step(const struct mh_group *group, const struct mh_generations *generations, int index);
