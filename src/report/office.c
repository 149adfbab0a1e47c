#include "memherd/report/office.h"
#include "memherd/base/util.h"
#include "memherd/report/rundir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const lock_names[] = {
    [MH_OFFICE_HEIR] = ".heir.lock",
    [MH_OFFICE_GUARD] = ".guard.lock",
    [MH_OFFICE_STANDBY] = ".standby.lock",
};

static int open_lock(enum mh_office office, int flags)
{
    MH_AUTO(mh_close_fd) int dir = mh_rundir_open();
    if (dir < 0)
        return dir;
    int fd = openat(dir, lock_names[office], flags | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

/* An office is a read lock. A write lock is held only for the instant in which a vacancy is found. */
static int lock(enum mh_office office, short type)
{
    int fd = open_lock(office, O_RDWR | O_CREAT);
    if (fd < 0 || TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &(struct flock){ .l_type = type })) == 0)
        return fd;
    int r = -errno;
    mh_close_fd(&fd);
    return r;
}

int mh_office_take(enum mh_office office)
{
    int fd = lock(office, F_RDLCK);
    if (fd >= 0)
        futimens(fd, NULL);
    return fd;
}

bool mh_office_is_taken(enum mh_office office)
{
    MH_AUTO(mh_close_fd) int fd = open_lock(office, O_RDONLY);
    struct flock probe = { .l_type = F_WRLCK };
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &probe) == 0 && probe.l_type == F_RDLCK;
}

int mh_office_await_vacancy(enum mh_office office)
{
    MH_AUTO(mh_close_fd) int lock_fd = lock(office, F_WRLCK);
    if (lock_fd < 0)
        return lock_fd;
    MH_AUTO(mh_freep) char *path = mh_format("%s/%s", mh_rundir_path(), lock_names[office]);
    int fd = inotify_init1(IN_CLOEXEC);
    if (fd >= 0 && inotify_add_watch(fd, path, IN_ATTRIB) >= 0)
        return fd;
    int r = -errno;
    mh_close_fd(&fd);
    return r;
}
