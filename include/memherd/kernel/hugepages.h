/* Huge pages: the pools, and the transparent ones. */
#pragma once
#include "memherd/base/topology.h"
#include "memherd/kernel/file.h"

/* All of a node's pools, free or not. */
uint64_t mh_hugepages_total_bytes(const struct mh_root *root, int node_id);

/* Each node's free bytes, by index, in the page size of which the host has the most free: a job takes
 * pages of one size. Zeroes where there is no pool. */
void mh_hugepages_read_free(const struct mh_root *root, const struct mh_topology *topology,
                            uint64_t *free_bytes);

/* The size of a transparent huge page, or 0 if the kernel has none. */
uint64_t mh_hugepages_transparent_bytes(const struct mh_root *root);
/* How many of them the kernel has split in order to move them, or a failure. */
int64_t mh_hugepages_split_count(const struct mh_root *root);
/* Whether one of this size could be moved to the node whole. It tries that with one of its own, and leaves
 * the block free. */
bool mh_hugepages_would_fit(const struct mh_root *root, int node_id, uint64_t bytes);

/* Anonymous memory of memherd's own, aligned to its size and advised to be huge, for munmap. NULL if that
 * fails. */
char *mh_hugepages_map(uint64_t bytes);
