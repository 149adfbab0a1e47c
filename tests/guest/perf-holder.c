/* Keeps one software perf event of each kind open, in the background, for as long as the guest runs. The
 * kernel patches its code when the first of a kind comes and the last goes, which QEMU 7.2 does not always
 * survive. That takes other code to run meanwhile, so the caller should wait until the output is closed. */
#include <err.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    if (daemon(0, 1) < 0)
        err(1, "cannot go to the background");
    for (unsigned kind = PERF_COUNT_SW_PAGE_FAULTS; kind <= PERF_COUNT_SW_PAGE_FAULTS_MAJ; kind++) {
        struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
                                              .size = sizeof(attributes),
                                              .config = kind };
        syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    }
    close(STDOUT_FILENO);
    for (;;)
        pause();
}
