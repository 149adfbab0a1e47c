/* Configurations in a tree, whose main file is memherd.conf. */
#pragma once
#include "memherd/config/config.h"
#include "tree.h"

/* Fails the test if it does not load. With `text`, the main file is written first. */
struct mh_config *config_load(struct tree *tree, const char *text);
void config_freep(struct mh_config **config);

/* The section's name, "out" for a cgroup that is opted out, or "none". */
const char *config_verdict(const struct mh_config *config, const char *cgroup, const char *attribute);
