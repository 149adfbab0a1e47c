/* flood [-b NODE] [-t FILE] [-x] [-w FIFO] MEGABYTES [SECONDS]: takes that much memory as fast as all CPUs
 * can, in huge pages, keeps it for a second or for that long, and ends. With -b its mappings are bound, with
 * -t its workers join the cgroup.threads that is named, and with -x its first thread exits. With -w it waits
 * for a line once it is set up. */
#include <err.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static size_t share_bytes;
static pthread_barrier_t barrier;
static unsigned long node_mask;
static const char *threads_path;
static const char *fifo_path;
static unsigned seconds = 1;

static void *fill(void *unused)
{
    char *memory = mmap(NULL, share_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    madvise(memory, share_bytes, MADV_HUGEPAGE);
    if (node_mask && syscall(SYS_mbind, memory, share_bytes, MPOL_BIND, &node_mask, 64, 0) < 0)
        err(1, "mbind");
    FILE *threads = threads_path ? fopen(threads_path, "we") : NULL;
    if (threads_path && (!threads || fputs("0", threads) < 0 || fclose(threads)))
        err(1, "%s", threads_path);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    if (madvise(memory, share_bytes, MADV_POPULATE_WRITE) < 0)
        err(1, "madvise");
    pthread_barrier_wait(&barrier);
    return unused;
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *conduct(void *unused)
{
    (void)unused;
    pthread_barrier_wait(&barrier);
    FILE *fifo = fifo_path ? fopen(fifo_path, "re") : NULL;
    if (fifo_path && (!fifo || fgetc(fifo) < 0 || fclose(fifo)))
        err(1, "%s", fifo_path);
    pthread_barrier_wait(&barrier);
    long started_ms = now_ms();
    pthread_barrier_wait(&barrier);
    printf("%ld\n", now_ms() - started_ms);
    sleep(seconds);
    exit(0);
}

static void start(void *(*function)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, NULL))
        errx(1, "cannot start a thread");
}

int main(int argc, char **argv)
{
    int exits = 0;
    for (int option; (option = getopt(argc, argv, "b:t:w:x")) > 0;) {
        node_mask |= option == 'b' ? 1UL << strtoul(optarg, NULL, 10) : 0;
        threads_path = option == 't' ? optarg : threads_path;
        fifo_path = option == 'w' ? optarg : fifo_path;
        exits |= option == 'x';
    }
    cpu_set_t cpus;
    if (optind >= argc || sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
        errx(2, "usage: flood [-b NODE] [-t FILE] [-x] [-w FIFO] MEGABYTES [SECONDS]");
    unsigned count = (unsigned)CPU_COUNT(&cpus);
    share_bytes = (strtoul(argv[optind], NULL, 10) / count) << 20;
    seconds = optind + 1 < argc ? (unsigned)strtoul(argv[optind + 1], NULL, 10) : seconds;
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        start(fill);
    if (!exits)
        conduct(NULL);
    start(conduct);
    syscall(SYS_exit, 0);
}
