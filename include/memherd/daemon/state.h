/* What a daemon has learned about its groups, as text for the next one. Times are on the monotonic clock and
 * groups go by their cgroups' ids, so it holds for one boot. */
#pragma once
#include "memherd/sample/sampler.h"

#define MH_STATE_FILE "state"

/* The caller frees the text. */
char *mh_state_format(const struct mh_model *model, const char *boot_id);
/* Changes with all that a crash should not lose, and not with what merely drifts. */
uint64_t mh_state_stamp(const struct mh_model *model);

/* For groups that have been found and not yet read. Returns how many it knew, or a negative errno and in
 * *cause why the text cannot be used. A damaged line costs only its own group. */
int mh_state_recall(struct mh_sampler *sampler, const char *text, const char *boot_id, const char **cause);
