#include "job.h"

#include <err.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#define POLL_USEC (USEC_PER_SEC / 10)

struct job job_make(const struct options *options)
{
    struct job job = {
        .options = options,
        .hot = hotset_make(options),
        .workers = options->processes * options->threads,
    };
    if (options->slices && job.hot.pages < job.workers)
        errx(2, "--slices needs a hot page for each thread");
    job.region = region_map(options);
    job.board =
        mmap(NULL, sizeof(struct board) + (job.workers + 1) * sizeof(struct tally), PROT_READ | PROT_WRITE,
             MAP_ANONYMOUS | (options->processes > 1 ? MAP_SHARED : MAP_PRIVATE), -1, 0);
    if (job.board == MAP_FAILED)
        err(1, "cannot map the counters");
    job.board->fewest_cpus = CPU_SETSIZE;
    return job;
}

bool job_sleep_until(const struct job *job, uint64_t wake_usec)
{
    for (uint64_t now = now_usec(); now < wake_usec && !job->board->stop; now = now_usec())
        usleep((useconds_t)MIN(wake_usec - now, POLL_USEC));
    return !job->board->stop;
}

bool job_await(const struct job *job, const atomic_bool *flag)
{
    while (!*flag && !job->board->stop)
        usleep(POLL_USEC);
    return !job->board->stop;
}

struct faults faults_now(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (struct faults){ .minor = (uint64_t)usage.ru_minflt, .major = (uint64_t)usage.ru_majflt };
}

void tally_faults(struct tally *tally, struct faults start)
{
    struct faults now = faults_now();
    tally->minor_faults = now.minor - start.minor;
    tally->major_faults = now.major - start.major;
}
