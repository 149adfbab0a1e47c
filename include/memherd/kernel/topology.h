#pragma once
#include "memherd/base/topology.h"
#include "memherd/kernel/file.h"

/* Reads the online nodes. A machine with no node directory has the one node 0. Returns 0, or a
 * negative errno and in *error a message that names the file and the cause, which the caller frees. */
int mh_topology_read(const struct mh_root *root, struct mh_topology *topology, char **error);
