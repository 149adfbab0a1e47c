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

/* Of cpu_budget, for watching. Nudges are an action, and may take as much as all of it besides. */
#define BUDGET_SHARE 0.5
#define SAVED_SECONDS 10
/* The least time between two passes. */
#define PAUSE_USEC (2 * MH_MSEC)
/* Once in debt it rests for this much longer, or hearing of migrations would leave nothing for nudges. */
#define SAVING_USEC (250 * MH_MSEC)
/* For a thread whose migrations the kernel does not tell. */
#define LOOK_USEC (500 * MH_MSEC)
/* A sleepy thread is likely to fall asleep before it is reached. It is waited for if it has run within this
 * long, and otherwise once it runs again. */
#define LATELY_USEC (200 * MH_MSEC)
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

    pthread_mutex_t lock; /* for the rest */
    struct mh_nudger *nudger;
    struct mh_roster roster;
    double budget_cpus;
    struct mh_bucket for_watching; /* both in microseconds of CPU time */
    struct mh_bucket for_nudging;
    uint64_t booked_usec; /* of its thread's */
    rlim_t fd_limit;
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

static void read_log_until(struct mh_keeper *keeper, struct mh_ward *ward, uint64_t until_usec)
{
    for (struct mh_migration migration;
         ward->log && mh_migration_log_take(ward->log, until_usec, &migration);) {
        ward->due_usec = ward->is_asleep ? migration.at_usec : ward->due_usec;
        ward->is_asleep = false;
        ward->ran_at_usec = migration.at_usec;
        mh_roster_sight(&keeper->roster, ward, migration.cpu, migration.at_usec);
    }
}

static void read_log(struct mh_keeper *keeper, struct mh_ward *ward)
{
    bool was_full = ward->log && mh_migration_log_is_full(ward->log);
    read_log_until(keeper, ward, UINT64_MAX);
    if (was_full) {
        mh_roster_sight(&keeper->roster, ward, -1, 0);
        look_at(keeper, ward);
    }
}

static void set_awaited(const struct mh_keeper *keeper, struct mh_ward *ward, bool is_awaited)
{
    if (!ward->log || ward->is_awaited == is_awaited)
        return;
    ward->is_awaited = is_awaited;
    epoll_ctl(keeper->epoll_fd, is_awaited ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, mh_migration_log_fd(ward->log),
              &(struct epoll_event){ .events = EPOLLIN, .data.u32 = (uint32_t)ward->tid });
}

/* Only a ward with a post wakes the keeper. The others' logs are read for each report. */
static void watch(struct mh_keeper *keeper, struct mh_ward *ward)
{
    /* With the alarms, these take at most half of the descriptors. */
    if (!ward->log && mh_migration_log_open(ward->tid, &ward->log) == 0 &&
        (rlim_t)mh_migration_log_fd(ward->log) > keeper->fd_limit / 4)
        dismiss(ward);
    set_awaited(keeper, ward, ward->post);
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
static bool is_crowded(struct mh_keeper *keeper, const struct mh_ward *ward, struct mh_berth berth)
{
    int runnable_count = mh_host_runnable_count(keeper->actor->root);
    if (!berth.partner && runnable_count >= keeper->roster.burst_count)
        return true;
    /* Then the post has an idle CPU. */
    if (runnable_count <= mh_idset_count(ward->post))
        return false;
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
    return mh_may_carry(ward->tid, ward->mask) && knows_mask(actor, ward) &&
           mh_cgroup_holds(actor->root, actor->fs, ward->cgroup_path, ward->cgroup_id, ward->pid);
}

static struct mh_ward *find_ward(const struct mh_keeper *keeper, const struct mh_task_id *thread)
{
    struct mh_ward *ward = MH_FIND(keeper->roster.wards, &thread->tid, mh_compare_pids);
    return ward && ward->start_ticks == thread->start_ticks ? ward : NULL;
}

static void board(struct mh_trip *trip, const struct mh_ward *ward, int cpu)
{
    trip->has_only_vcpus = ward->is_vcpu && (!trip->count || trip->has_only_vcpus);
    trip->passengers[trip->count++] = (struct mh_passenger){
        .thread = { ward->tid, ward->start_ticks },
        .cgroup_id = ward->cgroup_id,
        .mask = *ward->mask,
        .has_whole_cpuset = ward->has_whole_cpuset,
        .cpu = cpu,
        .result = -EBUSY,
    };
}

/* Returns whether a nudge is under way. */
static bool send_nudge(struct mh_keeper *keeper, struct mh_ward *ward, struct mh_berth berth, bool is_running)
{
    if (!keeper->nudger || !mh_nudger_has_room(keeper->nudger) || !may_nudge(keeper->actor, ward))
        return false;
    struct mh_nudge nudge = {
        .from_cpu = ward->cpu,
        .is_running = is_running,
        .burst_count = berth.partner ? 0 : keeper->roster.burst_count,
        .post = *ward->post,
        .log = ward->log,
    };
    board(&nudge.trip, ward, berth.cpu);
    if (berth.partner && may_nudge(keeper->actor, berth.partner))
        board(&nudge.trip, berth.partner, ward->cpu);
    set_awaited(keeper, ward, false);
    ward->is_sent = mh_nudger_send(keeper->nudger, &nudge);
    ward->log = ward->is_sent ? NULL : ward->log;
    set_awaited(keeper, ward, true);
    return ward->is_sent;
}

static void bring_back(struct mh_keeper *keeper, struct mh_ward *ward)
{
    uint64_t started_usec = mh_cpu_usec();
    read_log(keeper, ward);
    bool is_sleepy = ward->log && ward->demand_cpus < MH_SLEEPY_CPUS;
    bool is_running = ward->log ? !is_sleepy : look_at(keeper, ward);
    uint64_t now_usec = mh_now_usec();
    if (!mh_ward_is_astray(ward) || now_usec < ward->due_usec)
        return;
    uint64_t run_usec = 0;
    uint64_t wait_usec = 0;
    if (mh_roster_may_throng(&keeper->roster, ward) &&
        mh_task_read_times(keeper->actor->root, ward->tid, &run_usec, &wait_usec) == 0)
        mh_ward_note_waiting(ward, run_usec, wait_usec, now_usec);
    if (!mh_ward_pay(ward, 0, now_usec))
        return;
    if (!is_running && !(is_sleepy && now_usec < ward->ran_at_usec + LATELY_USEC)) {
        await_waking(ward, now_usec);
        return;
    }
    struct mh_berth berth = mh_roster_find_berth(&keeper->roster, ward, now_usec);
    if (berth.cpu < 0 || is_crowded(keeper, ward, berth) || !send_nudge(keeper, ward, berth, is_running))
        mh_ward_await_room(ward, berth.cpu, now_usec);
    uint64_t cost_usec = mh_cpu_usec() - started_usec;
    mh_ward_pay(ward, cost_usec, now_usec);
    keeper->for_nudging.level -= (double)cost_usec;
    keeper->booked_usec += cost_usec;
}

/* The log tells of the arrival only once the thread has run, and the scheduler may take it back before. */
static void note_trip(struct mh_keeper *keeper, struct mh_ward *ward, const struct mh_passenger *passenger)
{
    mh_log_debug("nudge tid=%d to_cpu=%d result=%d", ward->tid, passenger->cpu, passenger->result);
    if (passenger->result == 0 && ward->ran_at_usec < passenger->carried_at_usec) {
        read_log_until(keeper, ward, passenger->carried_at_usec);
        mh_roster_sight(&keeper->roster, ward, passenger->cpu, passenger->carried_at_usec);
    }
    read_log(keeper, ward);
}

static void note_outcome(struct mh_keeper *keeper, const struct mh_nudge *nudge)
{
    const struct mh_passenger *passengers = nudge->trip.passengers;
    struct mh_ward *partner = nudge->trip.count > 1 ? find_ward(keeper, &passengers[1].thread) : NULL;
    if (partner)
        note_trip(keeper, partner, &passengers[1]);
    struct mh_ward *ward = find_ward(keeper, &passengers[0].thread);
    if (!ward || !ward->is_sent) {
        mh_migration_log_free(nudge->log);
        return;
    }
    ward->is_sent = false;
    ward->log = nudge->log;
    set_awaited(keeper, ward, ward->post);
    note_trip(keeper, ward, &passengers[0]);
    uint64_t now_usec = mh_now_usec();
    if (passengers[0].result == -EAGAIN)
        await_waking(ward, now_usec);
    else if (passengers[0].result && (passengers[0].result != -EALREADY || mh_ward_is_astray(ward)))
        mh_ward_await_room(ward, passengers[0].cpu, now_usec);
    mh_ward_pay(ward, nudge->cost_usec, now_usec);
}

static void collect_nudges(struct mh_keeper *keeper)
{
    for (struct mh_nudge nudge; keeper->nudger && mh_nudger_collect(keeper->nudger, &nudge);) {
        note_outcome(keeper, &nudge);
        keeper->for_nudging.level -= (double)nudge.cost_usec;
    }
}

static uint64_t due_usec(const struct mh_ward *ward)
{
    if (ward->is_sent)
        return UINT64_MAX;
    return mh_ward_is_astray(ward) ? MH_MIN(ward->due_usec, ward->look_at_usec) : ward->look_at_usec;
}

/* Returns for how long the bucket is in debt. */
static uint64_t fill(struct mh_bucket *bucket, double cpus)
{
    mh_bucket_fill(bucket, mh_now_usec(), cpus * MH_SEC, SAVED_SECONDS * cpus * MH_SEC);
    return mh_scale(1, -bucket->level / cpus);
}

/* Returns for how long it must rest. */
static uint64_t pay(struct mh_keeper *keeper)
{
    uint64_t spent_usec = mh_cpu_usec() - keeper->booked_usec;
    keeper->booked_usec += spent_usec;
    keeper->cost_usec += spent_usec;
    keeper->for_watching.level -= (double)spent_usec;
    uint64_t rest_usec = fill(&keeper->for_watching, BUDGET_SHARE * keeper->budget_cpus);
    uint64_t nudging_usec = fill(&keeper->for_nudging, keeper->budget_cpus);
    return MH_MAX(rest_usec, nudging_usec);
}

/* Attends to the wards, those that have waited longest first. Returns when the next is due. */
static uint64_t make_round(struct mh_keeper *keeper)
{
    for (;;) {
        struct mh_ward *first = NULL;
        MH_EACH(ward, keeper->roster.wards)
            if (!first || due_usec(ward) < due_usec(first))
                first = ward;
        uint64_t now_usec = mh_now_usec();
        if (!first || due_usec(first) > now_usec || pay(keeper) || keeper->is_halted)
            return first ? due_usec(first) : UINT64_MAX;
        if (first->look_at_usec <= now_usec)
            watch(keeper, first);
        else
            bring_back(keeper, first);
    }
}

static void rest(const struct mh_keeper *keeper, uint64_t until_usec)
{
    struct timespec left = mh_timespec(mh_excess(until_usec, mh_now_usec()));
    if (left.tv_sec || left.tv_nsec)
        ppoll(&(struct pollfd){ .fd = keeper->wake_fd, .events = POLLIN }, 1, &left, NULL);
}

static void *keep(void *context)
{
    struct mh_keeper *keeper = context;
    struct epoll_event events[EVENTS_A_PASS];
    pthread_setname_np(pthread_self(), "keeper");
    for (int count = 0;;) {
        uint64_t started_usec = mh_now_usec();
        pthread_mutex_lock(&keeper->lock);
        take_events(keeper, events, count);
        collect_nudges(keeper);
        uint64_t next_usec = make_round(keeper);
        uint64_t rest_usec = pay(keeper);
        pthread_mutex_unlock(&keeper->lock);
        if (keeper->is_halted)
            return NULL;

        if (rest_usec)
            rest(keeper, mh_now_usec() + rest_usec + SAVING_USEC);
        uint64_t wait_msec = (mh_excess(next_usec, mh_now_usec()) + MH_MSEC - 1) / MH_MSEC;
        count = epoll_wait(keeper->epoll_fd, events, EVENTS_A_PASS,
                           next_usec == UINT64_MAX ? -1 : (int)wait_msec);
        rest(keeper, started_usec + PAUSE_USEC);
    }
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
    pthread_mutex_lock(&keeper->lock);
    if (keeper->nudger)
        mh_nudger_halt(keeper->nudger);
    pthread_mutex_unlock(&keeper->lock);
}

void mh_keeper_free(struct mh_keeper *keeper)
{
    if (!keeper)
        return;
    mh_keeper_halt(keeper);
    if (keeper->is_started)
        pthread_join(keeper->thread, NULL);
    if (keeper->nudger)
        mh_nudger_free(keeper->nudger);
    mh_roster_clear(&keeper->roster, dismiss);
    mh_close_fd(&keeper->epoll_fd);
    mh_close_fd(&keeper->wake_fd);
    free(keeper);
}

uint64_t mh_keeper_take_cost_usec(struct mh_keeper *keeper)
{
    return atomic_exchange(&keeper->cost_usec, 0);
}

bool mh_keeper_sees_burst(struct mh_keeper *keeper)
{
    pthread_mutex_lock(&keeper->lock);
    double burst_count = keeper->roster.wards.count ? keeper->roster.burst_count : 0;
    pthread_mutex_unlock(&keeper->lock);
    return burst_count > 0 && mh_host_runnable_count(keeper->actor->root) >= burst_count;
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

static bool is_wanted(const struct mh_nudge *nudge, void *context)
{
    const struct mh_ward *ward = find_ward(context, &nudge->trip.passengers[0].thread);
    return ward && ward->post && mh_idset_equal(ward->post, &nudge->post);
}

void mh_keeper_follow(struct mh_keeper *keeper, struct mh_model *model, struct mh_plan *plan)
{
    if (plan)
        post_threads(plan);
    pthread_mutex_lock(&keeper->lock);
    mh_roster_follow(&keeper->roster, model, dismiss);
    keeper->budget_cpus = model->settings.cpu_budget_pct / 100;
    bool has_work = false;
    bool has_posts = false;
    MH_EACH(ward, keeper->roster.wards) {
        if (ward->is_awaited != (ward->post != NULL) && !ward->is_sent)
            ward->look_at_usec = 0;
        has_work |= due_usec(ward) != UINT64_MAX;
        has_posts |= ward->post != NULL;
    }
    if (keeper->nudger)
        mh_nudger_review(keeper->nudger, is_wanted, keeper);
    else if (has_posts && !keeper->is_halted)
        keeper->nudger = mh_nudger_start(keeper->actor, keeper->wake_fd);
    pthread_mutex_unlock(&keeper->lock);
    if (!has_work || keeper->is_halted)
        return;
    keeper->is_started = keeper->is_started || pthread_create(&keeper->thread, NULL, keep, keeper) == 0;
    eventfd_write(keeper->wake_fd, 1);
}
