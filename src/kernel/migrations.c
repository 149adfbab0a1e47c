#include "memherd/kernel/migrations.h"
#include "memherd/kernel/pagemap.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct sample_record {
    struct perf_event_header header;
    uint64_t at_nsec;
    uint32_t cpu;
    uint32_t reserved;
};

/* The kernel needs room for a sample and, before it, for a record of those that it has lost. */
#define LEAST_ROOM_BYTES (3 * sizeof(struct sample_record))

struct mh_migration_log {
    int fd;
    struct perf_event_mmap_page *control; /* a ring of one page follows */
};

int mh_migration_log_open(pid_t tid, struct mh_migration_log **log)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_MIGRATIONS,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .wakeup_events = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -errno;
    void *control = mmap(NULL, 2 * mh_page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED) {
        int error = errno;
        close(fd);
        return -error;
    }
    *log = MH_NEW(struct mh_migration_log, 1);
    **log = (struct mh_migration_log){ fd, control };
    return 0;
}

int mh_migration_log_fd(const struct mh_migration_log *log)
{
    return log->fd;
}

static uint64_t filled_bytes(const struct mh_migration_log *log)
{
    return __atomic_load_n(&log->control->data_head, __ATOMIC_ACQUIRE) - log->control->data_tail;
}

bool mh_migration_log_take(struct mh_migration_log *log, struct mh_migration *migration)
{
    const uint64_t *ring = (const void *)((const char *)log->control + mh_page_bytes());
    size_t ring_words = mh_page_bytes() / sizeof(*ring);
    while (filled_bytes(log)) {
        /* Records are made of whole words, and may wrap around. */
        uint64_t tail = log->control->data_tail;
        uint64_t words[sizeof(struct sample_record) / sizeof(*ring)];
        for (size_t i = 0; i < MH_COUNT(words); i++)
            words[i] = ring[(tail / sizeof(*ring) + i) % ring_words];
        struct sample_record record;
        memcpy(&record, words, sizeof(record));
        __atomic_store_n(&log->control->data_tail, tail + record.header.size, __ATOMIC_RELEASE);
        if (record.header.type == PERF_RECORD_SAMPLE) {
            *migration = (struct mh_migration){ record.at_nsec / 1000, (int)record.cpu };
            return true;
        }
    }
    return false;
}

bool mh_migration_log_is_full(const struct mh_migration_log *log)
{
    return filled_bytes(log) + LEAST_ROOM_BYTES > mh_page_bytes();
}

void mh_migration_log_free(struct mh_migration_log *log)
{
    if (log) {
        munmap(log->control, 2 * mh_page_bytes());
        close(log->fd);
    }
    free(log);
}
