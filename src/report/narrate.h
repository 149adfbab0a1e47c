#pragma once
#include "memherd/model/plan.h"

/* An action on `group` as a sentence: what was done, and why. `bytes` is how much it has moved or reclaimed,
 * with its earlier steps. The caller frees the text. */
char *mh_narrate(const struct mh_model *model, const struct mh_group *group, const struct mh_action *action,
                 uint64_t bytes);
