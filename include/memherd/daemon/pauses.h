/* What `pause` holds back: an empty file for each cgroup's id, in a folder of the run folder `dir_fd`.
 * Functions that give an int return 0 or a negative errno. */
#pragma once
#include "memherd/base/util.h"

#define MH_PAUSES_FOLDER "paused"
/* In place of a cgroup's id. */
#define MH_PAUSE_ALL 0

/* The daemon holds this lock from when it reads the pauses until it has acted. So whoever adds one and then
 * gets the lock knows that it is in force. */
#define MH_ACTING_LOCK ".acting.lock"

struct mh_pauses {
    MH_ARRAY(uint64_t) ids; /* in order */
};

int mh_pauses_make_folder(int dir_fd);
int mh_pauses_read(int dir_fd, struct mh_pauses *pauses);
void mh_pauses_clear(struct mh_pauses *pauses);
bool mh_pauses_have(const struct mh_pauses *pauses, uint64_t id);

/* Neither minds being repeated. */
int mh_pauses_add(int dir_fd, uint64_t id);
int mh_pauses_remove(int dir_fd, uint64_t id);
