/* A job that knows the truth about its own memory. The first thread only directs and reports. */
#include <err.h>
#include <numa.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "chore.h"
#include "job.h"
#include "report.h"
#include "worker.h"

/* A timed option stands for a signal that arrives at that time. */
struct event {
    uint64_t at_usec; /* 0 for never */
    int signal;
};

static sigset_t block_signals(void)
{
    static const int handled[] = { SIGTERM, SIGINT, SIGUSR1, SIGUSR2, SIGHUP };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof(handled) / sizeof(*handled); i++)
        sigaddset(&signals, handled[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

static void obey(struct board *board, int signal)
{
    if (signal == SIGUSR1)
        board->swaps++;
    else if (signal == SIGUSR2)
        board->awake = true;
    else if (signal == SIGHUP)
        board->moves++;
    else if (signal == SIGTERM || signal == SIGINT)
        board->stop = true;
}

static void direct(const struct job *job, const sigset_t *signals)
{
    const struct options *options = job->options;
    struct event events[] = {
        { options->swap_at_usec, SIGUSR1 },
        { options->wake_at_usec, SIGUSR2 },
        { options->move_at_usec, SIGHUP },
        { options->duration_usec, SIGTERM },
    };
    uint64_t ready_usec = now_usec(), reported_seconds = 0;
    while (!job->board->stop) {
        uint64_t elapsed_usec = now_usec() - ready_usec;
        if (elapsed_usec / USEC_PER_SEC > reported_seconds) {
            reported_seconds = elapsed_usec / USEC_PER_SEC;
            if (!job->board->is_silent)
                report_second(job, reported_seconds);
            job->board->is_silent = (reported_seconds + 1) % options->report_seconds != 0;
        }
        uint64_t next_usec = (reported_seconds + 1) * USEC_PER_SEC;
        for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++) {
            if (events[i].at_usec > elapsed_usec) {
                next_usec = MIN(next_usec, events[i].at_usec);
            } else if (events[i].at_usec) {
                obey(job->board, events[i].signal);
                events[i].at_usec = 0;
            }
        }
        uint64_t wait_usec = next_usec - MIN(next_usec, now_usec() - ready_usec);
        struct timespec wait = { (time_t)(wait_usec / USEC_PER_SEC),
                                 (long)(wait_usec % USEC_PER_SEC * 1000) };
        if (!job->board->stop)
            obey(job->board, sigtimedwait(signals, NULL, &wait));
    }
}

static void fork_processes(const struct job *job)
{
    pid_t parent = getpid();
    for (unsigned process = 1; process < job->options->processes; process++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "cannot start process %u", process);
        if (child > 0)
            continue;
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
            _exit(1);
        crew_join(crew_start(job, process));
        _exit(0);
    }
}

static void await_warm_workers(const struct job *job)
{
    while (job->board->warm_workers < job->workers) {
        if (waitpid(-1, NULL, WNOHANG) > 0 && job->hot.pages)
            errx(1, "a process of the job died");
        usleep(10000);
    }
}

static bool reap_processes(void)
{
    bool all_well = true;
    for (int status; wait(&status) > 0;)
        all_well &= status == 0;
    if (!all_well)
        warnx("a process of the job died");
    return all_well;
}

static uint64_t count_writes(const struct job *job)
{
    uint64_t writes = 0;
    for (unsigned i = 0; i < job->workers && !job->options->read_only; i++)
        writes += job->board->tallies[i].accesses;
    return writes;
}

int main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv);
    if (numa_available() < 0)
        errx(1, "this kernel or sandbox has no NUMA system calls");
    sigset_t signals = block_signals();
    struct job job = job_make(&options);
    if (!options.greedy_bytes_per_sec)
        region_fill(&job.region, options.size_bytes);
    fork_processes(&job);
    struct crew *crew = crew_start(&job, 0);
    await_warm_workers(&job);

    job.board->ready = true;
    report_ready(&job);
    pthread_t chore;
    bool has_chore = chore_wanted(&options);
    if (has_chore && pthread_create(&chore, NULL, chore_main, &job) != 0)
        errx(1, "cannot start a thread");
    direct(&job, &signals);

    if (has_chore)
        pthread_join(chore, NULL);
    crew_join(crew);
    bool intact = reap_processes() && region_verify(&job.region, count_writes(&job));
    printf("checksum=%s\n", intact ? "ok" : "bad");
    if (options.file)
        unlink(options.file);
    return intact ? 0 : 1;
}
