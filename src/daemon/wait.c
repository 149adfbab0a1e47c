/* The worker's waiting, which the main thread can cut short. */
#include "herd.h"
#include "memherd/base/clock.h"

#include <poll.h>
#include <sys/eventfd.h>

/* When the worker should break off for the flags that are set. */
static uint64_t wanted_at_usec(const struct mh_herd *herd)
{
    if (herd->must_stop || herd->actor.shortage.has_call)
        return 0;
    return MH_MIN(herd->must_reload ? herd->heeds_reload_at_usec : UINT64_MAX,
                  herd->has_command ? herd->heeds_command_at_usec : UINT64_MAX);
}

bool mh_herd_is_wanted(const struct mh_herd *herd)
{
    return mh_now_usec() >= wanted_at_usec(herd);
}

bool mh_herd_has_news(const struct mh_herd *herd)
{
    return herd->must_reload || herd->fleet.has_news;
}

bool mh_herd_await(const struct mh_herd *herd, uint64_t until_usec, int fd)
{
    for (uint64_t usec; (usec = mh_excess(MH_MIN(until_usec, wanted_at_usec(herd)), mh_now_usec()));) {
        struct pollfd fds[] = { { .fd = herd->wake_fd, .events = POLLIN }, { .fd = fd, .events = POLLIN } };
        struct timespec timeout = mh_timespec(usec);
        if (ppoll(fds, MH_COUNT(fds), &timeout, NULL) < 0)
            return false;
        eventfd_t count;
        if (fds[0].revents)
            eventfd_read(herd->wake_fd, &count);
        if (fds[1].revents || (fd >= 0 && mh_herd_has_news(herd)))
            return true;
    }
    return false;
}

void mh_herd_sleep(const struct mh_herd *herd, uint64_t until_usec)
{
    mh_herd_await(herd, until_usec, -1);
}
