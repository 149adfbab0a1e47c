/* Hearing at once that single files of cgroups have been written, by anyone. */
#pragma once
#include "memherd/kernel/cgroup_watch.h"

/* Returns a descriptor that can be polled, or a negative errno, which the rest accept in its place. */
int mh_writes_open(void);

/* Returns a number above 0 that stands for the file, the same one each time, or a negative errno. It has to
 * be removed, even when the cgroup has gone. */
int mh_writes_add(int fd, int cgroup_fd, const char *file, bool tells_openings);
void mh_writes_remove(int fd, int number);

/* The kernel tells of a write only once it is over, but of the opening before it. */
struct mh_writes {
    struct mh_watch_numbers written;
    struct mh_watch_numbers opened; /* once for each time */
    struct mh_watch_numbers closed;
    bool has_lost_some;
};

/* Takes a batch. */
void mh_writes_read(int fd, struct mh_writes *writes);
void mh_writes_clear(struct mh_writes *writes);
/* Whether the file was written, or may have been. */
bool mh_writes_touch(const struct mh_writes *writes, int number);
/* How many more times it was opened than closed. */
int mh_writes_openings(const struct mh_writes *writes, int number);
