#include "worker.h"

#include <err.h>
#include <math.h>
#include <numaif.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "page.h"

enum {
    BATCH_PAGES = 256,
    PERIOD_USEC = 100000,
    SAMPLES_PER_PERIOD = 40,
    MINCORE_PAGES = 4096,
    MOVE_USEC = 20000,
};

struct worker {
    const struct job *job;
    struct tally *tally;
    unsigned id;
    uint64_t position; /* within its share of the hot set */
    uint64_t accesses;
    uint64_t mean_gap; /* accesses between two samples */
    uint64_t gap;
    uint64_t next_sample;
};

struct crew {
    unsigned count;
    struct member {
        pthread_t thread;
        struct worker worker;
    } members[];
};

struct share {
    uint64_t first; /* an index into the hot set */
    uint64_t pages;
};

static struct share current_share(const struct worker *worker)
{
    const struct job *job = worker->job;
    if (!job->options->slices)
        return (struct share){ .pages = job->hot.pages };
    uint64_t slice = (worker->id + job->board->swaps) % job->workers;
    uint64_t first = slice * job->hot.pages / job->workers;
    return (struct share){ .first = first, .pages = (slice + 1) * job->hot.pages / job->workers - first };
}

static void draw_gap(struct worker *worker)
{
    worker->gap = 1 + scramble(worker->accesses) % (2 * worker->mean_gap - 1);
    worker->next_sample = worker->accesses + worker->gap;
}

/*
 * Asks straight after the access. The page is then mapped, and where the access found it: asked
 * at any other time, some kernels give no node for a page that NUMA balancing has made PROT_NONE,
 * and those are mostly the remote ones.
 */
static void sample(struct worker *worker, void *page)
{
    unsigned cpu, cpu_node;
    int page_node = -1;
    if (worker->job->board->is_silent) {
        draw_gap(worker);
        return;
    }
    if (getcpu(&cpu, &cpu_node) < 0 || move_pages(0, 1, &page, NULL, &page_node, 0) < 0)
        err(1, "cannot ask for a page's node");
    worker->tally->from_node[cpu_node] += worker->gap;
    if (page_node >= 0)
        worker->tally->sampled += worker->gap << ((unsigned)page_node == cpu_node ? SAMPLED_LOCAL_SHIFT : 0);
    draw_gap(worker);
}

/* One fault on a file reads many pages, so there the absent pages are counted beforehand. */
static uint64_t count_absent(const struct job *job, unsigned moves, struct share batch)
{
    unsigned char resident[MINCORE_PAGES];
    uint64_t absent = 0, window = 0, window_end = 0;
    uint64_t end = hotset_page(&job->hot, moves, batch.first + batch.pages - 1) + 1;
    for (uint64_t i = 0; i < batch.pages; i++) {
        uint64_t number = hotset_page(&job->hot, moves, batch.first + i);
        if (i == 0 || number >= window_end) {
            window = number;
            window_end = MIN(end, window + MINCORE_PAGES);
            if (mincore(region_page(&job->region, window), (window_end - window) * page_bytes(), resident) <
                0)
                err(1, "mincore");
        }
        absent += !(resident[number - window] & 1);
    }
    return absent;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/*
 * A step that jumps about and still reaches every page once in a pass. A thread that went in order
 * would trail a migration, which also goes in order, and wait for every single page of it.
 */
static uint64_t scattering_step(uint64_t pages)
{
    uint64_t step = 1 + pages * 382 / 1000;
    while (common_divisor(step, pages) != 1)
        step++;
    return step;
}

/* The Nth most used page gets an Nth of the first one's visits. */
static uint64_t draw_skewed(const struct job *job, uint64_t pages, uint64_t run_step, uint64_t lot)
{
    uint64_t run = job->options->run_pages;
    uint64_t rank = (uint64_t)pow((double)pages, (double)(scramble(lot) >> 11) * 0x1p-53) - 1;
    return MIN(rank / run * run_step % MAX(pages / run, 1) * run + rank % run, pages - 1);
}

/* Visits the next few pages of the worker's share, and returns the part of a pass that they are. */
static double visit_batch(struct worker *worker)
{
    const struct job *job = worker->job;
    struct share share = current_share(worker);
    uint64_t position = worker->position % share.pages, pages = MIN(BATCH_PAGES, share.pages - position);
    uint64_t step = job->options->file ? 1 : scattering_step(share.pages);
    uint64_t offset = position * step % share.pages, salt = scramble(worker->accesses);
    unsigned moves = job->board->moves;
    uint64_t run_step =
        job->options->skew ? scattering_step(MAX(share.pages / job->options->run_pages, 1)) : 0;

    struct share batch = { share.first + offset, pages };
    uint64_t absent = job->options->file ? count_absent(job, moves, batch) : 0;
    /* A page also looks absent while it is copied to another node, so the first loss has to last. */
    if (absent && !worker->tally->hot_refaults && usleep(MOVE_USEC) == 0)
        absent = count_absent(job, moves, batch);
    worker->tally->hot_refaults += absent;
    for (uint64_t i = 0; i < pages; i++) {
        offset = run_step ? draw_skewed(job, share.pages, run_step, salt + i) : offset;
        uint64_t number = hotset_page(&job->hot, moves, share.first + offset);
        uint64_t *page = region_page(&job->region, number);
        if (job->options->unmapped)
            region_read_unmapped(&job->region, number);
        else if (job->options->read_only)
            page_read(page, salt + i);
        else
            page_write(page, salt + i);
        if (++worker->accesses >= worker->next_sample)
            sample(worker, page);
        offset += step;
        if (offset >= share.pages)
            offset -= share.pages;
    }
    worker->position = position + pages;
    worker->tally->accesses = worker->accesses;
    return (double)pages / (double)share.pages;
}

/* Keeps the samples coming at a steady rate in time, however fast or slow the worker is. */
static void adapt_sampling(struct worker *worker, uint64_t accesses_per_period)
{
    worker->mean_gap = 1 + accesses_per_period / SAMPLES_PER_PERIOD;
    if (worker->next_sample > worker->accesses + 2 * worker->mean_gap)
        draw_gap(worker);
}

static void publish_faults(struct worker *worker, struct faults start)
{
    tally_faults(worker->tally, start);
    if (!worker->job->options->file)
        worker->tally->hot_refaults = worker->tally->major_faults;
}

static void count_cpus(struct board *board)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && CPU_COUNT(&cpus) < board->fewest_cpus)
        board->fewest_cpus = CPU_COUNT(&cpus);
}

static void work(struct worker *worker, uint64_t end_usec)
{
    const struct job *job = worker->job;
    struct faults start = faults_now();
    uint64_t period_usec = now_usec(), period_accesses = 0, due_usec = period_usec;
    do {
        double pass_part = visit_batch(worker);
        count_cpus(job->board);
        uint64_t now = now_usec();
        if (now >= end_usec)
            return;
        if (now - period_usec >= PERIOD_USEC) {
            adapt_sampling(worker, (worker->accesses - period_accesses) * PERIOD_USEC / (now - period_usec));
            period_usec = now;
            period_accesses = worker->accesses;
            publish_faults(worker, start);
        }
        /* After a stall a slow job stays slow, instead of catching up. */
        due_usec = MAX(due_usec + PERIOD_USEC, now) - PERIOD_USEC;
        due_usec += (uint64_t)(pass_part * (double)job->options->pace_usec);
    } while (job->options->pace_usec ? job_sleep_until(job, due_usec) : !job->board->stop);
}

/* A forked process has yet to map the segment, and those faults are no one's cost. */
static void warm_up(const struct worker *worker)
{
    const struct job *job = worker->job;
    struct share share = current_share(worker);
    for (uint64_t i = 0; i < share.pages; i++)
        page_read(region_page(&job->region, hotset_page(&job->hot, 0, share.first + i)), 0);
}

static bool await_waking(const struct job *job)
{
    uint64_t beat_usec = job->options->beat_usec;
    if (!beat_usec)
        return job_await(job, &job->board->awake);
    return job_await(job, &job->board->ready) &&
           job_sleep_until(job, (now_usec() / beat_usec + 1) * beat_usec);
}

static void *worker_main(void *argument)
{
    /* A copy on the thread's stack shares no cache line with the other workers. */
    struct worker own = *(struct worker *)argument, *worker = &own;
    const struct job *job = worker->job;
    char name[16];
    snprintf(name, sizeof(name), "worker-%u", worker->id % 10000000);
    pthread_setname_np(pthread_self(), name);

    if (job->options->processes > 1)
        warm_up(worker);
    job->board->warm_workers++;
    bool busy = !job->options->beat_usec && worker->id % job->options->threads < job->options->busy_threads;
    uint64_t burst_usec = busy ? 0 : job->options->burst_usec;
    while (job->hot.pages && (busy ? job_await(job, &job->board->ready) : await_waking(job))) {
        work(worker, burst_usec ? now_usec() + burst_usec : UINT64_MAX);
        job->board->awake = false;
    }
    return NULL;
}

struct crew *crew_start(const struct job *job, unsigned process)
{
    unsigned count = job->options->threads;
    struct crew *crew = malloc(sizeof(*crew) + count * sizeof(struct member));
    if (!crew)
        err(1, "cannot allocate the threads");
    crew->count = count;
    for (unsigned i = 0; i < count; i++) {
        unsigned id = process * count + i;
        crew->members[i].worker = (struct worker){
            .job = job,
            .tally = &job->board->tallies[id],
            .id = id,
            .position = job->options->slices ? 0 : id * job->hot.pages / job->workers,
            .mean_gap = BATCH_PAGES,
            .gap = 1,
        };
        if (pthread_create(&crew->members[i].thread, NULL, worker_main, &crew->members[i].worker) != 0)
            errx(1, "cannot start thread %u", id);
    }
    return crew;
}

void crew_join(struct crew *crew)
{
    for (unsigned i = 0; i < crew->count; i++)
        pthread_join(crew->members[i].thread, NULL);
    free(crew);
}
