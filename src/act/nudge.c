/* The kernel moves a thread for nobody unless its mask demands it, and a thread that runs with a narrow mask
 * can count its CPUs or hand the mask on. So the thread is kept from running meanwhile: the caller occupies
 * the CPU that it goes to, and a helper takes the one that it is on, narrows the mask and puts it back. */
#include "nudge.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/task.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* The longest that a CPU is occupied before a nudge is called off, and once it is too late for that. */
#define LONGEST_WAIT_USEC (20 * MH_MSEC)
#define LONGEST_HOLD_USEC (500 * MH_MSEC)
/* Where the caller has to wait for longer, the thread would too. */
#define LONGEST_ARRIVAL_USEC (100 * MH_MSEC)
/* A sleeper is waited for this long, and stopped once it has run for this long. */
#define LONGEST_AMBUSH_USEC (50 * MH_MSEC)
#define WAKING_USEC 20
#define LONGEST_RETRY_USEC (60 * MH_SEC)

enum stage {
    STAGE_IDLE,
    STAGE_AMBUSH,
    STAGE_ASKED,
    STAGE_TAKEN,
    STAGE_CALLED_OFF,
    STAGE_NARROW,
};

struct mh_nudger {
    const struct mh_actor *actor;
    int record_fd;
    struct mh_idset own_cpus;
    pid_t caller_tid;
    pid_t helper_tid;
    pthread_t helper;
    sem_t asked;
    sem_t answered;
    atomic_bool must_stop;
    _Atomic enum stage stage;
    struct mh_nudge *nudge;
    bool has_caught;
    uint64_t helper_usec;
};

static void get_own_mask(const struct mh_passenger *passenger, struct mh_idset *mask)
{
    *mask = passenger->mask;
    if (passenger->has_whole_cpuset)
        mh_idset_fill(mask);
}

static bool has_mask(pid_t tid, const struct mh_idset *expected)
{
    struct mh_idset mask = { 0 };
    return mh_task_get_affinity(tid, &mask) == 0 && mh_idset_equal(&mask, expected);
}

static int pin(pid_t tid, int cpu)
{
    struct mh_idset mask = { 0 };
    mh_idset_add(&mask, cpu);
    return mh_task_set_affinity(tid, &mask);
}

static bool advance(struct mh_nudger *nudger, enum stage from, enum stage to)
{
    return atomic_compare_exchange_strong(&nudger->stage, &from, to);
}

/* A mask that someone has set meanwhile stands. Either call fails while the kernel is short of memory. */
static int put_back(pid_t tid, const struct mh_idset *narrow, const struct mh_idset *own)
{
    for (uint64_t end_usec = mh_now_usec() + LONGEST_RETRY_USEC;; usleep(MH_MSEC)) {
        struct mh_idset mask = { 0 };
        int r = mh_task_get_affinity(tid, &mask);
        if (r != -ESRCH && (r < 0 || mh_idset_equal(&mask, narrow)))
            r = mh_task_set_affinity(tid, own);
        if (r == 0 || r == -ESRCH || mh_now_usec() > end_usec)
            return r;
    }
}

static int carry(struct mh_nudger *nudger, const struct mh_passenger *passenger, int from_cpu, int to_cpu)
{
    pid_t tid = passenger->thread.tid;
    struct mh_idset own;
    get_own_mask(passenger, &own);
    struct mh_idset narrow = { 0 };
    mh_idset_add(&narrow, to_cpu);

    struct mh_task_stat stat = { 0 };
    int r = mh_task_read_stat(nudger->actor->root, tid, &stat);
    if (r < 0 || stat.start_ticks != passenger->thread.start_ticks)
        return r < 0 ? r : -ESRCH;
    if (stat.state != 'R' || stat.cpu != from_cpu)
        return -EAGAIN;
    if (!has_mask(tid, &passenger->mask) || !advance(nudger, STAGE_TAKEN, STAGE_NARROW))
        return -EBUSY;
    r = mh_task_set_affinity(tid, &narrow);
    if (r == 0)
        r = put_back(tid, &narrow, &own);
    nudger->stage = STAGE_TAKEN;
    return r;
}

static void carry_over(struct mh_nudger *nudger)
{
    struct mh_nudge *nudge = nudger->nudge;
    for (int i = 0; i < nudge->count && (!i || nudge->passengers[0].result == 0); i++)
        nudge->passengers[i].result =
            carry(nudger, &nudge->passengers[i], nudge->cpus[i], nudge->cpus[1 - i]);
    nudger->stage = STAGE_IDLE;
}

/* A short run is over before anyone can come from another CPU. So the helper sleeps on the thread's own,
 * where an alarm on the thread's CPU time makes it take over at once. */
static bool lie_in_wait(struct mh_nudger *nudger)
{
    const struct mh_nudge *nudge = nudger->nudge;
    struct pollfd alarm = { .fd = mh_migration_log_fd(nudge->log), .events = POLLIN };
    for (uint64_t end_usec = mh_now_usec() + LONGEST_AMBUSH_USEC;;) {
        struct mh_task_stat stat = { 0 };
        if (mh_task_read_stat(nudger->actor->root, nudge->passengers[0].thread.tid, &stat) < 0 ||
            stat.cpu != nudge->cpus[0])
            return false;
        if (stat.state == 'R')
            return true;
        struct timespec left = mh_timespec(mh_excess(end_usec, mh_now_usec()));
        if (mh_now_usec() >= end_usec || mh_migration_log_alarm(nudge->log, WAKING_USEC) < 0 ||
            ppoll(&alarm, 1, &left, NULL) <= 0)
            return false;
    }
}

/* Keeps the CPU from what it has caught, until the caller has the other. */
static void ambush(struct mh_nudger *nudger)
{
    bool has_caught = nudger->has_caught = lie_in_wait(nudger);
    nudger->helper_usec = mh_cpu_usec();
    nudger->stage = STAGE_IDLE;
    sem_post(&nudger->answered);
    int asks = 0;
    for (uint64_t end_usec = mh_now_usec() + LONGEST_WAIT_USEC;
         has_caught && !asks && mh_now_usec() < end_usec;)
        sem_getvalue(&nudger->asked, &asks);
}

/* Where real time is refused, the nice value has to do. */
static void set_urgent(bool is_urgent)
{
    sched_setscheduler(0, is_urgent ? SCHED_FIFO : SCHED_OTHER,
                       &(struct sched_param){ .sched_priority = is_urgent });
}

static void *help(void *context)
{
    struct mh_nudger *nudger = context;
    nudger->helper_tid = gettid();
    set_urgent(true);
    sem_post(&nudger->answered);
    while (!nudger->must_stop) {
        if (sem_wait(&nudger->asked) < 0)
            continue;
        if (advance(nudger, STAGE_AMBUSH, STAGE_TAKEN)) {
            ambush(nudger);
            continue;
        }
        if (!advance(nudger, STAGE_ASKED, STAGE_TAKEN))
            continue;
        carry_over(nudger);
        nudger->helper_usec = mh_cpu_usec();
        /* A real-time job may have taken the caller's CPU, and keep it. */
        mh_task_set_affinity(nudger->caller_tid, &nudger->own_cpus);
        sem_post(&nudger->answered);
    }
    return NULL;
}

struct mh_nudger *mh_nudger_start(const struct mh_actor *actor)
{
    struct mh_nudger *nudger = MH_NEW(struct mh_nudger, 1);
    nudger->actor = actor;
    nudger->record_fd = -1;
    nudger->caller_tid = gettid();
    mh_task_get_affinity(0, &nudger->own_cpus);
    setpriority(PRIO_PROCESS, (id_t)nudger->caller_tid, PRIO_MIN);
    sem_init(&nudger->asked, 0, 0);
    sem_init(&nudger->answered, 0, 0);
    if (pthread_create(&nudger->helper, NULL, help, nudger) != 0) {
        free(nudger);
        return NULL;
    }
    TEMP_FAILURE_RETRY(sem_wait(&nudger->answered));
    return nudger;
}

void mh_nudger_stop(struct mh_nudger *nudger)
{
    if (!nudger)
        return;
    mh_task_set_affinity(nudger->helper_tid, &nudger->own_cpus);
    nudger->must_stop = true;
    sem_post(&nudger->asked);
    pthread_join(nudger->helper, NULL);
    mh_close_fd(&nudger->record_fd);
    free(nudger);
}

/* One small write, which a kill does not cut short. */
static bool record(struct mh_nudger *nudger, struct mh_nudge *nudge)
{
    const struct mh_actor *actor = nudger->actor;
    struct mh_idset own[2];
    struct mh_idset narrow[2] = { 0 };
    struct mh_affinity_record changes[2];
    for (int i = 0; i < nudge->count; i++) {
        struct mh_passenger *passenger = &nudge->passengers[i];
        get_own_mask(passenger, &own[i]);
        mh_idset_add(&narrow[i], nudge->cpus[1 - i]);
        changes[i] = (struct mh_affinity_record){
            .cgroup_id = passenger->cgroup_id,
            .group_id = passenger->cgroup_id,
            .old_mask = &own[i],
            .new_mask = &narrow[i],
            .since_ticks = mh_boot_ticks(),
            .threads = { &passenger->thread, 1, 1 },
        };
    }
    struct mh_journal journal = { .affinities = { changes, (size_t)nudge->count, MH_COUNT(changes) } };
    MH_AUTO(mh_freep) char *text = mh_journal_format(&journal, actor->boot_id);
    if (nudger->record_fd < 0)
        nudger->record_fd =
            openat(actor->dir_fd, MH_NUDGE_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return pwrite(nudger->record_fd, text, strlen(text), 0) == (ssize_t)strlen(text);
}

/* Returns whether the helper has stopped the thread on its CPU. */
static bool await_catch(struct mh_nudger *nudger)
{
    set_urgent(true);
    nudger->stage = STAGE_AMBUSH;
    sem_post(&nudger->asked);
    struct timespec end = mh_timespec(mh_now_usec() + LONGEST_AMBUSH_USEC + LONGEST_WAIT_USEC);
    if (TEMP_FAILURE_RETRY(sem_clockwait(&nudger->answered, CLOCK_MONOTONIC, &end)) == 0) {
        nudger->nudge->passengers[0].result = nudger->has_caught ? -EBUSY : -EAGAIN;
        return nudger->has_caught;
    }
    /* A real-time job may have taken the helper's CPU. */
    mh_task_set_affinity(nudger->helper_tid, &nudger->own_cpus);
    TEMP_FAILURE_RETRY(sem_wait(&nudger->answered));
    return false;
}

/* Returns whether the helper has taken the nudge up. */
static bool hold_cpu(struct mh_nudger *nudger)
{
    set_urgent(true);
    nudger->stage = STAGE_ASKED;
    sem_post(&nudger->asked);
    uint64_t started_usec = mh_now_usec();
    for (uint64_t usec = 0; nudger->stage != STAGE_IDLE; usec = mh_now_usec() - started_usec) {
        if (usec < LONGEST_WAIT_USEC)
            continue;
        if (advance(nudger, STAGE_ASKED, STAGE_IDLE))
            return false;
        if (advance(nudger, STAGE_TAKEN, STAGE_CALLED_OFF) || usec >= LONGEST_HOLD_USEC) {
            /* A real-time job may have taken the helper's CPU. */
            mh_task_set_affinity(nudger->helper_tid, &nudger->own_cpus);
            break;
        }
    }
    return true;
}

void mh_nudge(struct mh_nudger *nudger, struct mh_nudge *nudge, uint64_t *helper_usec)
{
    nudge->passengers[0].result = nudge->passengers[1].result = -EBUSY;
    if (!record(nudger, nudge))
        return;
    uint64_t before_usec = nudger->helper_usec;
    nudger->nudge = nudge;
    int r = pin(nudger->helper_tid, nudge->cpus[0]);
    uint64_t started_usec = mh_now_usec();
    if (r == 0)
        r = pin(0, nudge->cpus[1]);
    if (r == 0 && mh_now_usec() - started_usec < LONGEST_ARRIVAL_USEC &&
        (!nudge->log || await_catch(nudger)) && hold_cpu(nudger))
        TEMP_FAILURE_RETRY(sem_wait(&nudger->answered));
    set_urgent(false);
    mh_task_set_affinity(0, &nudger->own_cpus);
    /* The daemon's own cpuset keeps it off those CPUs. A vCPU may run meanwhile, as it makes no use of its
     * mask. */
    if (r == -EINVAL && nudge->has_only_vcpus && advance(nudger, STAGE_IDLE, STAGE_TAKEN))
        carry_over(nudger);
    if (ftruncate(nudger->record_fd, 0) < 0)
        mh_close_fd(&nudger->record_fd);
    *helper_usec += nudger->helper_usec - before_usec;
}

int mh_nudge_recover(struct mh_actor *actor)
{
    MH_AUTO(mh_freep) char *text = NULL;
    MH_AUTO(mh_journal_clear) struct mh_journal left = { 0 };
    const char *cause = NULL;
    int r = mh_read_text(actor->dir_fd, MH_NUDGE_FILE, &text);
    if (!text)
        return r == -ENOENT ? 0 : r;
    mh_journal_parse(text, actor->boot_id, &left, &cause);
    MH_EACH(change, left.affinities) {
        change->old_mask = mh_idpool_keep(&actor->journal.masks, change->old_mask);
        change->new_mask = mh_idpool_keep(&actor->journal.masks, change->new_mask);
        MH_PUSH(actor->journal.affinities, *change);
    }
    left.affinities.count = 0;
    return 0;
}
