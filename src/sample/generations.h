/* The lru_gen source: has the kernel age each group's pages, and reads its generations. */
#pragma once
#include "memherd/sample/sampler.h"

/* Ages the groups that are due, until the thread's CPU clock passes the deadline. Returns whether all were.
 */
bool mh_generations_sample(struct mh_sampler *sampler, uint64_t cpu_deadline_usec);
