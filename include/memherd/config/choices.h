/* What `enable` and `disable` store, in a file in conf.d. `config_path` is NULL for the default file.
 * A negative errno comes with a message in *error, which the caller frees. */
#pragma once

/* The path of that file. The caller frees it. */
char *mh_choices_path(const char *config_path);

/* Records a section's name, MH_BY_MATCH or MH_OPT_OUT for a cgroup, in one step. Calls at the same time take
 * turns. */
int mh_choices_store(const char *config_path, const char *cgroup, const char *section, char **error);

/* The cgroup of the stored choice that `name`, a path or a unit, refers to. This finds what is not
 * running now. NULL if there is none or the file cannot be read. The caller frees it. */
char *mh_choices_find(const char *config_path, const char *name);
