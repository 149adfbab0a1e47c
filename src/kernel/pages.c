#include "memherd/kernel/pages.h"
#include "memherd/kernel/trouble.h"

#include <errno.h>
#include <numa.h>
#include <numaif.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RANGES_A_CALL 1024
/* Some kernels hold the process's mmap lock for a whole call, and the others for each range. */
#define BYTES_A_CALL (2 * MH_MIB)

int mh_pages_locate(pid_t pid, size_t count, void **addresses, int *statuses)
{
    return numa_move_pages(pid, count, addresses, NULL, statuses, 0) < 0 ? mh_read_error() : 0;
}

int mh_pages_move(pid_t pid, size_t count, void **addresses, int node_id, bool shared, int *statuses)
{
    /* The kernel would take pid 0 for the caller. */
    if (pid <= 0)
        return -ESRCH;
    MH_AUTO(mh_freep) int *node_ids = MH_NEW(int, count);
    for (size_t i = 0; i < count; i++) {
        node_ids[i] = node_id;
        statuses[i] = -EAGAIN;
    }
    int r =
        numa_move_pages(pid, count, addresses, node_ids, statuses, shared ? MPOL_MF_MOVE_ALL : MPOL_MF_MOVE);
    if (r == 0)
        return 0;
    /* One page that failed leaves the statuses of its whole batch unwritten. */
    int error = r < 0 ? -errno : 0;
    mh_pages_locate(pid, count, addresses, statuses);
    return error;
}

static int advise(int pidfd, const struct iovec *ranges, size_t count, int advice)
{
    while (count) {
        size_t batch = 0;
        for (uint64_t bytes = 0; batch < MH_MIN(count, RANGES_A_CALL) && bytes < BYTES_A_CALL; batch++)
            bytes += ranges[batch].iov_len;
        long done_bytes = syscall(SYS_process_madvise, pidfd, ranges, batch, advice, 0);
        /* These two say that the range has been unmapped or locked. */
        if (done_bytes < 0 && errno != ENOMEM && errno != EINVAL)
            return -errno;
        /* The call stops at the first range that fails; go on after that one. */
        size_t done = 0;
        for (; done < batch && done_bytes >= (long)ranges[done].iov_len; done++)
            done_bytes -= (long)ranges[done].iov_len;
        done = MH_MIN(done + 1, batch);
        ranges += done;
        count -= done;
    }
    return 0;
}

int mh_pages_evict(int pidfd, const struct iovec *ranges, size_t count)
{
    return advise(pidfd, ranges, count, MADV_PAGEOUT);
}

int mh_pages_cool(int pidfd, const struct iovec *ranges, size_t count)
{
    return advise(pidfd, ranges, count, MADV_COLD);
}
