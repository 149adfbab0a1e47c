/* A small machine's sys folder, in a tree. */
#pragma once
#include "tree.h"

#define NODE_FOLDER "sys/devices/system/node"

/* Nodes 0 and up, each with four CPUs and 16 GiB that are all free. Nodes 0 and 1, 2 and 3 and so on are
 * near each other. */
void machine_write(struct tree *tree, int node_count);
