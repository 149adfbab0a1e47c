/* The folder in which the daemon holds its lock and publishes its state. Everything returns 0 or a
 * negative errno. */
#pragma once
#include <stdbool.h>

#define MH_STATUS_FILE "status.json"
#define MH_PID_FILE "daemon.pid"

struct json_object;

/* /run/memherd, unless the environment variable MEMHERD_RUNDIR names another folder. */
const char *mh_rundir_path(void);

/* Makes the folder if need be and returns its descriptor. -EPERM if another user could write to it. */
int mh_rundir_open(void);

/* Opens the folder and takes the daemon's lock, which lasts until *lock_fd is closed or the process
 * ends. -EBUSY if a daemon holds it. No other user can make this wait or fail. */
int mh_rundir_lock(int *dir_fd, int *lock_fd);
/* Writes the pid into that lock, if the folder was full before. The status counts only once it is there. */
int mh_rundir_sign(int lock_fd);

/* Wakes a daemon that sleeps, by touching its pid file, so that it sees what `enable` has stored. */
void mh_rundir_nudge(void);

/* The last status published, and whether the process in its "pid" field still holds the lock. Needs no
 * privilege. Release it with mh_json_freep. -ENOENT if there is none, -EBADMSG if it is not a JSON
 * object, -EPROTONOSUPPORT if its "version" is not 1. */
int mh_rundir_read_status(struct json_object **status, bool *alive);
