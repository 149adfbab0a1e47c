/* Hearing at once that single files of cgroups have been written, by anyone. */
#pragma once
#include "memherd/kernel/cgroup_watch.h"

/* Returns a descriptor that can be polled, or a negative errno, which the rest accept in its place. */
int mh_writes_open(void);

/* Returns a number above 0 that stands for the file, the same one each time, or a negative errno. It has to
 * be removed, even when the cgroup has gone. */
int mh_writes_add(int fd, int cgroup_fd, const char *file);
void mh_writes_remove(int fd, int number);

/* Takes a batch of what has been written. Returns false if any file may have been. */
bool mh_writes_read(int fd, struct mh_watch_numbers *written);
