#pragma once
#include "memherd/base/topology.h"
#include "memherd/model/advise.h"

/* Pure. The nodes for a new job, by index, and never none: the fewest that hold its memory and have its
 * number of CPUs, or all usable nodes if no set does. Load decides only between sets of one size, since
 * the job stays bound long after the load has changed. Returns whether a set holds the job. */
bool mh_advise_choose(const struct mh_topology *topology, const struct mh_advise_host *host,
                      struct mh_advise_request request, struct mh_idset *nodes);
