/* DAMON's folder serves one user at a time, and its modules run only alone. A lease on the files by which
 * others begin makes their open() wait until memherd has stepped aside. */
#include "kdamond.h"
#include "memherd/kernel/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static void close_others(int *kept, size_t count)
{
    qsort(kept, count, sizeof(*kept), mh_compare_ints);
    unsigned first = 0;
    for (size_t i = 0; i < count; first = (unsigned)kept[i++] + 1)
        if ((unsigned)kept[i] > first)
            close_range(first, (unsigned)kept[i] - 1, 0);
    close_range(first, ~0U, 0);
}

static int take_lease(int dir_fd, const char *path)
{
    int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        mh_lease_take(fd);
    return fd;
}

/* It makes the kdamonds itself: a daemon that was killed halfway would leave them unsigned, like another's.
 */
static _Noreturn void keep_watch(const struct mh_root *root, int fd, int daemon_fd)
{
    prctl(PR_SET_NAME, MH_DAMON_WARDEN);
    close_others((int[]){ root->fd, fd, daemon_fd }, 3);
    struct pollfd news[] = { { .fd = mh_lease_listen(), .events = POLLIN }, { .fd = daemon_fd } };
    int r = mh_kdamond_make(fd);

    int lease_fd = take_lease(fd, "nr_kdamonds");
    for (const char *const *path = mh_damon_switches; *path; path++) {
        MH_AUTO(mh_freep) char *from_here = mh_format("../../../../../../%s", *path);
        take_lease(fd, from_here);
    }
    send(daemon_fd, &r, sizeof(r), MSG_NOSIGNAL);
    while (poll(news, MH_COUNT(news), -1) < 0 && errno == EINTR)
        ;
    mh_kdamond_stop_all(root, fd);
    /* Whoever waits is about to replace the folder's contents. */
    if (!news[0].revents) {
        close(lease_fd);
        mh_kdamond_remove(root, fd);
    }
    _exit(EXIT_SUCCESS);
}

int mh_warden_start(const struct mh_root *root, int fd, pid_t *warden_pid, int *fd_to_close)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    /* It must outlast a signal to the whole service or terminal. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        keep_watch(root, fd, ends[0]);
    int r = pid < 0 ? -errno : -ECHILD;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[0]);
    *warden_pid = MH_MAX(pid, 0);
    *fd_to_close = ends[1];
    while (recv(ends[1], &r, sizeof(r), 0) < 0 && errno == EINTR)
        ;
    return r;
}
