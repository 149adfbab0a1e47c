/* The result of `inspect`, which is its JSON. */
#pragma once

struct json_object;

/* Fills in hot and cold from the daemon's figures for the group that holds the target. Where the target is
 * only a part of the group, it is given the group's shares on each node. */
void mh_inspect_borrow(struct json_object *result, struct json_object *group);

/* Adds what placing it would gain. */
void mh_inspect_add_gains(struct json_object *result);

void mh_inspect_print(struct json_object *result);
