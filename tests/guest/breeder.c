/* A badly placed job that, on SIGUSR1, has a child process and starts a thread. Both only sleep.
 * On SIGUSR2 it starts a thread with a memory policy of its own.
 * It prints just enough of the workload's output for the tests to start and stop it. */
#include <err.h>
#include <numa.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SIZE_BYTES = 48 << 20,
    PAGE_BYTES = 4096
};

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *bind_and_sleep(void *unused)
{
    numa_set_preferred(0);
    puts("bound=1");
    return sleep_for_ever(unused);
}

static void breed(void)
{
    pthread_t thread;
    pid_t child = fork();
    if (child == 0) {
        execlp("sleep", "sleep", "infinity", NULL);
        err(1, "cannot run sleep");
    }
    if (child < 0 || pthread_create(&thread, NULL, sleep_for_ever, NULL) != 0)
        errx(1, "cannot breed");
    printf("child=%d\n", child);
}

/* Counts up the first byte of every page, and returns how many did not hold `pass`. */
static size_t sweep(volatile unsigned char *memory, unsigned char pass)
{
    size_t wrong = 0;
    for (size_t offset = 0; offset < SIZE_BYTES; offset += PAGE_BYTES)
        wrong += memory[offset]++ != pass;
    return wrong;
}

int main(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setlinebuf(stdout);

    void *memory = mmap(NULL, SIZE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || numa_available() < 0)
        errx(1, "no memory, or no NUMA");
    unsigned char pass = 0;
    numa_set_interleave_mask(numa_all_nodes_ptr);
    size_t wrong = sweep(memory, pass++);
    numa_set_interleave_mask(numa_no_nodes_ptr);
    puts("seconds=0");

    const struct timespec rest = { .tv_nsec = 50000000 };
    for (int signal = 0; signal != SIGTERM; signal = sigtimedwait(&signals, NULL, &rest)) {
        if (signal == SIGUSR1)
            breed();
        pthread_t thread;
        if (signal == SIGUSR2 && pthread_create(&thread, NULL, bind_and_sleep, NULL) != 0)
            errx(1, "cannot start a thread");
        wrong += sweep(memory, pass++);
    }
    printf("checksum=%s\n", wrong ? "bad" : "ok");
    return wrong != 0;
}
