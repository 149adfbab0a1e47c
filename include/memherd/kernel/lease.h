/* A lease makes whoever opens a file for writing wait until it is given up, or for 45 s. */
#pragma once
#include <stdbool.h>

/* Returns a descriptor that can be read once someone waits, or a negative errno. Every thread must have SIGIO
 * blocked before a lease is taken. */
int mh_lease_listen(void);
void mh_lease_drain(int listening_fd);

/* For a file that is open for reading. The first returns 0, -EAGAIN while anyone has it open for writing,
 * or another negative errno. */
int mh_lease_take(int fd);
bool mh_lease_is_wanted(int fd);
void mh_lease_give_up(int fd);
