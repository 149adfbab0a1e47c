/*
 * Reports each second, in the workload's format, the share of a real program's hot memory that is
 * on the node where it runs. It learns which pages are hot before it says "ready", and from then on
 * leaves the idle bitmap to the agent under test.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <numa.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "hot.h"

enum {
    MAX_PROCESSES = 1024,
    WARM_UP_SECONDS = 2,
    WATCH_SECONDS = 2,
};

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_CPU = 39,
};

struct reading {
    uint64_t minor_faults, major_faults, cpu_ticks;
    int cpu; /* of the first thread, which is the one that works in PostgreSQL and Redis */
};

struct process {
    pid_t pid;
    struct pages hot;
    struct reading last;
};

static bool read_stat(pid_t pid, struct reading *reading)
{
    char text[1024];
    snprintf(text, sizeof(text), "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    char *cursor = fgets(text, sizeof(text), file) ? strrchr(text, ')') : NULL;
    fclose(file);
    if (!cursor)
        return false;
    uint64_t fields[STAT_CPU + 1];
    cursor += strlen(") S");
    for (int i = STAT_STATE + 1; i <= STAT_CPU; i++)
        fields[i] = strtoull(cursor, &cursor, 10);
    *reading = (struct reading){
        .minor_faults = fields[STAT_MINOR_FAULTS],
        .major_faults = fields[STAT_MAJOR_FAULTS],
        .cpu_ticks = fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS],
        .cpu = (int)fields[STAT_CPU],
    };
    return true;
}

static size_t find_processes(const char *cgroup, struct process *processes)
{
    char text[PATH_MAX];
    snprintf(text, sizeof(text), "%s/cgroup.procs", cgroup);
    FILE *file = fopen(text, "re");
    if (!file)
        err(1, "cannot read %s", text);
    size_t count = 0;
    while (count < MAX_PROCESSES && fgets(text, sizeof(text), file)) {
        pid_t pid = (pid_t)strtol(text, NULL, 10);
        processes[count++] = (struct process){ .pid = pid, .hot = pages_sample(pid) };
    }
    fclose(file);
    return count;
}

/* Returns false on a kernel without idle tracking, where all resident pages count as hot. */
static bool keep_hot(struct process *processes, size_t count)
{
    int bitmap_fd = open("/sys/kernel/mm/page_idle/bitmap", O_RDWR | O_CLOEXEC);
    if (bitmap_fd < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        pages_mark_idle(bitmap_fd, &processes[i].hot);
    sleep(WATCH_SECONDS);
    for (size_t i = 0; i < count; i++)
        pages_drop_idle(bitmap_fd, &processes[i].hot);
    close(bitmap_fd);
    return true;
}

/* The share of the process's hot pages that are on the node, or -1 if it has none. */
static double share_on_node(const struct process *process, int node)
{
    int *nodes = calloc(process->hot.count + 1, sizeof(*nodes));
    size_t found = 0, there = 0;
    if (nodes && move_pages(process->pid, process->hot.count, process->hot.addresses, NULL, nodes, 0) == 0) {
        for (size_t i = 0; i < process->hot.count; i++) {
            found += nodes[i] >= 0;
            there += nodes[i] == node;
        }
    }
    free(nodes);
    return found ? (double)there / (double)found : -1;
}

/* Each process counts by the CPU time that it used in this second. */
static void report(struct process *processes, size_t count, unsigned seconds)
{
    double local = 0, all = 0;
    uint64_t minor_faults = 0, major_faults = 0;
    for (struct process *process = processes; process < processes + count; process++) {
        uint64_t ticks_before = process->last.cpu_ticks;
        if (read_stat(process->pid, &process->last) && process->last.cpu_ticks > ticks_before) {
            double share = share_on_node(process, numa_node_of_cpu(process->last.cpu));
            double weight = share < 0 ? 0 : (double)(process->last.cpu_ticks - ticks_before);
            local += share * weight;
            all += weight;
        }
        minor_faults += process->last.minor_faults;
        major_faults += process->last.major_faults;
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    printf("seconds=%u epoch_ms=%" PRId64 " local_permille=%d minor_faults=%" PRIu64 " major_faults=%" PRIu64
           "\n",
           seconds, (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000,
           all > 0 ? (int)(1000 * local / all) : -1, minor_faults, major_faults);
}

int main(int argc, char **argv)
{
    static struct process processes[MAX_PROCESSES];
    if (argc != 2 || argv[1][0] == '-')
        errx(2, "usage: bench-probe CGROUP-DIRECTORY");
    if (geteuid() != 0 || numa_available() < 0)
        errx(1, "needs root and a NUMA kernel");
    setlinebuf(stdout);

    sleep(WARM_UP_SECONDS);
    size_t count = find_processes(argv[1], processes), most_pages = 0;
    bool tracked = keep_hot(processes, count);
    for (size_t i = 0; i < count; i++) {
        read_stat(processes[i].pid, &processes[i].last);
        if (processes[i].hot.count > most_pages)
            most_pages = processes[i].hot.count;
    }
    if (!most_pages)
        errx(1, "%s uses no memory", argv[1]);
    printf("ready processes=%zu hot_bytes=%zu hot_source=%s\n", count,
           most_pages * HOT_ONE_IN * (size_t)getpagesize(), tracked ? "idle" : "resident");

    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (unsigned seconds = 1;; seconds++) {
        due.tv_sec++;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        report(processes, count, seconds);
    }
}
