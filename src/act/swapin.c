#include "swapin.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/bound.h"
#include "memherd/kernel/kpage.h"
#include "memherd/kernel/maps.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/meminfo.h"
#include "memherd/kernel/pagemap.h"
#include "memherd/kernel/pages.h"
#include "memherd/kernel/walk.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define STEP_PAGES 512
/* Whose the pages are shows only once they are back. */
#define FIRST_STEP_PAGES 16
/* A step is read ahead from its far end, in runs of so many pages. A job that is as fast then meets the
 * reader once in a step, where it would wait for it at every page. */
#define RUN_PAGES 32
/* Memory that came back any closer to a limit would push other memory out. */
#define LIMIT_SHARE 0.9

struct stretch {
    uint64_t page;
    uint64_t end_page;
    bool has_policy; /* and so chooses the node itself */
};

struct mh_reader {
    const struct mh_swapin *swapin;
    const struct mh_borrower *borrower;
    struct mh_binding binding;
    MH_ARRAY(int) cgroup_fds; /* the borrower's and its ancestors' */
    uint64_t charged_id;      /* of the nearest of those that has the memory controller */
    uint64_t charged_bytes;   /* what that has in the swap */
    int pidfd;
    int pagemap_fd;
    struct mh_kpage kpage;
    MH_ARRAY(struct stretch) stretches; /* that are left; the next is the last */

    /* The step that has been found. */
    void *addresses[STEP_PAGES];
    size_t count;
    bool has_policy;
};

struct mh_borrower mh_borrower_of(const struct mh_model *model, const struct mh_group *group,
                                  const struct mh_process *process)
{
    const struct mh_cgroup *cgroup = &model->cgroups.items[process->cgroup];
    return (struct mh_borrower){
        group->id, process->pid, process->start_ticks, process->live_tid, mh_strdup(cgroup->path), cgroup->id
    };
}

void mh_swapin_close(struct mh_reader **slot)
{
    struct mh_reader *reader = *slot;
    if (!reader)
        return;
    MH_EACH(fd, reader->cgroup_fds)
        mh_close_fd(fd);
    MH_CLEAR(reader->cgroup_fds);
    MH_CLEAR(reader->stretches);
    mh_close_fd(&reader->pidfd);
    mh_close_fd(&reader->pagemap_fd);
    mh_kpage_close(&reader->kpage);
    mh_freep(slot);
}

/* Returns whether they have anything in the swap. */
static bool open_cgroups(struct mh_reader *reader)
{
    MH_AUTO(mh_freep) char *path = mh_strdup(reader->borrower->cgroup);
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        int fd = mh_cgroup_open(reader->swapin->fs, path, 0);
        if (fd < 0)
            return false;
        MH_PUSH(reader->cgroup_fds, fd);
        struct mh_memory_counters counters = { 0 };
        struct stat status;
        int r = reader->charged_id ? -ENOENT : mh_memcg_read_counters(fd, &counters);
        if (r == -ENOENT)
            continue;
        if (r < 0 || !counters.swapped_bytes || fstat(fd, &status) < 0)
            return false;
        reader->charged_id = status.st_ino;
        reader->charged_bytes = counters.swapped_bytes;
    }
    return reader->charged_id;
}

static bool fits_limits(const struct mh_reader *reader, uint64_t bytes)
{
    MH_EACH(fd, reader->cgroup_fds) {
        uint64_t limit_bytes = UINT64_MAX;
        uint64_t usage_bytes = 0;
        int r = mh_memcg_read_limit(*fd, &limit_bytes);
        if (limit_bytes != UINT64_MAX)
            r = mh_memcg_read_usage(*fd, &usage_bytes);
        if (mh_failure(r) || usage_bytes + bytes > mh_scale(limit_bytes, LIMIT_SHARE))
            return false;
    }
    return true;
}

/* Returns the node for so many pages of the borrower, or a negative number if they are not to come. That is a
 * near one, or else the one with most room. Under a policy all must have room. */
static int find_room(const struct mh_reader *reader, size_t count, bool has_policy)
{
    const struct mh_swapin *swapin = reader->swapin;
    const struct mh_borrower *borrower = reader->borrower;
    uint64_t bytes = count * mh_page_bytes();
    uint64_t best_bytes = 0;
    int best_id = -1;
    MH_EACH_ID(id, &reader->binding.node_ids) {
        struct mh_node_memory memory = { 0 };
        MH_TRY(mh_meminfo_read_node(swapin->root, id, &memory));
        uint64_t room_bytes = mh_node_room(&memory) >= bytes ? mh_node_room(&memory) : 0;
        if (!room_bytes && has_policy)
            return -1;
        if (room_bytes > best_bytes || (room_bytes && mh_idset_has(&swapin->near_ids, id))) {
            best_bytes = mh_idset_has(&swapin->near_ids, id) ? UINT64_MAX : room_bytes;
            best_id = id;
        }
    }
    return fits_limits(reader, bytes) &&
                   mh_cgroup_holds(swapin->root, swapin->fs, borrower->cgroup, borrower->cgroup_id,
                                   borrower->pid) &&
                   mh_task_is_same(swapin->root, borrower->pid, borrower->start_ticks)
               ? best_id
               : -1;
}

/* Returns NULL if nothing may come back. */
static struct mh_reader *open_reader(const struct mh_swapin *swapin, const struct mh_borrower *borrower)
{
    MH_AUTO(mh_swapin_close) struct mh_reader *reader = MH_NEW(struct mh_reader, 1);
    *reader = (struct mh_reader){
        .swapin = swapin,
        .borrower = borrower,
        .pidfd = mh_task_open_pidfd(swapin->root, borrower->pid, borrower->start_ticks),
        .pagemap_fd = mh_pagemap_open(swapin->root, borrower->live_tid),
    };
    /* The cgroups come before the process, so that what it takes back in between does not look like
     * another's. */
    if (mh_kpage_open(swapin->root, &reader->kpage) < 0 || reader->pidfd < 0 || !open_cgroups(reader) ||
        mh_bound_read(swapin->root, borrower->live_tid, &reader->binding) < 0)
        return NULL;
    mh_idset_and(&reader->binding.node_ids, &swapin->node_ids);
    return find_room(reader, 1, false) < 0 ? NULL : MH_TAKE(reader);
}

/* A page comes back to the cgroup that it left, whose limit is not the one that is checked if the process has
 * moved since. */
static bool may_be_charged_here(const struct mh_reader *reader, uint64_t swapped_bytes)
{
    return swapped_bytes <= reader->charged_bytes + MH_MIB;
}

static bool is_charged_here(const struct mh_reader *reader, uint64_t address)
{
    uint64_t entry = 0;
    if (mh_pagemap_read(reader->pagemap_fd, address / mh_page_bytes(), 1, &entry) < 0)
        return false;
    uint64_t frame = entry & MH_PAGEMAP_PRESENT ? mh_pagemap_frame(entry) : 0;
    return frame && mh_kpage_get(&reader->kpage, MH_KPAGE_CGROUP, frame) == (int64_t)reader->charged_id;
}

static int read_maps(const struct mh_reader *reader, bool with_policies, struct mh_maps *maps)
{
    const struct mh_root *root = reader->swapin->root;
    const struct mh_borrower *borrower = reader->borrower;
    int r = with_policies ? mh_maps_read_policies(root, borrower->pid, borrower->live_tid,
                                                  MH_TRY(mh_walk_fits(root, borrower->live_tid)), maps)
                          : -EOPNOTSUPP;
    return r == -EOPNOTSUPP ? mh_maps_read_layout(root, borrower->live_tid, maps) : r;
}

/* Puts the private memory between two addresses in front of the stretches. */
static void add_stretches(struct mh_reader *reader, const struct mh_maps *maps, uint64_t start, uint64_t end)
{
    for (size_t i = maps->list.count; i--;) {
        const struct mh_mapping *mapping = &maps->list.items[i];
        if (mapping->is_accessible && !mapping->is_shared && mapping->start < end && mapping->end > start)
            MH_PUSH(reader->stretches,
                    (struct stretch){ MH_MAX(mapping->start, start) / mh_page_bytes(),
                                      MH_MIN(mapping->end, end) / mh_page_bytes(), mapping->has_policy });
    }
}

/* Finds the next pages that are in the swap. Returns whether there are any. */
static bool find_step(struct mh_reader *reader, uint64_t most_pages)
{
    most_pages = MH_MIN(most_pages, STEP_PAGES);
    reader->count = 0;
    reader->has_policy = false;
    while (reader->stretches.count && reader->count < most_pages &&
           reader->swapin->goes_on(reader->swapin->context)) {
        struct stretch *stretch = MH_LAST(reader->stretches);
        uint64_t entries[STEP_PAGES];
        size_t count = MH_MIN(stretch->end_page - stretch->page, STEP_PAGES);
        if (mh_pagemap_read(reader->pagemap_fd, stretch->page, count, entries) < 0) {
            reader->stretches.count = 0;
            return false;
        }
        for (size_t i = 0; i < count && reader->count < most_pages; i++, stretch->page++) {
            if (!mh_pagemap_is_in_swap(entries[i]))
                continue;
            if (reader->count && reader->has_policy != stretch->has_policy)
                return true;
            reader->has_policy = stretch->has_policy;
            reader->addresses[reader->count++] = mh_address(stretch->page * mh_page_bytes());
        }
        reader->stretches.count -= stretch->page == stretch->end_page;
    }
    return reader->count;
}

static long major_faults(void)
{
    struct rusage usage = { 0 };
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_majflt;
}

/* Returns how many of the step's pages have come. */
static size_t fetch(const struct mh_reader *reader, int node_id)
{
    /* The job's own fault has none of these calls, so their first, slow run is not to be timed. */
    if (reader->swapin->fault_usec)
        mh_pages_fetch(reader->borrower->live_tid, 1, &(void *){ NULL }, node_id);
    long faults = major_faults();
    uint64_t started_usec = mh_now_usec();
    size_t count =
        mh_pages_fetch(reader->borrower->live_tid, reader->count, (void **)reader->addresses, node_id);
    uint64_t usec = mh_now_usec() - started_usec + 1;
    if (reader->swapin->fault_usec && major_faults() > faults)
        *reader->swapin->fault_usec = usec;
    return count;
}

uint64_t mh_swapin_process(const struct mh_swapin *swapin, const struct mh_borrower *borrower,
                           uint64_t most_bytes)
{
    struct mh_binding usage = { 0 };
    mh_bound_read_usage(swapin->root, borrower->live_tid, &usage);
    MH_AUTO(mh_swapin_close)
    struct mh_reader *reader = usage.swapped_bytes ? open_reader(swapin, borrower) : NULL;
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    if (!reader || !may_be_charged_here(reader, reader->binding.swapped_bytes) ||
        read_maps(reader, most_bytes > mh_page_bytes(), &maps) < 0)
        return 0;
    add_stretches(reader, &maps, 0, UINT64_MAX);

    uint64_t pages = (MH_MIN(usage.swapped_bytes, most_bytes) + mh_page_bytes() - 1) / mh_page_bytes();
    uint64_t done = 0;
    while (find_step(reader, done ? pages - done : MH_MIN(pages, FIRST_STEP_PAGES))) {
        int node_id = find_room(reader, reader->count, reader->has_policy);
        if (node_id < 0)
            break;
        done += fetch(reader, node_id);
        if (!is_charged_here(reader, (uintptr_t)reader->addresses[reader->count - 1]))
            break;
    }
    return done * mh_page_bytes();
}

/* Where a mapping's swapped memory cannot be counted, its first resident page speaks for it. */
static bool has_page_charged_here(const struct mh_reader *reader, const struct mh_mapping *mapping)
{
    uint64_t end_page = mapping->end / mh_page_bytes();
    for (uint64_t page = mapping->start / mh_page_bytes(); page < end_page; page += STEP_PAGES) {
        uint64_t entries[STEP_PAGES];
        size_t count = MH_MIN(end_page - page, STEP_PAGES);
        if (!reader->swapin->goes_on(reader->swapin->context) ||
            mh_pagemap_read(reader->pagemap_fd, page, count, entries) < 0)
            return false;
        for (size_t i = 0; i < count; i++)
            if (entries[i] & MH_PAGEMAP_PRESENT)
                return is_charged_here(reader, (page + i) * mh_page_bytes());
    }
    return false;
}

void mh_swapin_shared(const struct mh_swapin *swapin, const struct mh_borrower *borrower)
{
    MH_AUTO(mh_swapin_close) struct mh_reader *reader = open_reader(swapin, borrower);
    MH_AUTO(mh_maps_clear) struct mh_maps swapped = { 0 };
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    bool is_counted = mh_walk_fits(swapin->root, borrower->live_tid) > 0;
    if (!reader || mh_maps_read_swapped_shared(swapin->root, borrower->live_tid, is_counted, &swapped) < 0 ||
        !swapped.list.count || read_maps(reader, true, &maps) < 0)
        return;
    uint64_t step_bytes = STEP_PAGES * mh_page_bytes();
    MH_EACH(each, swapped.list) {
        const struct mh_mapping *mapping = MH_FIND(maps.list, &each->start, mh_compare_u64);
        if (!mapping || !(is_counted ? may_be_charged_here(reader, each->swapped_bytes)
                                     : has_page_charged_here(reader, mapping)))
            continue;
        for (uint64_t at = mapping->start; at < mapping->end; at += step_bytes) {
            struct iovec range = { mh_address(at), MH_MIN(mapping->end - at, step_bytes) };
            int node_id =
                swapin->goes_on(swapin->context) ? find_room(reader, STEP_PAGES, mapping->has_policy) : -1;
            if (node_id < 0 || mh_pages_read_ahead(reader->pidfd, &range, 1, node_id) < 0)
                return;
        }
    }
}

struct mh_reader *mh_swapin_open(const struct mh_swapin *swapin, const struct mh_borrower *borrower,
                                 uint64_t address)
{
    MH_AUTO(mh_swapin_close) struct mh_reader *reader = open_reader(swapin, borrower);
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    /* The kernel follows a mapping's policy for any reader, but a process's only for the process. */
    if (!reader || reader->binding.has_preference ||
        !may_be_charged_here(reader, reader->binding.swapped_bytes) || !is_charged_here(reader, address) ||
        read_maps(reader, false, &maps) < 0)
        return NULL;
    MH_EACH(mapping, maps.list) {
        /* For a private mapping of a file, the advice would read the file. */
        mapping->is_accessible &= !mh_mapping_has_file(mapping);
        /* There is no time for the walk that would tell. */
        mapping->has_policy = true;
    }
    address -= address % mh_page_bytes();
    add_stretches(reader, &maps, 0, address);
    add_stretches(reader, &maps, address, UINT64_MAX);
    return MH_TAKE(reader);
}

uint64_t mh_swapin_ahead(struct mh_reader **slot, uint64_t most_bytes)
{
    struct mh_reader *reader = *slot;
    bool has_failed = false;
    if (find_step(reader, most_bytes / mh_page_bytes())) {
        struct iovec pieces[STEP_PAGES];
        size_t count = 0;
        for (size_t end = reader->count; end; end = mh_excess(end, RUN_PAGES))
            for (size_t i = mh_excess(end, RUN_PAGES); i < end; i++)
                pieces[count++] = (struct iovec){ reader->addresses[i], mh_page_bytes() };
        int node_id = find_room(reader, reader->count, reader->has_policy);
        has_failed = node_id < 0 || mh_pages_read_ahead(reader->pidfd, pieces, reader->count, node_id) < 0;
    }
    uint64_t bytes = has_failed ? 0 : reader->count * mh_page_bytes();
    if (has_failed || !reader->stretches.count)
        mh_swapin_close(slot);
    return bytes;
}
