#include "memherd/report/rundir.h"
#include "memherd/base/json.h"
#include "memherd/base/replace.h"
#include "memherd/kernel/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A running daemon has a write lock on MH_PID_FILE, which anyone can test for. Anyone can also put a read
 * lock on a dead daemon's file, so each daemon locks a new one before it lets others open it.
 * START_LOCK keeps two daemons from doing that at once. */
#define PID_DRAFT ".daemon.pid"
#define START_LOCK ".start.lock"

const char *mh_rundir_path(void)
{
    const char *path = secure_getenv("MEMHERD_RUNDIR");
    return path && *path ? path : "/run/memherd";
}

static int check_owner(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    bool trusted = status.st_uid == 0 || status.st_uid == geteuid();
    return trusted && !(status.st_mode & (S_IWGRP | S_IWOTH)) ? 0 : -EPERM;
}

int mh_rundir_open(void)
{
    bool created = mkdir(mh_rundir_path(), 0755) == 0;
    if (!created && errno != EEXIST)
        return -errno;
    int fd = open(mh_rundir_path(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int r = created && fchmod(fd, 0755) < 0 ? -errno : check_owner(fd);
    if (r == 0)
        return fd;
    mh_close_fd(&fd);
    return r;
}

/* Returns 0 if no daemon holds the lock, -EBUSY if one does, or another negative errno. */
static int test_lock(int dir_fd)
{
    MH_AUTO(mh_close_fd) int fd = openat(dir_fd, MH_PID_FILE, O_RDONLY | O_CLOEXEC);
    struct flock probe = { .l_type = F_RDLCK };
    if (fd < 0 || fcntl(fd, F_OFD_GETLK, &probe) < 0)
        return errno == ENOENT ? 0 : -errno;
    return probe.l_type == F_WRLCK ? -EBUSY : 0;
}

/* What a daemon was writing when it was killed. */
static int remove_draft(int dir_fd, const struct dirent *entry, void *context)
{
    (void)context;
    const char *suffix = strrchr(entry->d_name, '.');
    pid_t writer = entry->d_name[0] == '.' ? (pid_t)strtol(suffix + 1, NULL, 10) : 0;
    if (writer > 0 && kill(writer, 0) < 0 && errno == ESRCH)
        unlinkat(dir_fd, entry->d_name, 0);
    return 0;
}

/* Settings can be undone on a full disk, so the lock is good without the pid. */
static int create_locked(int dir_fd)
{
    unlinkat(dir_fd, PID_DRAFT, 0);
    int fd = openat(dir_fd, PID_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct flock lock = { .l_type = F_WRLCK };
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0 && (mh_rundir_sign(fd) == 0 || errno == ENOSPC) &&
        fchmod(fd, 0644) == 0 && renameat(dir_fd, PID_DRAFT, dir_fd, MH_PID_FILE) == 0)
        return fd;
    int r = -errno;
    mh_close_fd(&fd);
    return r;
}

int mh_rundir_lock(int *dir_fd, int *lock_fd)
{
    int dir = mh_rundir_open();
    if (dir < 0)
        return dir;
    MH_AUTO(mh_close_fd) int turn = mh_take_turn(dir, START_LOCK);
    int fd = turn < 0 ? turn : test_lock(dir);
    if (fd == 0) {
        mh_read_folder(dir, ".", remove_draft, NULL);
        fd = create_locked(dir);
    }
    if (fd < 0) {
        mh_close_fd(&dir);
        return fd;
    }
    *lock_fd = fd;
    *dir_fd = dir;
    return 0;
}

int mh_rundir_sign(int lock_fd)
{
    struct stat status;
    if (fstat(lock_fd, &status) < 0 || (!status.st_size && dprintf(lock_fd, "%d\n", getpid()) < 0))
        return -errno;
    return 0;
}

void mh_rundir_nudge(void)
{
    MH_AUTO(mh_freep) char *path = mh_format("%s/" MH_PID_FILE, mh_rundir_path());
    utimensat(AT_FDCWD, path, NULL, 0);
}

int mh_rundir_read_status(struct json_object **status, bool *alive)
{
    MH_AUTO(mh_close_fd) int dir = open(mh_rundir_path(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return -errno;
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_read_text(dir, MH_STATUS_FILE, &text);
    if (r < 0)
        return r;
    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_parse(text);
    if (!json)
        return -EBADMSG;
    uint64_t version = 0;
    if (!mh_json_get_u64(json, "version", &version) || version != 1)
        return -EPROTONOSUPPORT;

    uint64_t author = 0;
    uint64_t holder = 0;
    *alive = test_lock(dir) == -EBUSY && mh_read_u64(dir, MH_PID_FILE, &holder) == 0 &&
             mh_json_get_u64(json, "pid", &author) && author == holder;
    *status = MH_TAKE(json);
    return 0;
}
