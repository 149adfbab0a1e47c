#include "chore.h"

#include <pthread.h>

#include "job.h"
#include "page.h"
#include "stalls.h"

static void sweep(const struct job *job, struct tally *tally)
{
    struct faults start = faults_now();
    uint64_t due_usec = now_usec() + job->options->sweep_usec;
    for (; job_sleep_until(job, due_usec); due_usec += job->options->sweep_usec) {
        for (uint64_t number = 0; number < job->region.pages && !job->board->stop; number++)
            page_read(region_page(&job->region, number), 0);
        tally_faults(tally, start);
    }
}

static void grow(struct job *job, struct tally *tally)
{
    struct faults start = faults_now();
    uint64_t due_usec = now_usec();
    for (uint64_t bytes = 0; bytes < job->options->size_bytes && job_sleep_until(job, due_usec);) {
        bytes += CHUNK_BYTES;
        region_fill(&job->region, bytes);
        tally_faults(tally, start);
        due_usec += CHUNK_BYTES * USEC_PER_SEC / job->options->greedy_bytes_per_sec;
    }
}

bool chore_wanted(const struct options *options)
{
    return options->sweep_usec || options->greedy_bytes_per_sec || options->stalls;
}

void *chore_main(void *argument)
{
    struct job *job = argument;
    struct tally *tally = &job->board->tallies[job->workers];
    pthread_setname_np(pthread_self(), "chore");
    if (job->options->sweep_usec)
        sweep(job, tally);
    else if (job->options->stalls)
        stalls_measure(job);
    else
        grow(job, tally);
    return NULL;
}
