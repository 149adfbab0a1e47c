#include "memherd/kernel/faults.h"
#include "memherd/kernel/pagemap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sample_record {
    struct perf_event_header header;
    uint64_t address;
};

#define RING_BYTES (MH_FAULT_LOG_ENTRIES * sizeof(struct sample_record))

struct mh_fault_log {
    struct perf_event_mmap_page *control; /* the ring follows, a page on */
};

int mh_faults_arm(const struct mh_root *root, pid_t pid)
{
    MH_AUTO(mh_close_fd) int fd = mh_task_open(root, pid, "clear_refs", O_WRONLY);
    if (fd < 0)
        return fd;
    return write(fd, "4", 1) < 0 ? -errno : 0;
}

int mh_fault_log_open(pid_t tid, uint64_t period, struct mh_fault_log **log)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_ADDR,
    };
    /* The mapping keeps the event alive, so a log holds no descriptor. */
    MH_AUTO(mh_close_fd)
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -errno;
    /* Mapped writable, the ring stops when it is full instead of wrapping. */
    void *control = mmap(NULL, mh_page_bytes() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return -errno;
    *log = MH_NEW(struct mh_fault_log, 1);
    (*log)->control = control;
    return 0;
}

size_t mh_fault_log_length(const struct mh_fault_log *log)
{
    return __atomic_load_n(&log->control->data_head, __ATOMIC_ACQUIRE) / sizeof(struct sample_record);
}

size_t mh_fault_log_read(const struct mh_fault_log *log, uint64_t *addresses)
{
    const char *ring = (const char *)log->control + mh_page_bytes();
    uint64_t head = __atomic_load_n(&log->control->data_head, __ATOMIC_ACQUIRE);
    size_t count = 0;
    for (uint64_t at = 0; at + sizeof(struct sample_record) <= MH_MIN(head, RING_BYTES);) {
        const struct sample_record *record = (const void *)(ring + at);
        if (record->header.size < sizeof(*record))
            break;
        if (record->header.type == PERF_RECORD_SAMPLE)
            addresses[count++] = record->address;
        at += record->header.size;
    }
    return count;
}

void mh_fault_log_free(struct mh_fault_log *log)
{
    if (log)
        munmap(log->control, mh_page_bytes() + RING_BYTES);
    free(log);
}
