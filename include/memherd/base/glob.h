#pragma once
#include <stdbool.h>
#include <stddef.h>

#define MH_MAX_GLOB_BYTES 4096

/* Whether a glob matches all of the first `length` bytes of a path. `*` is any text without a slash,
 * `**` any text, and `?` one character other than a slash. All else, backslashes too, stands for itself.
 * The path is read once, with no backtracking. A glob above the limit matches nothing. */
bool mh_glob_match(const char *glob, const char *path, size_t length);
/* Whether it matches some path that starts so. */
bool mh_glob_may_start_with(const char *glob, const char *start);
