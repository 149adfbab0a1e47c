#include "memherd/kernel/kpage.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A transparent huge page on arm64 with 64 KiB pages. */
#define LARGEST_FOLIO_PAGES 8192

void mh_kpage_open(const struct mh_root *root, struct mh_kpage *kpage)
{
    static const char *const paths[MH_KPAGE_TABLES] = {
        [MH_KPAGE_FLAGS] = "proc/kpageflags",
        [MH_KPAGE_MAP_COUNT] = "proc/kpagecount",
        [MH_KPAGE_CGROUP] = "proc/kpagecgroup",
    };
    for (int table = 0; table < MH_KPAGE_TABLES; table++)
        if ((kpage->fds[table] = openat(root->fd, paths[table], O_RDONLY | O_CLOEXEC)) < 0)
            mh_read_error();
}

void mh_kpage_close(struct mh_kpage *kpage)
{
    for (int table = 0; table < MH_KPAGE_TABLES; table++)
        mh_close_fd(&kpage->fds[table]);
}

void mh_kpage_read(const struct mh_kpage *kpage, enum mh_kpage_table table, uint64_t first_frame,
                   size_t count, uint64_t *values)
{
    size_t size = count * sizeof(*values);
    ssize_t got = pread(kpage->fds[table], values, size, (off_t)(first_frame * sizeof(*values)));
    if (got < 0)
        mh_read_error();
    size_t filled = got > 0 ? (size_t)got : 0;
    memset((char *)values + filled, 0, size - filled);
}

uint64_t mh_kpage_get(const struct mh_kpage *kpage, enum mh_kpage_table table, uint64_t frame)
{
    uint64_t value;
    mh_kpage_read(kpage, table, frame, 1, &value);
    return value;
}

/* A folio is aligned to its size, so an aligned block is inside one folio if its middle is a tail. */
static bool is_one_folio(const struct mh_kpage *kpage, uint64_t frame, uint64_t pages)
{
    return mh_kpage_get(kpage, MH_KPAGE_FLAGS, (frame & ~(pages - 1)) + pages / 2) & MH_KPF(COMPOUND_TAIL);
}

uint64_t mh_kpage_find_folio(const struct mh_kpage *kpage, uint64_t frame, uint64_t flags, uint64_t *pages)
{
    uint64_t size = 1;
    if (flags & (MH_KPF(COMPOUND_HEAD) | MH_KPF(COMPOUND_TAIL))) {
        size = is_one_folio(kpage, frame, 512) ? 512 : 2;
        while (size < LARGEST_FOLIO_PAGES && is_one_folio(kpage, frame, 2 * size))
            size *= 2;
    }
    *pages = size;
    return frame & ~(size - 1);
}
