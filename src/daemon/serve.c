/* The main thread answers signals, commands and the watchdog. All that can block runs on the worker. */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/daemon/pauses.h"
#include "memherd/report/office.h"
#include "memherd/report/rundir.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-event.h>
#include <unistd.h>

/* Sent to the worker to break it out of a blocked write to memory.reclaim. */
#define INTERRUPT_SIGNAL SIGURG
/* Ends the daemon with its settings in force, for the next one to take over. */
#define HAND_OVER_SIGNAL SIGUSR2
/* A worker that takes longer than this to stop is stuck in the kernel, behind a disk or a job's lock. */
#define STOP_USEC (5 * MH_SEC)
#define RELOADS_A_SECOND 4
/* How long a standby may take to step in, and how often it is asked. */
#define RELIEF_USEC MH_SEC
#define RELIEF_POLL_USEC (2 * MH_MSEC)

struct loop {
    struct mh_herd *herd;
    pthread_t worker;
    int done_fd; /* an eventfd, signalled when the worker has ended */
};

static void *work(void *context)
{
    struct loop *loop = context;
    mh_herd_work(loop->herd);
    eventfd_write(loop->done_fd, 1);
    return NULL;
}

/* Without the office, a standby goes on guarding too, which is safe. */
static int start_guard(struct mh_herd *herd)
{
    int r = mh_actor_start_guard(&herd->actor);
    if (r == 0 && !herd->dry_run)
        herd->guard_office_fd = mh_office_take(MH_OFFICE_GUARD);
    return r;
}

static void stop_guard(struct mh_herd *herd)
{
    if (herd->hands_over) {
        mh_close_fd(&herd->guard_office_fd);
        uint64_t until_usec = mh_now_usec() + RELIEF_USEC;
        while (mh_office_is_taken(MH_OFFICE_STANDBY) && mh_now_usec() < until_usec)
            usleep(RELIEF_POLL_USEC);
    }
    mh_actor_stop_guard(&herd->actor);
}

static int on_stuck(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec;
    struct mh_herd *herd = context;
    stop_guard(herd);
    mh_herd_abandon(herd);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
    struct loop *loop = context;
    if (info->ssi_signo == SIGHUP) {
        loop->herd->must_reload = true;
    } else {
        sd_notify(0, "STOPPING=1");
        /* A stop wins, whichever comes first, unless the next daemon is waiting. */
        loop->herd->hands_over =
            (info->ssi_signo == HAND_OVER_SIGNAL && (loop->herd->hands_over || !loop->herd->must_stop)) ||
            mh_office_is_taken(MH_OFFICE_HEIR);
        loop->herd->must_stop = true;
        pthread_kill(loop->worker, INTERRUPT_SIGNAL);
        sd_event_add_time(sd_event_source_get_event(source), NULL, CLOCK_MONOTONIC, mh_now_usec() + STOP_USEC,
                          0, on_stuck, loop->herd);
    }
    eventfd_write(loop->herd->wake_fd, 1);
    return 0;
}

static int on_command(sd_event_source *source, const struct inotify_event *event, void *context)
{
    (void)source, (void)event;
    struct mh_herd *herd = context;
    herd->has_command = true;
    eventfd_write(herd->wake_fd, 1);
    return 0;
}

/* Without this a pause still holds, from the end of the cycle, and a choice from the start of the next. */
static void watch_commands(struct mh_herd *herd, sd_event *event, sd_event_source **on_pauses,
                           sd_event_source **on_nudge)
{
    MH_AUTO(mh_freep) char *pauses = mh_format("%s/" MH_PAUSES_FOLDER, mh_rundir_path());
    MH_AUTO(mh_freep) char *pid_file = mh_format("%s/" MH_PID_FILE, mh_rundir_path());
    int r = mh_make_folder(herd->dir_fd, MH_PAUSES_FOLDER);
    if (r == 0)
        r = sd_event_add_inotify(event, on_pauses, pauses, IN_CREATE | IN_DELETE, on_command, herd);
    if (r >= 0)
        r = sd_event_add_inotify(event, on_nudge, pid_file, IN_ATTRIB, on_command, herd);
    if (r < 0)
        mh_log_warn("cannot watch %s, so `pause`, `resume` and `enable` may take a minute: %s",
                    mh_rundir_path(), strerror(-r));
}

static int on_done(sd_event_source *source, int fd, uint32_t events, void *context)
{
    (void)fd, (void)events, (void)context;
    return sd_event_exit(sd_event_source_get_event(source), 0);
}

static void on_interrupt(int number)
{
    (void)number;
}

static const int answered_signals[] = { SIGTERM, SIGINT, SIGHUP, HAND_OVER_SIGNAL };

/* They wait for the event loop, so that none can end the daemon between a change and its undoing. */
void mh_herd_take_signals(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < MH_COUNT(answered_signals); i++) {
        sigaddset(&blocked, answered_signals[i]);
        signal(answered_signals[i], SIG_DFL);
    }
    sigaddset(&blocked, SIGIO); /* of leases */
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigaction(INTERRUPT_SIGNAL, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
}

bool mh_herd_is_told_to_stop(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT) ||
           sigismember(&pending, HAND_OVER_SIGNAL);
}

int mh_herd_serve(struct mh_herd *herd)
{
    MH_AUTO(mh_close_fd) int done_fd = eventfd(0, EFD_CLOEXEC);
    herd->actor.shortage.call_fd = herd->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct loop loop = { .herd = herd, .done_fd = done_fd };
    MH_AUTO(sd_event_unrefp) sd_event *event = NULL;
    /* Left to the loop, these would keep it from being freed (systemd 252). */
    MH_AUTO(sd_event_source_unrefp) sd_event_source *on_pauses = NULL;
    MH_AUTO(sd_event_source_unrefp) sd_event_source *on_nudge = NULL;
    int r = done_fd < 0 || herd->wake_fd < 0 ? -errno : sd_event_default(&event);
    MH_AUTO(sd_event_source_unrefp) sd_event_source *on_reload = NULL;
    for (size_t i = 0; r >= 0 && i < MH_COUNT(answered_signals); i++)
        r = sd_event_add_signal(event, answered_signals[i] == SIGHUP ? &on_reload : NULL, answered_signals[i],
                                on_signal, &loop);
    /* Meanwhile the kernel merges further ones into one, at no cost to memherd. */
    if (r >= 0)
        r = sd_event_source_set_ratelimit(on_reload, MH_SEC, RELOADS_A_SECOND);
    if (r >= 0)
        r = sd_event_add_io(event, NULL, done_fd, EPOLLIN, on_done, NULL);
    if (r >= 0)
        r = sd_event_set_watchdog(event, true);
    if (r >= 0)
        r = start_guard(herd);
    if (r >= 0)
        r = mh_fleet_start(herd);
    if (r >= 0) {
        watch_commands(herd, event, &on_pauses, &on_nudge);
        r = -pthread_create(&loop.worker, NULL, work, &loop);
    }
    if (r >= 0) {
        r = sd_event_loop(event);
        herd->must_stop = true;
        eventfd_write(herd->wake_fd, 1);
        pthread_join(loop.worker, NULL);
    }
    stop_guard(herd);
    if (r < 0)
        mh_log_error("the event loop failed: %s", strerror(-r));
    return MH_MIN(r, 0);
}
