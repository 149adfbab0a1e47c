/* The part of the sampler's state that outlasts a daemon. */
#include "memherd/sample/sampler.h"
#include "tracker.h"

unsigned mh_sample_walk_count(const struct mh_group *group)
{
    return group->tracker->walk_count;
}

void mh_sample_resume_walks(struct mh_group *group, unsigned walk_count)
{
    group->tracker->walk_count = walk_count;
    group->tracker->first_aged_at_usec = mh_excess(group->aged_at_usec, group->watched_usec);
}
