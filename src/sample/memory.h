/* The parts of a group's turn that are about its memory. */
#pragma once
#include "tracker.h"

/* Surveys the process if it is due for that, and returns whether it was. */
bool mh_memory_survey(struct mh_sampler *sampler, struct mh_group *group, struct mh_process *process);
/* Brings the group's regions up to date. If `reads_pages`, it also reads those samples that are due. */
void mh_memory_read(struct mh_sampler *sampler, struct mh_group *group, bool reads_pages);
/* Makes the sets, and the figures of them and of the group. */
void mh_memory_sum_up(struct mh_model *model, struct mh_group *group);
