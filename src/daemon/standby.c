/* Guards the memory.min that one daemon has left, until the next one does. It never raises it. */
#include "herd.h"
#include "memherd/base/log.h"
#include "memherd/daemon/daemon.h"
#include "memherd/report/office.h"
#include "memherd/report/rundir.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

/* What is sent to every memherd, as by killall, is meant for the daemon. */
static void block_signals(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGHUP);
    sigaddset(&blocked, SIGUSR2);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGIO); /* of leases */
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
}

static void stand_in(struct mh_actor *actor, int *waiting_fd, int news_fd)
{
    const char *cause = NULL;
    MH_AUTO(mh_sketch_clear) struct mh_model sketch = { 0 };
    if (mh_actor_stand_in(actor, &sketch, &cause) < 0)
        mh_log_warn("cannot guard what %s/%s records: %s", mh_rundir_path(), MH_JOURNAL_FILE, cause);
    else if (actor->journal.protections.count)
        mh_log_event(MH_LOG_INFO, "standby reason=no_daemon_is_running");
    mh_close_fd(waiting_fd);
    mh_actor_stand_watch(actor, &sketch, news_fd);
    mh_actor_stop_guard(actor);
}

int mh_daemon_stand_by(void)
{
    prctl(PR_SET_NAME, "memherd-standby");
    block_signals();
    mh_raise_file_limit();
    MH_AUTO(mh_root_close) struct mh_root root = { .fd = -1 };
    MH_AUTO(mh_cgroupfs_close) struct mh_cgroupfs fs = { 0 };
    int r = mh_open_host("standby", &root, &fs);
    if (r < 0)
        return r;

    MH_AUTO(mh_close_fd) int dir_fd = mh_rundir_open();
    MH_AUTO(mh_actor_clear) struct mh_actor actor = { 0 };
    r = dir_fd < 0 ? dir_fd : mh_actor_init(&actor, &root, &fs, dir_fd);
    MH_AUTO(mh_close_fd) int call_fd = actor.shortage.call_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    r = call_fd < 0 ? -errno : r;
    /* There is no time for that once it is needed. */
    mh_guard_measure_growth(&actor.guard);
    actor.guard.fill_due_usec = UINT64_MAX;
    MH_AUTO(mh_close_fd) int waiting_fd = r < 0 ? r : mh_office_take(MH_OFFICE_STANDBY);
    MH_AUTO(mh_close_fd) int news_fd = waiting_fd < 0 ? waiting_fd : mh_office_await_vacancy(MH_OFFICE_GUARD);
    if (news_fd < 0) {
        mh_log_error("cannot stand by in %s: %s", mh_rundir_path(), strerror(-news_fd));
        return news_fd;
    }
    stand_in(&actor, &waiting_fd, news_fd);
    return 0;
}
