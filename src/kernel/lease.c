#include "memherd/kernel/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int mh_lease_listen(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    int fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

void mh_lease_drain(int listening_fd)
{
    struct signalfd_siginfo info;
    while (read(listening_fd, &info, sizeof(info)) > 0)
        ;
}

int mh_lease_take(int fd)
{
    return fcntl(fd, F_SETLEASE, F_RDLCK) < 0 ? -errno : 0;
}

bool mh_lease_is_wanted(int fd)
{
    return fcntl(fd, F_GETLEASE) != F_RDLCK;
}

void mh_lease_give_up(int fd)
{
    fcntl(fd, F_SETLEASE, F_UNLCK);
}
