/* MGLRU's switch in sysfs, and its generations in debugfs. Functions that give an int return 0 or a negative
 * errno. */
#pragma once
#include "memherd/base/generations.h"
#include "memherd/base/memory.h"
#include "memherd/kernel/file.h"

/* 1 if it is, 0 or a failure. */
int mh_lru_gen_is_on(const struct mh_root *root);

/* Whether generations can be read and aged. -ENOENT if the kernel has no MGLRU, -ENODEV if it is off,
 * -EOPNOTSUPP if it does not walk page tables, -ENOMEDIUM if debugfs is not mounted, -EPERM under lockdown.
 */
int mh_lru_gen_check(const struct mh_root *root);

/* Calls `visit` for each cgroup and node. `path` has no leading slash, and starts from the host's root cgroup
 * whatever the namespace. A cgroup that was removed and still holds memory comes before its namesake. */
typedef void (*mh_lru_gen_visitor)(const char *path, const struct mh_generations *generations, void *context);
void mh_lru_gen_parse(char *text, mh_lru_gen_visitor visit, void *context);

/* The file lists every cgroup of the host, and the kernel counts them from the first again for each page of
 * it that is read. Skipping to an offset takes only one pass. */
struct mh_lru_gen_cursor {
    uint64_t offset; /* where to begin; during a visit, at most a few pages before that cgroup */
    bool is_done;    /* for `visit` to set */
};
int mh_lru_gen_read(const struct mh_root *root, struct mh_lru_gen_cursor *cursor, mh_lru_gen_visitor visit,
                    void *context);

/* Walks the page tables of the cgroup's processes, and begins a new generation. */
int mh_lru_gen_age(const struct mh_root *root, const struct mh_generations *generations);

/* Evicts from the oldest generation alone, and spares what has been used since the last walk. Anonymous
 * memory goes first unless `kind` is MH_FILE_MEMORY. It ignores memory.min, and may overshoot. */
int mh_lru_gen_evict(const struct mh_root *root, const struct mh_generations *generations, uint64_t bytes,
                     enum mh_memory_kind kind);
/* Since Linux 6.14 a walk promotes a page of a file only when it finds it in use a second time, and each walk
 * has the oldest generation forget the first. Such a page stays there, in use or not, until reclaim comes to
 * it. */
bool mh_lru_gen_misses_old_files(void);
/* Before Linux 6.12 on x86, the walk for one node clears the accessed bits of whole page tables, and that for
 * the next then skips them. Reclaim still sees each page's own. Returns 1 if that is so, 0 or a failure. */
int mh_lru_gen_misses_later_nodes(const struct mh_root *root);
