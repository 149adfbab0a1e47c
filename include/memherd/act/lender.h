/* Swap that reclaim has filled is only lent. When others use up what swap_limit left them, a thread reads
 * that memory back. It is outside cpu_budget, and is not the guard's, as it waits for the disk. */
#pragma once
#include "memherd/kernel/cgroup.h"
#include "memherd/model/plan.h"

struct mh_lender;

/* Tells it what the groups have in swap, and what the plan is about to add, and books what has come back. The
 * first loan puts a lender in *slot and starts its thread. */
void mh_lender_follow(struct mh_lender **slot, const struct mh_root *root, const struct mh_cgroupfs *fs,
                      struct mh_model *model, const struct mh_plan *plan);
/* Ends the thread. Accepts a pointer to NULL. */
void mh_lender_freep(struct mh_lender **slot);
