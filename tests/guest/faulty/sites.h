/* What the wrappers ask before each system call of memherd-faulty. A site is a call, the kind of file that it
 * is about, and the functions that led to it. The environment says what happens:
 * - FAULTS=FILE: each site fails the first time that it is reached. FILE remembers which have, across runs.
 *   FILE.log lists the failures, and FILE.acts every call that changes a process or a cgroup.
 * - FAULT_MS=N: only one site fails at a time, for so long. FAULT_SEED chooses the next.
 * - FAULT_ONCE=1: only one fails in a run.
 * - FAULT_LATE=1: none fails until the daemon has started its worker.
 * - KILL_AT=N: SIGKILL comes at the Nth moment just before or just after a change. */
#pragma once
#include <stdbool.h>

/* Sets errno if it returns true. */
bool site_fails(const char *call, const char *file);
void site_acts(const char *format, ...) __attribute__((format(printf, 1, 2)));
void site_may_die(void);
