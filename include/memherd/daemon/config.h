/* The configuration: the main file and conf.d beside it. */
#pragma once
#include "memherd/model/settings.h"

#define MH_DEFAULT_CONFIG MH_SYSCONFDIR "/memherd/memherd.conf"

struct mh_config;

/* `path` is NULL for the default file, which alone may be missing. Returns 0, or a negative errno and
 * in *error "FILE:LINE: cause", which the caller frees. */
int mh_config_load(const char *path, struct mh_config **config, char **error);
void mh_config_free(struct mh_config *config);

const char *mh_config_path(const struct mh_config *config);
const struct mh_daemon_settings *mh_config_daemon(const struct mh_config *config);

/* Whether `enable` or `disable` has changed what it stores since this configuration was read. */
bool mh_config_choices_changed(const struct mh_config *config);

enum mh_match_kind {
    MH_MATCH_NONE,      /* nothing names it: it belongs to a managed ancestor, if it has one */
    MH_MATCH_MANAGED,   /* a managed group of its own */
    MH_MATCH_OPTED_OUT, /* disabled or excluded: left alone, even below a managed ancestor */
};

/* The section's name and settings are set for a managed group, and belong to the configuration. */
struct mh_match {
    enum mh_match_kind kind;
    const char *section;
    const struct mh_group_settings *settings;
};

/* `attribute` is the cgroup's trusted.memherd, or NULL. */
struct mh_match mh_config_match(const struct mh_config *config, const char *cgroup, const char *attribute);
