/* The linker puts these in the place of the calls that memherd's own code makes; see rules.mk. */
#include "sites.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MOST_FDS = 1024
};

static char paths[MOST_FDS][128];

static const char *path_of(int fd)
{
    return fd >= 0 && fd < MOST_FDS ? paths[fd] : "";
}

/* WRAP(type, name, failure, file, (parameters), (arguments)) */
#define WRAP(type, name, failure, file, parameters, arguments)                \
    type __real_##name parameters;                                            \
    type __wrap_##name parameters;                                            \
    type __wrap_##name parameters                                             \
    {                                                                         \
        return site_fails(#name, file) ? (failure) : __real_##name arguments; \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(ssize_t, read, -1, path_of(fd), (int fd, void *to, size_t size), (fd, to, size))
WRAP(ssize_t, pread64, -1, path_of(fd), (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
WRAP(ssize_t, pwrite64, -1, path_of(fd), (int fd, const void *from, size_t size, off_t at),
     (fd, from, size, at))
WRAP(int, ioctl, -1, path_of(fd), (int fd, unsigned long request, void *argument), (fd, request, argument))
WRAP(int, fstat64, -1, "", (int fd, struct stat *status), (fd, status))
WRAP(int, fstatat64, -1, "", (int fd, const char *path, struct stat *status, int flags),
     (fd, path, status, flags))
WRAP(int, statfs64, -1, "", (const char *path, struct statfs *status), (path, status))
WRAP(int, faccessat, -1, path, (int fd, const char *path, int mode, int flags), (fd, path, mode, flags))
WRAP(int, open64, -1, "", (const char *path, int flags), (path, flags))
WRAP(int, fchmod, -1, "", (int fd, mode_t mode), (fd, mode))
WRAP(DIR *, fdopendir, NULL, "", (int fd), (fd))
WRAP(struct dirent *, readdir64, NULL, "", (DIR * folder), (folder))
WRAP(ssize_t, getxattr, -1, "", (const char *path, const char *name, void *to, size_t size),
     (path, name, to, size))
WRAP(int, sched_getaffinity, -1, "", (pid_t tid, size_t size, cpu_set_t *mask), (tid, size, mask))
WRAP(int, inotify_init1, -1, "", (int flags), (flags))
WRAP(int, inotify_add_watch, -1, "", (int fd, const char *path, unsigned events), (fd, path, events))
WRAP(void *, mmap64, MAP_FAILED, "", (void *at, size_t size, int access, int flags, int fd, off_t offset),
     (at, size, access, flags, fd, offset))
/* NOLINTEND(bugprone-macro-parentheses) */

int __real_openat64(int dir_fd, const char *path, int flags, mode_t mode);
int __wrap_openat64(int dir_fd, const char *path, int flags, mode_t mode)
{
    if (site_fails("openat", flags & O_DIRECTORY ? "" : path))
        return -1;
    int fd = __real_openat64(dir_fd, path, flags, mode);
    if (fd >= 0 && fd < MOST_FDS) {
        char whole[sizeof(paths[0])];
        snprintf(whole, sizeof(whole), "%.63s/%.63s", path_of(dir_fd), path);
        memcpy(paths[fd], whole, sizeof(whole));
    }
    return fd;
}

/* The status and the history are no settings. */
static bool is_change(const char *path)
{
    return !strstr(path, ".json");
}

ssize_t __real_write(int fd, const void *from, size_t size);
ssize_t __wrap_write(int fd, const void *from, size_t size)
{
    if (site_fails("write", path_of(fd)))
        return -1;
    if (!is_change(path_of(fd)))
        return __real_write(fd, from, size);
    site_acts("write %s %.*s\n", path_of(fd), strstr(path_of(fd), "journal") ? 0 : (int)size,
              (const char *)from);
    site_may_die();
    ssize_t written = __real_write(fd, from, size);
    site_may_die();
    return written;
}

int __real_renameat(int from_fd, const char *from, int to_fd, const char *to);
int __wrap_renameat(int from_fd, const char *from, int to_fd, const char *to)
{
    int r = site_fails("renameat", to) ? -1 : __real_renameat(from_fd, from, to_fd, to);
    if (is_change(to))
        site_may_die();
    return r;
}

int __real_sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *mask);
int __wrap_sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *mask)
{
    if (site_fails("sched_setaffinity", ""))
        return -1;
    site_acts("affinity %d\n", tid);
    site_may_die();
    int r = __real_sched_setaffinity(tid, size, mask);
    site_may_die();
    return r;
}

int __real_numa_move_pages(int pid, unsigned long count, void **pages, const int *nodes, int *statuses,
                           int flags);
int __wrap_numa_move_pages(int pid, unsigned long count, void **pages, const int *nodes, int *statuses,
                           int flags)
{
    if (site_fails("move_pages", ""))
        return -1;
    if (nodes)
        site_acts("move %d\n", pid);
    return __real_numa_move_pages(pid, count, pages, nodes, statuses, flags);
}

long __real_syscall(long number, long a, long b, long c, long d, long e);
long __wrap_syscall(long number, long a, long b, long c, long d, long e)
{
    if (site_fails(number == SYS_pidfd_open        ? "pidfd_open"
                   : number == SYS_process_madvise ? "process_madvise"
                                                   : "perf_event_open",
                   ""))
        return -1;
    if (number == SYS_pidfd_open)
        site_acts("advise %d\n", (int)a);
    return __real_syscall(number, a, b, c, d, e);
}
