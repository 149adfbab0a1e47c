/* The idle page bitmap. Only the first frame of a folio has a meaningful bit. */
#pragma once
#include "memherd/kernel/file.h"

/* Returns a descriptor, or -ENOENT on a kernel without idle tracking and -EACCES without root. */
int mh_page_idle_open(const struct mh_root *root);

/* `frames` ascend, and may repeat. Both return 0 or a negative errno. */
int mh_page_idle_mark(int fd, const uint64_t *frames, size_t count);
/* A frame is idle if nothing has used it since it was marked. */
int mh_page_idle_read(int fd, const uint64_t *frames, size_t count, bool *idle);
