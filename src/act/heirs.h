/* Threads that inherited one of memherd's masks, and giving threads their own masks back. */
#pragma once
#include "memherd/kernel/task.h"
#include "settings.h"

/* Whether the mask of a thread that the record lists is still the record's doing. That includes one that the
 * kernel has widened while its CPUs were offline: it remembers the narrow one, and brings it back when the
 * cpuset next changes. */
bool mh_is_listed_mask(const struct mh_idset *mask, const struct mh_affinity_record *record,
                       const struct mh_idset *cpuset);

/* Returns 1 if the listed thread had the record's mask and now has its own, else 0 or a negative errno. */
int mh_undo_thread(const struct mh_actor *actor, const struct mh_affinity_record *record,
                   const struct mh_idset *cpuset, struct mh_task_id thread);

/* Every thread in the journal, by tid. */
void mh_list_recorded(const struct mh_journal *journal, struct mh_pids *tids);

/* Whether a process descends from a recorded one through processes born since then, or is an orphan. One that
 * an unconfined shell started with the very same mask is someone's pin. */
bool mh_is_heir(const struct mh_root *root, const struct mh_pids *recorded, pid_t pid, uint64_t since_ticks);

/* Undoes the record on the thread's descendants that were born since it, in whatever cgroup, but not on the
 * processes of `spared`, which may be NULL. Returns how many threads that changed. */
int mh_undo_descendants(const struct mh_actor *actor, const struct mh_affinity_record *record,
                        const struct mh_idset *cpuset, pid_t tid, const struct mh_group *spared);
