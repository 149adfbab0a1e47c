#pragma once
#include "tracker.h"

/* Finds where each sampled page of the group is now and, where the idle bitmap is its source, whether
 * it has been used since the last time. */
void mh_temperature_read(struct mh_sampler *sampler, struct mh_group *group);

/* The index of the node that holds a page, or -1. */
int mh_page_node(const struct mh_sampler *sampler, const struct mh_process *process, uint64_t page,
                 uint64_t frame);
