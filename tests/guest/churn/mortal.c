#include "mortal.h"
#include "../../workload/util.h"

#include <err.h>
#include <numa.h>
#include <numaif.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

enum {
    PAGE_BYTES = 4096,
    PAGES = 3072,
    WATCHED_PAGES = PAGES / 8,
    STEP_USEC = 250000,
    /* A batch that is under way when the process leaves may still land. */
    GRACE_USEC = 3000000,
    WATCH_USEC = 2000000,
};

static uint64_t fingerprint(char *memory)
{
    void *pages[WATCHED_PAGES];
    int nodes[WATCHED_PAGES];
    for (size_t i = 0; i < WATCHED_PAGES; i++)
        pages[i] = memory + (8 * i + i % 2) * PAGE_BYTES;
    if (move_pages(0, WATCHED_PAGES, pages, NULL, nodes, 0) < 0)
        err(1, "cannot ask for the pages' nodes");
    uint64_t print = 0;
    for (size_t i = 0; i < WATCHED_PAGES; i++)
        print = scramble(print) ^ (uint64_t)nodes[i];
    return print;
}

static bool is_confined(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && CPU_COUNT(&cpus) < get_nprocs();
}

static void *doze(void *unused)
{
    sleep(1);
    return unused;
}

static void commit(enum deed deed)
{
    pthread_t thread;
    if (deed == DEED_FORK && fork() == 0) {
        usleep(STEP_USEC);
        _exit(0);
    }
    if (deed == DEED_THREAD && pthread_create(&thread, NULL, doze, NULL) == 0)
        pthread_detach(thread);
    if (deed == DEED_EXEC) {
        execlp("sleep", "sleep", "1", NULL);
        err(1, "cannot run sleep");
    }
}

static void use(volatile char *memory, size_t pages)
{
    for (size_t page = 0; page < pages; page++)
        memory[page * PAGE_BYTES]++;
}

static void step(char *memory)
{
    use(memory, PAGES / 2);
    usleep(STEP_USEC);
}

static _Noreturn void complain(struct totals *totals, const char *wrong)
{
    warnx("process %d: %s", getpid(), wrong);
    totals->wronged++;
    _exit(0);
}

static void stay_untouched(char *memory, struct totals *totals, uint64_t print, uint64_t usec)
{
    for (uint64_t end_usec = now_usec() + usec; now_usec() < end_usec; step(memory))
        if (is_confined() || fingerprint(memory) != print)
            complain(totals, is_confined() ? "it was confined"
                                           : "its pages were moved or evicted, though it is not managed");
}

void mortal_live(struct life *life, struct totals *totals)
{
    /* Every mortal has it at the same address, so what was planned for one would work on the next with its
     * pid. */
    char *memory =
        mmap(NULL, (size_t)PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool is_stranger = life->outside_since_usec;
    numa_set_interleave_mask(numa_all_nodes_ptr);
    use(memory, PAGES);
    numa_set_interleave_mask(numa_no_nodes_ptr);
    uint64_t print = fingerprint(memory);
    if (is_stranger) {
        stay_untouched(memory, totals, print, WATCH_USEC);
        totals->spared++;
        _exit(0);
    }

    for (; !life->outside_since_usec; step(memory)) {
        if (is_confined())
            complain(totals, "it was confined");
        if (!life->was_moved && fingerprint(memory) != print) {
            life->was_moved = true;
            totals->moved++;
        }
        commit(atomic_exchange(&life->deed, DEED_NONE));
    }
    while (now_usec() < life->outside_since_usec + GRACE_USEC)
        step(memory);
    totals->left += life->was_moved;
    stay_untouched(memory, totals, fingerprint(memory), WATCH_USEC);
    _exit(0);
}
