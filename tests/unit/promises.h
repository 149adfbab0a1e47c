/* What no plan may ask for, whatever the host is doing. These go by the simulated host's own state and by
 * what the documents promise, and take a plan as a whole. */
#pragma once
#include "host.h"

/* For a host's `check_plan`. */
void check_promises(struct host *host, const struct mh_plan *plan);
