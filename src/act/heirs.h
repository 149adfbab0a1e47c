/* Threads that inherited one of memherd's masks, and giving threads their own masks back. */
#pragma once
#include "memherd/kernel/task.h"
#include "settings.h"

/* Every thread in the journal, by tid. */
void mh_list_recorded(const struct mh_journal *journal, struct mh_pids *tids);
