/* A badly placed job that does things with its affinity. It prints just enough of the workload's output for
 * the tests to start and stop it. SIGUSR1  it runs its arguments as a command, and prints the exit status
 *   SIGUSR2  it starts a thread with a memory policy of its own
 *   SIGHUP   it saves its affinity; the next time it puts that back */
#include <err.h>
#include <numa.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIZE_BYTES = 48 << 20,
    PAGE_BYTES = 4096
};

static void *bind_and_sleep(void *unused)
{
    numa_set_preferred(0);
    puts("bound=1");
    for (;;)
        pause();
    return unused;
}

static void breed(char **command)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        execvp(command[0], command);
        err(1, "cannot run %s", command[0]);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(1, "cannot breed");
    printf("status=%d\n", status);
}

static void save_or_put_back(void)
{
    static cpu_set_t saved;
    bool saves = !CPU_COUNT(&saved);
    if ((saves ? sched_getaffinity(0, sizeof(saved), &saved) : sched_setaffinity(0, sizeof(saved), &saved)) <
        0)
        err(1, "cannot save the affinity, or put it back");
    puts(saves ? "saved=1" : "put_back=1");
}

/* Counts up the first byte of every page, and returns how many did not hold `pass`. */
static size_t sweep(volatile unsigned char *memory, unsigned char pass)
{
    size_t wrong = 0;
    for (size_t offset = 0; offset < SIZE_BYTES; offset += PAGE_BYTES)
        wrong += memory[offset]++ != pass;
    return wrong;
}

int main(int argc, char **argv)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigaddset(&signals, SIGHUP);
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
    printf("address=%p seconds=0\n", memory);

    const struct timespec rest = { .tv_nsec = 50000000 };
    for (int signal = 0; signal != SIGTERM; signal = sigtimedwait(&signals, NULL, &rest)) {
        if (signal == SIGUSR1 && argc > 1)
            breed(argv + 1);
        if (signal == SIGHUP)
            save_or_put_back();
        pthread_t thread;
        if (signal == SIGUSR2 && pthread_create(&thread, NULL, bind_and_sleep, NULL) != 0)
            errx(1, "cannot start a thread");
        wrong += sweep(memory, pass++);
    }
    printf("checksum=%s\n", wrong ? "bad" : "ok");
    return wrong != 0;
}
