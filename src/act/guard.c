#include "memherd/act/guard.h"
#include "memherd/base/clock.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define STACK_BYTES (256 * MH_KIB)

void mh_guard_add(struct mh_guard *guard, struct mh_watcher watcher)
{
    assert(guard->count < MH_GUARD_WATCHERS);
    guard->watchers[guard->count++] = watcher;
}

/* It is needed just when the CPUs are busy and the kernel is evicting programs' code. */
static void get_ahead(void)
{
    if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }))
        setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
}

static void await(struct pollfd *fds, size_t count, uint64_t until_usec)
{
    uint64_t usec = mh_excess(until_usec, mh_now_usec());
    struct timespec timeout = { .tv_sec = (time_t)(usec / MH_SEC), .tv_nsec = (long)(usec % MH_SEC * 1000) };
    ppoll(fds, count, until_usec == UINT64_MAX ? NULL : &timeout, NULL);
}

static void *keep_watch(void *context)
{
    struct mh_guard *guard = context;
    uint64_t due_usec[MH_GUARD_WATCHERS] = { 0 };
    struct pollfd fds[MH_GUARD_WATCHERS + 1] = { 0 };
    for (size_t i = 0; i <= guard->count; i++)
        fds[i] = (struct pollfd){ i < guard->count ? guard->watchers[i].fd : guard->wake_fd, POLLIN, 0 };
    get_ahead();

    while (!guard->must_stop) {
        eventfd_t count;
        bool is_woken = fds[guard->count].revents && eventfd_read(guard->wake_fd, &count) == 0;
        uint64_t now_usec = mh_now_usec();
        uint64_t soonest_usec = UINT64_MAX;
        for (size_t i = 0; i < guard->count; i++) {
            if (is_woken || fds[i].revents || now_usec >= due_usec[i])
                due_usec[i] = guard->watchers[i].look(guard->watchers[i].context, fds[i].revents);
            soonest_usec = MH_MIN(soonest_usec, due_usec[i]);
        }
        if (!guard->must_stop)
            await(fds, guard->count + 1, soonest_usec);
    }
    return NULL;
}

int mh_guard_start(struct mh_guard *guard)
{
    guard->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (guard->wake_fd < 0)
        return -errno;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int r = -pthread_create(&guard->thread, &attributes, keep_watch, guard);
    pthread_attr_destroy(&attributes);
    guard->is_running = r == 0;
    if (r < 0) {
        mh_close_fd(&guard->wake_fd);
        return r;
    }
    pthread_setname_np(guard->thread, "guard");
    mlockall(MCL_CURRENT | MCL_ONFAULT);
    return 0;
}

void mh_guard_wake(const struct mh_guard *guard)
{
    if (guard->is_running)
        eventfd_write(guard->wake_fd, 1);
}

void mh_guard_stop(struct mh_guard *guard)
{
    if (!guard->is_running)
        return;
    guard->must_stop = true;
    mh_guard_wake(guard);
    pthread_join(guard->thread, NULL);
    guard->is_running = false;
    mh_close_fd(&guard->wake_fd);
}

void mh_guard_init_lock(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}
