/* numa_maps shows memory policies, but holds the mmap lock for a walk of a whole mapping. So a large process
 * is checked for them only when it is about to be placed, and what that found is remembered. */
#pragma once
#include "layout.h"
#include "memherd/model/plan.h"

/* Whether what is known of its policies is too old to act on. It has a layout. */
bool mh_mempolicy_is_due(const struct mh_model *model, const struct mh_process *process);

/* Whether a large one has a policy where the last check found none. This takes no walk, and so can be asked
 * long before the next check is due. Returns 1, 0 or a failure. */
int mh_mempolicy_has_come(const struct mh_meter *meter, struct mh_process *process);

/* Whether a policy has come on any of the pages that are about to be moved. Its process is then due. Returns
 * 1, 0 or a failure. */
int mh_mempolicy_forbids(struct mh_meter *meter, const struct mh_parcel *parcel);

/* Reads its mappings with their policies, and with their memory if it may walk. Returns 0 or a negative
 * errno. */
int mh_mempolicy_read(struct mh_meter *meter, struct mh_process *process, bool may_walk,
                      struct mh_maps *maps);
/* Gives a mapping the policy that was seen there. Returns whether that very mapping was checked. */
bool mh_mempolicy_recall(const struct mh_layout *layout, struct mh_mapping *mapping);
