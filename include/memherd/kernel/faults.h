/* Which addresses a thread faults on, from the kernel's perf events. */
#pragma once
#include "memherd/base/util.h"

#include <sys/types.h>

struct mh_fault_log;

/* Logs each page fault of the thread, while the log has room. Returns 0 or a negative errno. */
int mh_fault_log_open(pid_t tid, struct mh_fault_log **log);
/* Takes the oldest fault out of the log. False if it is empty. */
bool mh_fault_log_take(struct mh_fault_log *log, uint64_t *address);
void mh_fault_log_free(struct mh_fault_log *log);
