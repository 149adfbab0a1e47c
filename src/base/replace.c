#include "memherd/base/replace.h"
#include "memherd/base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int fill(int fd, const char *text, bool durable)
{
    for (size_t left = strlen(text); left;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, text, left));
        if (written < 0)
            return -errno;
        text += written;
        left -= (size_t)written;
    }
    return fchmod(fd, 0644) < 0 || (durable && fsync(fd) < 0) ? -errno : 0;
}

int mh_replace_file(int dir_fd, const char *name, const char *text, bool durable)
{
    MH_AUTO(mh_freep) char *draft = mh_format(".%s.%d", name, gettid());
    unlinkat(dir_fd, draft, 0);
    MH_AUTO(mh_close_fd) int fd = openat(dir_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    int r = fill(fd, text, durable);
    if (r == 0 && renameat(dir_fd, draft, dir_fd, name) < 0)
        r = -errno;
    if (r < 0) {
        unlinkat(dir_fd, draft, 0);
        return r;
    }
    /* The file is in place by now, so a folder that cannot be synced is no failure. */
    if (durable)
        fsync(dir_fd);
    return 0;
}

int mh_take_turn(int dir_fd, const char *lock_name)
{
    int fd = openat(dir_fd, lock_name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0)
        return fd;
    int r = -errno;
    mh_close_fd(&fd);
    return r;
}
