/* A group's curve and its loss, as lines of text from the status. The caller frees them. */
#pragma once
#include "memherd/base/json.h"

#define MH_CURVE_HEADING "  UNUSED FOR     LEAVES     LOST         | max_pressure"

/* NULL if the loss is not measured. */
char *mh_curve_tell_loss(struct json_object *group);
/* One of the entries of its "curve". The youngest that reclaim takes from is marked. */
char *mh_curve_draw_point(struct json_object *group, size_t index);
