#include "memherd/kernel/faults.h"
#include "memherd/kernel/pagemap.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A power of two pages. A fault takes 16 bytes. */
#define RING_BYTES MH_MAX(16 * MH_KIB, mh_page_bytes())

struct mh_fault_log {
    struct perf_event_mmap_page *control; /* the ring follows, a page on */
};

int mh_fault_log_open(pid_t tid, struct mh_fault_log **log)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = 1,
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

bool mh_fault_log_take(struct mh_fault_log *log, uint64_t *address)
{
    const char *ring = (const char *)log->control + mh_page_bytes();
    uint64_t head = __atomic_load_n(&log->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = log->control->data_tail;
    bool is_found = false;
    while (!is_found && tail < head) {
        /* Records are whole words, and wrap between any two. */
        const struct perf_event_header *header = (const void *)(ring + tail % RING_BYTES);
        is_found = header->type == PERF_RECORD_SAMPLE;
        if (is_found)
            *address = *(const uint64_t *)(const void *)(ring + (tail + sizeof(*header)) % RING_BYTES);
        tail += MH_MAX(header->size, sizeof(*header));
    }
    __atomic_store_n(&log->control->data_tail, tail, __ATOMIC_RELEASE);
    return is_found;
}

void mh_fault_log_free(struct mh_fault_log *log)
{
    if (log)
        munmap(log->control, mh_page_bytes() + RING_BYTES);
    free(log);
}
