/* Keeps each distinct set of ids once. A set takes 1 kB, and thousands of threads and records share a few. */
#pragma once
#include "memherd/base/idset.h"

struct mh_idpool {
    void *tree;
    size_t count;
    size_t swept_count;
};

/* A copy that lasts until the pool is swept or cleared. Equal sets give the same pointer; NULL gives NULL. */
const struct mh_idset *mh_idpool_keep(struct mh_idpool *pool, const struct mh_idset *set);
/* Once there are many, drops all but those that `keep_again` keeps, whose pointers it has to replace. */
void mh_idpool_sweep(struct mh_idpool *pool, void (*keep_again)(void *owner), void *owner);
void mh_idpool_clear(struct mh_idpool *pool);
