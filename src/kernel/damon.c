#include "kdamond.h"
#include "memherd/kernel/pagemap.h"
#include "memherd/kernel/task.h"
#include "memherd/kernel/tracepoint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLDER "sys/kernel/mm/damon/admin/kdamonds"
#define TRACEPOINT "damon/damon_aggregated"
#define KTHREADD_PID 2

struct mh_damon {
    const struct mh_root *root;
    int fd; /* of the folder. Its lock tells a memherd's claim from a leftover. */
    struct mh_tracepoint point;
    pid_t warden_pid;
    int warden_fd;
    MH_ARRAY(uint64_t) staged;
    pid_t pid; /* of the kdamond; 0 while it is stopped */
    uint64_t cost_usec;
    bool has_sieve;
};

/* Each network namespace has inodes of its own for sysfs, and locks and leases must be on those that others
 * use. */
static int open_folder(const struct mh_root *root)
{
    int fd = openat(root->fd, "proc/1/root/" FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fd = fd >= 0 ? fd : openat(root->fd, FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static bool is_module_running(const struct mh_root *root)
{
    bool is_running = false;
    for (const char *const *path = mh_damon_switches; *path; path++) {
        MH_AUTO(mh_freep) char *text = NULL;
        is_running |= mh_read_text(root->fd, *path, &text) == 0 && *text == 'Y';
    }
    return is_running;
}

/* Returns the folder, locked, if it is free. What someone else has set up is kept for them, running or not.
 */
static int lock_folder(const struct mh_root *root)
{
    MH_AUTO(mh_close_fd) int fd = open_folder(root);
    uint64_t count = 0;
    int r = fd < 0 ? fd : mh_read_u64(fd, "nr_kdamonds", &count);
    if (r < 0)
        return r;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 || (count && !mh_kdamond_is_ours(fd)))
        return -EBUSY;
    r = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return r < 0 ? -errno : r;
}

int mh_damon_check(const struct mh_root *root)
{
    MH_AUTO(mh_close_fd) int fd = lock_folder(root);
    struct mh_task_stat stat;
    if (fd < 0)
        return fd;
    if (!mh_tracepoint_exists(root, TRACEPOINT))
        return -ENOMEDIUM;
    if (mh_task_read_stat(root, KTHREADD_PID, &stat) < 0 || !stat.is_kernel_thread)
        return -EXDEV;
    return is_module_running(root) ? -EBUSY : 0;
}

void mh_damon_clear_leftover(const struct mh_root *root)
{
    MH_AUTO(mh_close_fd) int fd = lock_folder(root);
    if (fd >= 0)
        mh_kdamond_remove(root, fd);
}

int mh_damon_claim(const struct mh_root *root, struct mh_damon **slot)
{
    int fd = lock_folder(root);
    if (fd < 0)
        return fd;
    MH_AUTO(mh_damon_freep) struct mh_damon *damon = MH_NEW(struct mh_damon, 1);
    *damon = (struct mh_damon){ .root = root, .fd = fd, .warden_fd = -1 };
    mh_kdamond_stop_all(root, fd);
    int r = mh_tracepoint_open(root, TRACEPOINT, "nr_accesses", &damon->point);
    if (r < 0 || (r = mh_warden_start(root, fd, &damon->warden_pid, &damon->warden_fd)) < 0)
        return r;
    r = mh_sieve_make(fd);
    if (mh_failure(r))
        return r;
    damon->has_sieve = r == 0;
    *slot = MH_TAKE(damon);
    return 0;
}

void mh_damon_freep(struct mh_damon **slot)
{
    struct mh_damon *damon = *slot;
    if (!damon)
        return;
    mh_close_fd(&damon->warden_fd);
    while (damon->warden_pid && waitpid(damon->warden_pid, NULL, 0) < 0 && errno == EINTR)
        ;
    mh_kdamond_remove(damon->root, damon->fd);
    mh_close_fd(&damon->fd);
    mh_tracepoint_close(&damon->point);
    MH_CLEAR(damon->staged);
    mh_freep(slot);
}

int mh_damon_check_claim(struct mh_damon *damon)
{
    if (damon->warden_pid && waitpid(damon->warden_pid, NULL, WNOHANG) != 0)
        damon->warden_pid = 0;
    return damon->warden_pid && mh_kdamond_is_ours(damon->fd) ? 0 : -EBUSY;
}

static int write_bound(int regions_fd, size_t index, const char *name, uint64_t frame)
{
    char path[32];
    snprintf(path, sizeof(path), "%zu/%s", index, name);
    return mh_write_text(regions_fd, path, "%" PRIu64, frame * mh_page_bytes());
}

int mh_damon_stage(struct mh_damon *damon, const uint64_t *frames, size_t count)
{
    int r = mh_damon_check_claim(damon);
    MH_AUTO(mh_close_fd)
    int fd = openat(damon->fd, MH_WATCHER MH_KDAMOND_TARGET "/regions", O_PATH | O_CLOEXEC);
    r = r == 0 && fd < 0 ? -errno : r;
    if (r == 0 && count != damon->staged.count) {
        r = mh_write_text(fd, "nr_regions", "%zu", count);
        for (damon->staged.count = 0; damon->staged.count < count;)
            MH_PUSH(damon->staged, UINT64_MAX);
    }
    for (size_t i = 0; r == 0 && i < count; i++) {
        if (damon->staged.items[i] == frames[i])
            continue;
        r = write_bound(fd, i, "start", frames[i]);
        r = r < 0 ? r : write_bound(fd, i, "end", frames[i] + 1);
        damon->staged.items[i] = frames[i];
    }
    return r < 0 && mh_damon_check_claim(damon) < 0 ? -EBUSY : r;
}

int mh_damon_start(struct mh_damon *damon)
{
    int r = mh_damon_check_claim(damon);
    if (r < 0 || (r = mh_kdamond_start(damon->fd, MH_WATCHER)) < 0 ||
        (r = mh_kdamond_await_sleep(damon->root, damon->fd, MH_WATCHER)) < 0)
        return r;
    damon->pid = r;
    return mh_damon_check_claim(damon);
}

int mh_damon_stop(struct mh_damon *damon, size_t count, bool *is_used)
{
    MH_AUTO(mh_event_log_close) struct mh_event_log log = { 0 };
    pid_t pid = damon->pid;
    damon->pid = 0;
    if (mh_damon_check_claim(damon) < 0 || mh_kdamond_await_sleep(damon->root, damon->fd, MH_WATCHER) != pid)
        return -EBUSY;
    /* Reading the bits takes about as long as clearing them has. */
    uint64_t run_usec = 0;
    mh_task_read_times(damon->root, pid, &run_usec, &(uint64_t){ 0 });
    damon->cost_usec += 2 * run_usec;
    int r = mh_event_log_open(&damon->point, pid, count, &log);
    if (r < 0 || (r = mh_kdamond_stop(damon->root, damon->fd, MH_WATCHER)) < 0)
        return r;
    size_t taken = 0;
    for (uint32_t accesses; taken < count && mh_event_log_take(&damon->point, &log, &accesses);)
        is_used[taken++] = accesses > 0;
    return taken == count ? 0 : -EPROTO;
}

bool mh_damon_can_sift(const struct mh_damon *damon)
{
    return damon && damon->has_sieve;
}

int mh_damon_sift(struct mh_damon *damon, const struct mh_sifting *sifting)
{
    int r = mh_damon_check_claim(damon);
    return r < 0 ? r : mh_sieve_run(damon->root, damon->fd, sifting, &damon->cost_usec);
}

uint64_t mh_damon_take_cost_usec(struct mh_damon *damon)
{
    uint64_t usec = damon->cost_usec;
    damon->cost_usec = 0;
    return usec;
}
