/* Many small jobs, or one with many threads, at less cost than as many workloads. Each job has a cgroup of
 * its own and 10 MB in huge pages, and writes to three of them every two seconds. Its other threads wake that
 * often too. Usage: bench-crowd CGROUP-PREFIX JOBS THREADS */
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SIZE_BYTES = 10 << 20,
    HUGE_BYTES = 2 << 20,
    STACK_BYTES = 64 << 10,
    PAUSE_SECONDS = 2,
};

static void *doze(void *unused)
{
    for (;;)
        sleep(PAUSE_SECONDS);
    return unused;
}

static void enter_cgroup(const char *prefix, long number)
{
    char path[4096];
    snprintf(path, sizeof(path), "%s%ld", prefix, number);
    mkdir(path, 0755);
    snprintf(path, sizeof(path), "%s%ld/cgroup.procs", prefix, number);
    FILE *procs = fopen(path, "w");
    if (!procs || fputs("0", procs) < 0 || fclose(procs) != 0)
        err(1, "cannot write %s", path);
}

static _Noreturn void run_job(long threads, int ready_fd)
{
    char *space =
        mmap(NULL, SIZE_BYTES + HUGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *memory = space + HUGE_BYTES - (uintptr_t)space % HUGE_BYTES;
    if (space == MAP_FAILED || madvise(memory, SIZE_BYTES, MADV_HUGEPAGE) < 0 ||
        madvise(memory, SIZE_BYTES, MADV_POPULATE_WRITE) < 0)
        err(1, "cannot have huge pages");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (pthread_t thread; threads > 1; threads--)
        if (pthread_create(&thread, &attributes, doze, NULL) != 0)
            errx(1, "cannot start a thread");
    if (write(ready_fd, "", 1) != 1)
        err(1, "cannot start a job");
    for (;; sleep(PAUSE_SECONDS))
        for (size_t offset = 0; offset < SIZE_BYTES / 2; offset += HUGE_BYTES)
            ((volatile char *)memory)[offset]++;
}

int main(int argc, char **argv)
{
    int ready[2];
    if (argc != 4 || pipe(ready) < 0)
        errx(2, "usage: bench-crowd CGROUP-PREFIX JOBS THREADS");
    for (long job = 0; job < strtol(argv[2], NULL, 10); job++) {
        char byte;
        pid_t child = fork();
        if (child == 0) {
            enter_cgroup(argv[1], job);
            run_job(strtol(argv[3], NULL, 10), ready[1]);
        }
        if (child < 0 || read(ready[0], &byte, 1) != 1)
            err(1, "cannot start job %ld", job);
    }
    puts("ready");
    fflush(stdout);
    pause();
}
