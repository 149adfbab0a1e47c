#include "memherd/act/keeper.h"
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/kernel/host.h"
#include "memherd/kernel/migrations.h"
#include "memherd/model/roster.h"
#include "nudge.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#define BUDGET_SHARE 0.5
#define SAVED_SECONDS 10
#define PAUSE_USEC (2 * MH_MSEC)
/* Once in debt it rests for this much longer, or hearing of migrations would leave nothing for nudges. */
#define SAVING_USEC (250 * MH_MSEC)
/* For a thread whose migrations the kernel does not tell. */
#define LOOK_USEC (500 * MH_MSEC)
/* A thread with less demand than this is likely to fall asleep before it is reached. It is waited for if it
 * has run within this long. */
#define SLEEPY_CPUS 0.75
#define LATELY_USEC (50 * MH_MSEC)
/* Of the demand of the busiest thread in its cgroup. */
#define MINOR_SHARE 0.25
#define MOST_NEIGHBOURS 16
#define EVENTS_A_PASS 256

struct mh_keeper {
    const struct mh_actor *actor;
    pthread_t thread;
    bool is_started;
    atomic_bool is_halted;
    _Atomic uint64_t cost_usec;
    int epoll_fd; /* of the logs, and of wake_fd */
    int wake_fd;
    pthread_mutex_t nudging;

    pthread_mutex_t lock; /* for the rest */
    struct mh_roster roster;
    double allowed_cpus;
    rlim_t fd_limit;
};

/* What only the keeper's thread has. */
struct shift {
    struct mh_keeper *keeper;
    struct mh_nudger *nudger;
    struct mh_bucket allowance; /* in microseconds of CPU time */
    uint64_t helper_usec;
    uint64_t booked_usec;
};

static void dismiss(struct mh_ward *ward)
{
    mh_migration_log_free(MH_TAKE(ward->log));
    ward->is_awaited = false;
}

/* Returns whether it is running or waiting to. */
static bool look_at(struct mh_keeper *keeper, struct mh_ward *ward)
{
    struct mh_task_stat stat = { 0 };
    bool is_there = mh_task_read_stat(keeper->actor->root, ward->tid, &stat) == 0 &&
                    stat.start_ticks == ward->start_ticks;
    mh_roster_sight(&keeper->roster, ward, is_there ? stat.cpu : -1, mh_now_usec());
    if (!is_there)
        dismiss(ward);
    ward->look_at_usec = ward->log || !ward->post ? UINT64_MAX : mh_now_usec() + LOOK_USEC;
    return is_there && stat.state == 'R';
}

static void read_log(struct mh_keeper *keeper, struct mh_ward *ward)
{
    if (!ward->log)
        return;
    bool was_full = mh_migration_log_is_full(ward->log);
    for (struct mh_migration migration; mh_migration_log_take(ward->log, &migration);) {
        ward->due_usec = ward->is_asleep ? migration.at_usec : ward->due_usec;
        ward->is_asleep = false;
        ward->ran_at_usec = migration.at_usec;
        mh_roster_sight(&keeper->roster, ward, migration.cpu, migration.at_usec);
    }
    if (was_full) {
        mh_roster_sight(&keeper->roster, ward, -1, 0);
        look_at(keeper, ward);
    }
}

/* Only a ward with a post wakes the keeper. The others' logs are read for each report. */
static void watch(struct mh_keeper *keeper, struct mh_ward *ward)
{
    /* With the alarms, these take at most half of the descriptors. */
    if (!ward->log && mh_migration_log_open(ward->tid, &ward->log) == 0 &&
        (rlim_t)mh_migration_log_fd(ward->log) > keeper->fd_limit / 4)
        dismiss(ward);
    if (ward->log && ward->is_awaited != (ward->post != NULL)) {
        ward->is_awaited = ward->post;
        epoll_ctl(keeper->epoll_fd, ward->post ? EPOLL_CTL_ADD : EPOLL_CTL_DEL,
                  mh_migration_log_fd(ward->log),
                  &(struct epoll_event){ .events = EPOLLIN, .data.u32 = (uint32_t)ward->tid });
    }
    read_log(keeper, ward);
    look_at(keeper, ward);
}

static void take_events(struct mh_keeper *keeper, const struct epoll_event *events, int count)
{
    for (int i = 0; i < count; i++) {
        pid_t tid = (pid_t)events[i].data.u32;
        struct mh_ward *ward = MH_FIND(keeper->roster.wards, &tid, mh_compare_pids);
        if (!tid)
            eventfd_read(keeper->wake_fd, &(eventfd_t){ 0 });
        if (!ward)
            continue;
        read_log(keeper, ward);
        if (events[i].events & EPOLLHUP) {
            dismiss(ward);
            mh_roster_sight(&keeper->roster, ward, -1, mh_now_usec());
        }
    }
}

static void await_waking(struct mh_ward *ward, uint64_t now_usec)
{
    uint64_t run_usec = mh_ward_await_waking(ward, now_usec);
    if (!ward->log || mh_migration_log_alarm(ward->log, run_usec) < 0)
        ward->due_usec = now_usec + LOOK_USEC;
}

/* Demand is an average over a cycle, so it does not show a burst. */
static bool is_crowded(struct mh_keeper *keeper, struct mh_berth berth)
{
    if (!berth.partner && mh_host_runnable_count(keeper->actor->root) >= keeper->roster.burst_count)
        return true;
    int running_count = 0;
    int count = 0;
    MH_EACH(other, keeper->roster.wards)
        if (other->cpu == berth.cpu && !mh_ward_is_astray(other) && count++ < MOST_NEIGHBOURS)
            running_count += look_at(keeper, other) && other->cpu == berth.cpu;
    return running_count >= berth.crowd;
}

/* The kernel shows only the part of a mask that is online and in the cpuset. To put that back would lose the
 * rest. */
static bool knows_mask(const struct mh_actor *actor, const struct mh_ward *ward)
{
    return ward->has_whole_cpuset || (!ward->has_narrow_cpuset && mh_host_has_all_cpus_online(actor->root));
}

static bool may_nudge(const struct mh_actor *actor, const struct mh_ward *ward)
{
    return mh_task_is_time_shared(ward->tid) && knows_mask(actor, ward) &&
           mh_cgroup_holds(actor->root, actor->fs, ward->cgroup_path, ward->cgroup_id, ward->pid);
}

static bool is_sleepy(const struct mh_ward *ward)
{
    return ward->log && ward->demand_cpus < SLEEPY_CPUS;
}

/* Its ward may have gone while the log was out on loan. */
static void return_log(struct mh_keeper *keeper, const struct mh_task_id *thread,
                       struct mh_migration_log *log)
{
    struct mh_ward *ward = MH_FIND(keeper->roster.wards, &thread->tid, mh_compare_pids);
    if (!log || !ward || ward->start_ticks != thread->start_ticks || !ward->is_awaited) {
        mh_migration_log_free(log);
        return;
    }
    ward->log = log;
    read_log(keeper, ward);
}

static void board(struct mh_nudge *nudge, const struct mh_ward *ward)
{
    nudge->has_only_vcpus = ward->is_vcpu && (!nudge->count || nudge->has_only_vcpus);
    nudge->passengers[nudge->count++] = (struct mh_passenger){
        { ward->tid, ward->start_ticks }, ward->cgroup_id, *ward->mask, ward->has_whole_cpuset, -EBUSY,
    };
}

static void note_outcome(struct mh_keeper *keeper, const struct mh_nudge *nudge, int index)
{
    const struct mh_passenger *passenger = &nudge->passengers[index];
    struct mh_ward *ward = MH_FIND(keeper->roster.wards, &passenger->thread.tid, mh_compare_pids);
    int cpu = nudge->cpus[1 - index];
    uint64_t now_usec = mh_now_usec();
    mh_log_debug("nudge tid=%d from_cpu=%d to_cpu=%d result=%d", passenger->thread.tid, nudge->cpus[index],
                 cpu, passenger->result);
    if (ward && passenger->result == 0) {
        mh_roster_sight(&keeper->roster, ward, cpu, now_usec);
        /* A thread that the scheduler took straight back has not migrated, as far as its log goes. */
        ward->look_at_usec = now_usec + PAUSE_USEC;
    } else if (ward && !index && passenger->result == -EAGAIN) {
        await_waking(ward, now_usec);
    } else if (ward && !index) {
        mh_ward_await_room(ward, cpu, now_usec);
    }
}

/* Lets go of the lock meanwhile, which makes pointers into the roster void. */
static void nudge_ward(struct shift *shift, struct mh_ward *ward, struct mh_berth berth)
{
    struct mh_keeper *keeper = shift->keeper;
    struct mh_nudge nudge = { .cpus = { ward->cpu, berth.cpu } };
    board(&nudge, ward);
    if (shift->nudger && may_nudge(keeper->actor, ward)) {
        if (berth.partner && may_nudge(keeper->actor, berth.partner))
            board(&nudge, berth.partner);
        nudge.log = is_sleepy(ward) ? MH_TAKE(ward->log) : NULL;
        pthread_mutex_unlock(&keeper->lock);
        pthread_mutex_lock(&keeper->nudging);
        if (!keeper->is_halted)
            mh_nudge(shift->nudger, &nudge, &shift->helper_usec);
        pthread_mutex_unlock(&keeper->nudging);
        pthread_mutex_lock(&keeper->lock);
        return_log(keeper, &nudge.passengers[0].thread, nudge.log);
    }
    for (int i = 0; i < nudge.count; i++)
        note_outcome(keeper, &nudge, i);
}

/* A short budget goes to the threads that do most of the work. */
static bool is_affordable(const struct shift *shift, const struct mh_ward *ward)
{
    if (2 * shift->allowance.level > SAVED_SECONDS * shift->keeper->allowed_cpus * MH_SEC)
        return true;
    double most_cpus = 0;
    MH_EACH(other, shift->keeper->roster.wards)
        most_cpus = other->post && other->cgroup_id == ward->cgroup_id ? MH_MAX(most_cpus, other->demand_cpus)
                                                                       : most_cpus;
    return ward->demand_cpus >= MINOR_SHARE * most_cpus;
}

static void bring_back(struct shift *shift, struct mh_ward *ward)
{
    struct mh_keeper *keeper = shift->keeper;
    if (!is_affordable(shift, ward)) {
        ward->is_asleep = false;
        ward->due_usec = mh_now_usec() + SAVED_SECONDS * MH_SEC;
        return;
    }
    read_log(keeper, ward);
    bool is_running = look_at(keeper, ward);
    uint64_t now_usec = mh_now_usec();
    if (!mh_ward_is_astray(ward) || now_usec < ward->due_usec)
        return;
    if (!is_running && !(is_sleepy(ward) && now_usec < ward->ran_at_usec + LATELY_USEC)) {
        await_waking(ward, now_usec);
        return;
    }
    struct mh_berth berth = mh_roster_find_berth(&keeper->roster, ward, now_usec);
    if (berth.cpu < 0 || is_crowded(keeper, berth))
        mh_ward_await_room(ward, berth.cpu, now_usec);
    else
        nudge_ward(shift, ward, berth);
}

static uint64_t due_usec(const struct mh_ward *ward)
{
    return mh_ward_is_astray(ward) ? MH_MIN(ward->due_usec, ward->look_at_usec) : ward->look_at_usec;
}

/* Returns for how long it must rest. */
static uint64_t pay(struct shift *shift)
{
    uint64_t spent_usec = mh_cpu_usec() + shift->helper_usec;
    double usec_a_second = shift->keeper->allowed_cpus * MH_SEC;
    mh_bucket_fill(&shift->allowance, mh_now_usec(), usec_a_second, SAVED_SECONDS * usec_a_second);
    shift->allowance.level -= (double)(spent_usec - shift->booked_usec);
    shift->keeper->cost_usec += spent_usec - shift->booked_usec;
    shift->booked_usec = spent_usec;
    return mh_scale(MH_SEC, -shift->allowance.level / usec_a_second);
}

/* Attends to the wards, those that have waited longest first. Returns when the next is due. */
static uint64_t make_round(struct shift *shift)
{
    struct mh_keeper *keeper = shift->keeper;
    for (;;) {
        struct mh_ward *first = NULL;
        MH_EACH(ward, keeper->roster.wards)
            if (!first || due_usec(ward) < due_usec(first))
                first = ward;
        uint64_t now_usec = mh_now_usec();
        if (!first || due_usec(first) > now_usec || pay(shift) || keeper->is_halted)
            return first ? due_usec(first) : UINT64_MAX;
        if (first->look_at_usec <= now_usec)
            watch(keeper, first);
        else
            bring_back(shift, first);
    }
}

static void *keep(void *context)
{
    struct mh_keeper *keeper = context;
    struct shift shift = { .keeper = keeper, .nudger = mh_nudger_start(keeper->actor) };
    struct epoll_event events[EVENTS_A_PASS];
    pthread_setname_np(pthread_self(), "keeper");
    for (int count = 0;;) {
        pthread_mutex_lock(&keeper->lock);
        take_events(keeper, events, count);
        uint64_t next_usec = make_round(&shift);
        uint64_t rest_usec = pay(&shift);
        pthread_mutex_unlock(&keeper->lock);

        struct timespec rest = mh_timespec(rest_usec ? rest_usec + SAVING_USEC : PAUSE_USEC);
        if (keeper->is_halted)
            break;
        ppoll(&(struct pollfd){ .fd = keeper->wake_fd, .events = POLLIN }, 1, &rest, NULL);
        uint64_t wait_msec = (mh_excess(next_usec, mh_now_usec()) + MH_MSEC - 1) / MH_MSEC;
        count = epoll_wait(keeper->epoll_fd, events, EVENTS_A_PASS,
                           next_usec == UINT64_MAX ? -1 : (int)wait_msec);
    }
    mh_nudger_stop(shift.nudger);
    return NULL;
}

struct mh_keeper *mh_keeper_new(const struct mh_actor *actor)
{
    struct mh_keeper *keeper = MH_NEW(struct mh_keeper, 1);
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    *keeper = (struct mh_keeper){
        .actor = actor,
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .nudging = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .fd_limit = files.rlim_cur,
    };
    keeper->is_halted = epoll_ctl(keeper->epoll_fd, EPOLL_CTL_ADD, keeper->wake_fd,
                                  &(struct epoll_event){ .events = EPOLLIN }) < 0;
    if (keeper->is_halted)
        mh_log_warn("cannot watch threads: %s; pages will follow them", strerror(errno));
    return keeper;
}

void mh_keeper_halt(struct mh_keeper *keeper)
{
    if (!keeper)
        return;
    keeper->is_halted = true;
    eventfd_write(keeper->wake_fd, 1);
    pthread_mutex_lock(&keeper->nudging);
    pthread_mutex_unlock(&keeper->nudging);
}

void mh_keeper_free(struct mh_keeper *keeper)
{
    if (!keeper)
        return;
    mh_keeper_halt(keeper);
    if (keeper->is_started)
        pthread_join(keeper->thread, NULL);
    mh_roster_clear(&keeper->roster, dismiss);
    mh_close_fd(&keeper->epoll_fd);
    mh_close_fd(&keeper->wake_fd);
    free(keeper);
}

uint64_t mh_keeper_take_cost_usec(struct mh_keeper *keeper)
{
    return atomic_exchange(&keeper->cost_usec, 0);
}

void mh_keeper_report(struct mh_keeper *keeper, struct mh_model *model)
{
    pthread_mutex_lock(&keeper->lock);
    bool has_strays = false;
    MH_EACH(ward, keeper->roster.wards) {
        read_log(keeper, ward);
        has_strays |= mh_ward_is_astray(ward);
        /* One look says nothing of the time since. */
        if (!ward->log && !ward->post)
            mh_roster_sight(&keeper->roster, ward, -1, 0);
    }
    mh_roster_report(&keeper->roster, model, mh_now_usec());
    pthread_mutex_unlock(&keeper->lock);
    if (has_strays)
        eventfd_write(keeper->wake_fd, 1);
}

static void post_threads(struct mh_plan *plan)
{
    MH_EACH(action, plan->actions) {
        if (action->kind == MH_ACTION_RELEASE || (action->kind == MH_ACTION_CONFINE && !action->dry_run)) {
            MH_EACH(each, action->threads)
                each->thread->post = action->kind == MH_ACTION_CONFINE ? action->cpus : NULL;
            action->done_threads = action->dry_run ? 0 : action->threads.count;
        }
    }
}

void mh_keeper_follow(struct mh_keeper *keeper, struct mh_model *model, struct mh_plan *plan)
{
    if (plan)
        post_threads(plan);
    pthread_mutex_lock(&keeper->lock);
    mh_roster_follow(&keeper->roster, model, dismiss);
    keeper->allowed_cpus = BUDGET_SHARE * model->settings.cpu_budget_pct / 100;
    bool has_work = false;
    MH_EACH(ward, keeper->roster.wards) {
        if (ward->is_awaited != (ward->post != NULL))
            ward->look_at_usec = 0;
        has_work |= due_usec(ward) != UINT64_MAX;
    }
    pthread_mutex_unlock(&keeper->lock);
    if (!has_work || keeper->is_halted)
        return;
    keeper->is_started = keeper->is_started || pthread_create(&keeper->thread, NULL, keep, keeper) == 0;
    eventfd_write(keeper->wake_fd, 1);
}
