/* Which addresses a thread writes to: write-protect its process, and sample the faults that follow. */
#pragma once
#include "memherd/kernel/task.h"

/* Makes the next write to each page fault. Holds the process's mmap lock for a walk of all its pages.
 * Returns 0 or a negative errno. */
int mh_faults_arm(const struct mh_root *root, pid_t pid);

struct mh_fault_log;
#define MH_FAULT_LOG_ENTRIES 4096

/* Logs every `period`th page fault of the thread until the log is full. Returns 0 or a negative errno. */
int mh_fault_log_open(pid_t tid, uint64_t period, struct mh_fault_log **log);
size_t mh_fault_log_length(const struct mh_fault_log *log);
/* Returns the number of addresses, at most MH_FAULT_LOG_ENTRIES. */
size_t mh_fault_log_read(const struct mh_fault_log *log, uint64_t *addresses);
void mh_fault_log_free(struct mh_fault_log *log);
