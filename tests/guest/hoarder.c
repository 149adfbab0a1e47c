/* hoarder MEGABYTES: a job whose memory is spread over the nodes, and read once a second. On SIGUSR1 a child
 * comes to share it, and on SIGUSR2 it gets another address. On SIGHUP it binds that memory to where it is.
 * It prints just enough of the workload's output.
 */
#include <err.h>
#include <numa.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096
};

static char *map(size_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    return memory;
}

int main(int argc, char **argv)
{
    if (argc != 2 || numa_available() < 0)
        errx(2, "usage: hoarder MEGABYTES, on a kernel with NUMA");
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setlinebuf(stdout);

    size_t bytes = strtoul(argv[1], NULL, 10) << 20;
    char *memory = map(bytes);
    numa_set_interleave_mask(numa_all_nodes_ptr);
    for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES)
        memory[offset] = 1;
    numa_set_interleave_mask(numa_no_nodes_ptr);
    printf("address=%p seconds=0\n", (void *)memory);

    size_t wrong = 0;
    for (int signal = 0; signal != SIGTERM;
         signal = sigtimedwait(&signals, NULL, &(struct timespec){ 1, 0 })) {
        if (signal == SIGUSR1 && fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            puts("fork=1");
            pause();
        }
        if (signal == SIGHUP) {
            int node = -1;
            numa_move_pages(0, 1, (void *[]){ memory }, NULL, &node, 0);
            numa_tonode_memory(memory, bytes, node);
            puts("bind=1");
        }
        if (signal == SIGUSR2) {
            memory = mremap(memory, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, map(bytes));
            if (memory == MAP_FAILED)
                err(1, "mremap");
            puts("remap=1");
        }
        for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES)
            wrong += ((volatile char *)memory)[offset] != 1;
    }
    printf("checksum=%s\n", wrong ? "bad" : "ok");
    return wrong != 0;
}
