#include "memherd/daemon/rundir.h"
#include "memherd/base/json.h"
#include "memherd/base/replace.h"
#include "memherd/kernel/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A running daemon has a write lock on PID_FILE, which anyone can test for. Anyone can also put a read
 * lock on a dead daemon's file, so each daemon locks a new one before it lets others open it.
 * START_LOCK keeps two daemons from doing that at once. */
#define PID_FILE "daemon.pid"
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

static bool is_locked(int dir_fd)
{
    MH_AUTO(mh_close_fd) int fd = openat(dir_fd, PID_FILE, O_RDONLY | O_CLOEXEC);
    struct flock probe = { .l_type = F_RDLCK };
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &probe) == 0 && probe.l_type == F_WRLCK;
}

static int create_locked(int dir_fd)
{
    unlinkat(dir_fd, PID_DRAFT, 0);
    int fd = openat(dir_fd, PID_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct flock lock = { .l_type = F_WRLCK };
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0 && dprintf(fd, "%d\n", getpid()) > 0 &&
        fchmod(fd, 0644) == 0 && renameat(dir_fd, PID_DRAFT, dir_fd, PID_FILE) == 0)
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
    int fd = turn < 0 ? turn : is_locked(dir) ? -EBUSY : create_locked(dir);
    if (fd < 0) {
        mh_close_fd(&dir);
        return fd;
    }
    *lock_fd = fd;
    *dir_fd = dir;
    return 0;
}

int mh_rundir_publish(int dir_fd, const char *name, const char *text)
{
    return mh_replace_file(dir_fd, name, text, false);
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
    *alive = is_locked(dir) && mh_read_u64(dir, PID_FILE, &holder) == 0 &&
             mh_json_get_u64(json, "pid", &author) && author == holder;
    *status = MH_TAKE(json);
    return 0;
}
