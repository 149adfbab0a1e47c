/* Each group's recent decisions, as sentences. They are published in a file for each group, which is written
 * only when something happened to it. */
#pragma once
#include "memherd/model/plan.h"

#define MH_HISTORY_LENGTH 20

struct json_object;

/* All zeroes is empty. */
struct mh_history {
    MH_ARRAY(struct mh_story) stories; /* by group id */
};

void mh_history_clear(struct mh_history *history);

/* Notes an action that is over. Steps of one piece of work that follow each other become one decision. */
void mh_history_add(struct mh_history *history, const struct mh_model *model, const struct mh_action *action);

/* Adds "last_action" to a group's status. */
void mh_history_describe_last(const struct mh_history *history, uint64_t group_id,
                              struct json_object *object);

/* Writes what has changed to the run folder, and forgets the groups that have gone. */
void mh_history_publish(struct mh_history *history, const struct mh_model *model, int dir_fd);
/* Removes all that any daemon has published. */
void mh_history_withdraw(int dir_fd);

/* A group's published {"decisions":[{"at_usec","text"}]}, oldest first, or NULL. Release it with
 * mh_json_freep. */
struct json_object *mh_history_read(uint64_t group_id);
