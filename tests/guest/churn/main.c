/* Starts, kills and moves processes, removes and remakes their cgroups, and gives a dead one's pid to an
 * outsider, all at random. It reports as the workload does, and ends with checksum=ok if no outsider was
 * touched. Usage: churn MANAGED-CGROUP-PREFIX OUTSIDE-CGROUP SEED */
#include "../../workload/util.h"
#include "mortal.h"

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    INSIDERS = 4,
    SLOTS = INSIDERS + 2,
    PATH_BYTES = 512,
};

struct board {
    struct totals totals;
    struct life lives[SLOTS];
};

static struct board *board;
static pid_t pids[SLOTS];
static const char *prefix, *outside;
static uint64_t seed;
static unsigned reused, remade;
static volatile sig_atomic_t must_stop;

static unsigned draw(unsigned bound)
{
    return (unsigned)(scramble(++seed) % bound);
}

static void put(const char *folder, const char *name, int number)
{
    char path[2 * PATH_BYTES];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    if (!file)
        err(1, "cannot open %s", path);
    fprintf(file, "%d", number);
    fclose(file);
}

static void spawn(unsigned slot, const char *cgroup)
{
    board->lives[slot].outside_since_usec = slot < INSIDERS ? 0 : now_usec();
    board->lives[slot].deed = DEED_NONE;
    board->lives[slot].was_moved = false;
    pids[slot] = fork();
    if (pids[slot] < 0)
        err(1, "cannot fork");
    if (pids[slot] == 0) {
        put(cgroup, "cgroup.procs", 0);
        mortal_live(&board->lives[slot], &board->totals);
    }
}

static void start_insider(unsigned slot)
{
    char cgroup[PATH_BYTES];
    snprintf(cgroup, sizeof(cgroup), "%s%u", prefix, slot);
    remade += draw(2) && rmdir(cgroup) == 0;
    mkdir(cgroup, 0755);
    spawn(slot, cgroup);
}

static void replace_by_outsider(unsigned slot)
{
    pid_t pid = pids[slot];
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    pids[slot] = 0;
    for (unsigned spare = INSIDERS; spare < SLOTS; spare++) {
        if (pids[spare])
            continue;
        put("/proc/sys/kernel", "ns_last_pid", pid - 1);
        spawn(spare, outside);
        reused += pids[spare] == pid;
        return;
    }
}

static void disturb(unsigned slot)
{
    struct life *life = &board->lives[slot];
    unsigned fate = draw(16);
    if (!pids[slot]) {
        start_insider(slot);
    } else if (life->outside_since_usec || (!life->was_moved && draw(4))) {
        return;
    } else if (fate < 2) {
        replace_by_outsider(slot);
    } else if (fate < 4) {
        put(outside, "cgroup.procs", pids[slot]);
        life->outside_since_usec = now_usec();
    } else if (fate < 4 + DEEDS) {
        life->deed = (int)fate - 4;
    }
}

static void reap(void)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (unsigned slot = 0; slot < SLOTS; slot++)
            pids[slot] = pids[slot] == pid ? 0 : pids[slot];
}

static void on_term(int number)
{
    must_stop = number;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: churn MANAGED-CGROUP-PREFIX OUTSIDE-CGROUP SEED");
    prefix = argv[1], outside = argv[2], seed = scramble(strtoull(argv[3], NULL, 10));
    board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGTERM, on_term);
    setlinebuf(stdout);

    const struct totals *totals = &board->totals;
    for (uint64_t started_usec = now_usec(), seconds = 0; !must_stop; usleep(draw(400000))) {
        reap();
        disturb(draw(INSIDERS));
        if (now_usec() - started_usec < seconds * USEC_PER_SEC)
            continue;
        printf("seconds=%u moved=%u left=%u spared=%u reused=%u remade=%u wronged=%u\n", (unsigned)seconds++,
               totals->moved, totals->left, totals->spared, reused, remade, totals->wronged);
    }
    for (unsigned slot = 0; slot < SLOTS; slot++)
        if (pids[slot])
            kill(pids[slot], SIGKILL);
    printf("checksum=%s\n", totals->wronged ? "bad" : "ok");
    return totals->wronged != 0;
}
