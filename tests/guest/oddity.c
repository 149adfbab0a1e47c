/* oddity KIND MEGABYTES: a job that keeps reading the first sixteenth of each huge page's span of its memory.
 * It prints just enough of the workload's output.
 *   holes       Those are huge pages, and it frees the rest.
 *   thin        It keeps the rest.
 *   pinned      It also gives it all to io_uring.
 *   leaderless  They are small pages, and its first thread exits.
 *   bound       They are small pages, in a mapping that is bound to node 0.
 *   segment     They are in an executable System V segment, of which a child binds all but the start to node
 * 0. low         They are small pages, in the first mapping, as a JVM has them. spinning    It reads so
 * little of each huge page, and makes so few calls, that all stays in the TLB. crumbs      It frees seven
 * small pages in eight and locks the rest, so that no huge page fits between. */
#include "../workload/sizes.h"

#include <err.h>
#include <linux/io_uring.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char *memory;
static size_t bytes, block_bytes;
static sigset_t signals;

static void *work(void *unused)
{
    (void)unused;
    size_t wrong = 0;
    printf("ready bytes=%zu hot_bytes=%zu address=%p\n", bytes, bytes / 16, (void *)memory);
    for (int seconds = 0; sigtimedwait(&signals, NULL, &(struct timespec){ seconds > 0, 0 }) < 0; seconds++) {
        size_t cold_pages = 0;
        size_t refaults = 0;
        for (char *block = memory; block < memory + bytes; block += block_bytes) {
            unsigned char flags[8192];
            if (mincore(block, block_bytes, flags) < 0)
                err(1, "mincore");
            for (size_t page = 0; page < block_bytes / page_bytes(); page++) {
                bool is_hot = page * page_bytes() < block_bytes / 16;
                cold_pages += !is_hot && flags[page] & 1;
                refaults += is_hot && !(flags[page] & 1);
                wrong += is_hot && ((volatile char *)block)[page * page_bytes()] != 1;
            }
        }
        static size_t all_refaults;
        printf("seconds=%d cold_resident_bytes=%zu hot_refaults=%zu\n", seconds, cold_pages * page_bytes(),
               all_refaults += refaults);
    }
    printf("checksum=%s\n", wrong ? "bad" : "ok");
    exit(wrong != 0);
}

static _Noreturn void spin(void)
{
    printf("ready bytes=%zu hot_bytes=%zu\nseconds=0\n", bytes, bytes);
    while (sigtimedwait(&signals, NULL, &(struct timespec){ 0 }) < 0)
        for (size_t turn = 0; turn < 1 << 18; turn++)
            for (size_t offset = 0; offset < bytes; offset += block_bytes + page_bytes())
                (void)((volatile char *)memory)[offset];
    puts("checksum=ok");
    exit(0);
}

static _Noreturn void crumble(void)
{
    for (size_t offset = 0; offset < bytes; offset += 8 * page_bytes())
        madvise(memory + offset + page_bytes(), 7 * page_bytes(), MADV_DONTNEED);
    if (mlock2(memory, bytes, MLOCK_ONFAULT) < 0)
        err(1, "mlock2");
    puts("seconds=0");
    sigwaitinfo(&signals, NULL);
    puts("checksum=ok");
    exit(0);
}

static void pin(void)
{
    long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
    if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
                            &(struct iovec){ memory, bytes }, 1) < 0)
        err(1, "io_uring");
}

static void attach_segment(void)
{
    int id = shmget(IPC_PRIVATE, bytes, 0700);
    if (shmat(id, memory, SHM_EXEC | SHM_REMAP) != memory || shmctl(id, IPC_RMID, NULL) < 0)
        err(1, "shmat");
    if (fork() == 0)
        _exit((int)syscall(SYS_mbind, memory + block_bytes, bytes - block_bytes, MPOL_BIND,
                           &(unsigned long){ 1 }, 64, 0));
    int status = 0;
    if (wait(&status) < 0 || status)
        errx(1, "cannot bind the segment");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: oddity holes|thin|leaderless|spinning|crumbs|pinned|bound|segment|low MEGABYTES");
    bool has_holes = !strcmp(argv[1], "holes");
    bool is_leaderless = !strcmp(argv[1], "leaderless");
    bool crumbles = !strcmp(argv[1], "crumbs");
    bool is_bound = !strcmp(argv[1], "bound");
    bool is_low = !strcmp(argv[1], "low");
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setlinebuf(stdout);

    block_bytes = huge_page_bytes();
    bytes = strtoul(argv[2], NULL, 10) << 20;
    memory = mmap(is_low ? (void *)0x10000000 : NULL, bytes + block_bytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    memory += block_bytes - (uintptr_t)memory % block_bytes;
    madvise(memory, bytes, is_leaderless || crumbles || is_bound || is_low ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    if (is_bound && syscall(SYS_mbind, memory, bytes, MPOL_BIND, &(unsigned long){ 1 }, 64, 0) < 0)
        err(1, "mbind");
    if (!strcmp(argv[1], "segment"))
        attach_segment();
    for (size_t offset = 0; offset < bytes; offset += page_bytes())
        memory[offset] = 1;
    /* Or khugepaged would fill the holes again. */
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (char *block = memory; has_holes && block < memory + bytes; block += block_bytes)
        madvise(block + block_bytes / 16, block_bytes - block_bytes / 16, MADV_DONTNEED);
    if (!strcmp(argv[1], "spinning"))
        spin();
    if (crumbles)
        crumble();
    if (!strcmp(argv[1], "pinned"))
        pin();
    if (!is_leaderless)
        work(NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) != 0)
        errx(1, "cannot start a thread");
    pthread_exit(NULL);
}
