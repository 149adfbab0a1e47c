#pragma once
#include "tracker.h"

enum mh_reading {
    MH_READ_SENTINELS,
    MH_READ_ALL,
    MH_READ_AUDIT, /* all, though the sentinels show no change: a cold page that was used is not taken for hot
                    */
};

/* Finds where each sampled page of the group is now and, where the idle bitmap is its source, whether
 * it has been used since the last time. */
void mh_temperature_read(struct mh_sampler *sampler, struct mh_group *group, enum mh_reading reading);
