/* Moving a few pages away and back, so that the threads that use them fault. */
#pragma once
#include "memherd/act/actor.h"

/* Sets the bounce's stall_usec, and books it with the action. */
void mh_actor_bounce(const struct mh_actor *actor, const struct mh_model *model, struct mh_action *action,
                     struct mh_bounce *bounce);
