/* The kdamonds that memherd makes in DAMON's sysfs folder. `fd` is that of the folder "kdamonds". */
#pragma once
#include "memherd/kernel/damon.h"

/* Each is named by its folder. The first watches the samples, and the second runs only during a sifting. */
#define MH_WATCHER "0"
#define MH_SIEVE "1"
#define MH_KDAMOND_TARGET "/contexts/0/targets/0"

/* Replaces whatever is there. */
int mh_kdamond_make(int fd);
bool mh_kdamond_is_ours(int fd);
int mh_kdamond_start(int fd, const char *kdamond);
/* Returns its pid once it sleeps, or -ESRCH if it does not run. */
int mh_kdamond_await_sleep(const struct mh_root *root, int fd, const char *kdamond);
/* These leave another's kdamonds alone. */
int mh_kdamond_stop(const struct mh_root *root, int fd, const char *kdamond);
void mh_kdamond_stop_all(const struct mh_root *root, int fd);
void mh_kdamond_remove(const struct mh_root *root, int fd);

/* sieve.c: the second adds the CPU time of the pass to `cost_usec`. */
int mh_sieve_make(int fd);
int mh_sieve_run(const struct mh_root *root, int fd, const struct mh_sifting *sifting, uint64_t *cost_usec);

/* Starts a process that makes the kdamonds, and removes them when *fd_to_close is closed. It stops them, and
 * ends, as soon as anyone goes to use DAMON, whose call waits for that. Even after a failure, it is to be
 * closed and waited for. */
int mh_warden_start(const struct mh_root *root, int fd, pid_t *warden_pid, int *fd_to_close);

/* Those of DAMON's modules, up to a NULL. */
extern const char *const mh_damon_switches[];
