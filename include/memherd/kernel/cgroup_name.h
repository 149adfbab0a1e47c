/* Cgroup paths as people and other programs write them. Pure. */
#pragma once
#include <stdbool.h>

/* The path relative to the cgroup root, without the mount point or stray slashes; "" for the root.
 * `mount` is NULL for the usual one. NULL for a path with a "." or ".." in it. The caller frees it. */
char *mh_cgroup_name_relative(const char *text, const char *mount);

/* libvirt numbers a machine's cgroup anew at each start. This gives the path with * for each such number,
 * or NULL for a path that has none. The caller frees it. */
char *mh_cgroup_name_lasting(const char *path);

/* The name of the host's systemd unit that would have this cgroup, as a pointer into the path. NULL below
 * anything but slices, where a container or a user chooses the names. */
const char *mh_cgroup_name_unit(const char *path);
bool mh_cgroup_name_is_unit(const char *path, const char *unit);

/* Whether a path is `ancestor` or lies below it. */
bool mh_cgroup_name_is_within(const char *path, const char *ancestor);
