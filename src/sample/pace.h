#pragma once
#include "memherd/sample/sampler.h"

/* For each round of a long loop. What is read after a sleep must not be dated before it. */
static inline void mh_pace(struct mh_sampler *sampler)
{
    if (sampler->pace)
        sampler->model.now_usec += sampler->pace(sampler->pace_context);
}
