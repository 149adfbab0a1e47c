#include "hot.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_FRAME ((UINT64_C(1) << 55) - 1)

enum {
    BATCH_PAGES = 1024,
};

static void add(struct pages *pages, uintptr_t address, uint64_t frame)
{
    if (pages->count % BATCH_PAGES == 0) {
        pages->addresses = reallocarray(pages->addresses, pages->count + BATCH_PAGES, sizeof(void *));
        pages->frames = reallocarray(pages->frames, pages->count + BATCH_PAGES, sizeof(uint64_t));
        if (!pages->addresses || !pages->frames)
            err(1, "cannot hold the sample");
    }
    pages->addresses[pages->count] = (void *)address; /* NOLINT(performance-no-int-to-ptr): not ours */
    pages->frames[pages->count++] = frame;
}

static bool is_sampled(uint64_t frame)
{
    return (frame * UINT64_C(0x9e3779b97f4a7c15) >> 40) % HOT_ONE_IN == 0;
}

static void sample_range(int pagemap_fd, uintptr_t start, uintptr_t end, struct pages *pages)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    uint64_t entries[BATCH_PAGES];
    for (uintptr_t page = start / page_bytes; page < end / page_bytes; page += BATCH_PAGES) {
        size_t wanted = MIN(BATCH_PAGES, end / page_bytes - page) * sizeof(*entries);
        ssize_t got = pread(pagemap_fd, entries, wanted, (off_t)(page * sizeof(*entries)));
        for (ssize_t i = 0; i < got / (ssize_t)sizeof(*entries); i++)
            if (entries[i] & PAGEMAP_PRESENT && is_sampled(entries[i] & PAGEMAP_FRAME))
                add(pages, (page + (uintptr_t)i) * page_bytes, entries[i] & PAGEMAP_FRAME);
    }
}

struct pages pages_sample(pid_t pid)
{
    struct pages pages = { 0 };
    char path[64], *line = NULL;
    snprintf(path, sizeof(path), "/proc/%d/pagemap", pid);
    int pagemap_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (pagemap_fd < 0)
        return pages;
    snprintf(path, sizeof(path), "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        if (rest[1] == 'r')
            sample_range(pagemap_fd, start, end, &pages);
    }
    free(line);
    if (maps)
        fclose(maps);
    close(pagemap_fd);
    return pages;
}

void pages_mark_idle(int bitmap_fd, const struct pages *pages)
{
    for (size_t i = 0; i < pages->count; i++) {
        uint64_t word = UINT64_C(1) << pages->frames[i] % 64;
        if (pwrite(bitmap_fd, &word, sizeof(word), (off_t)(pages->frames[i] / 64 * sizeof(word))) < 0)
            err(1, "cannot write the idle bitmap");
    }
}

void pages_drop_idle(int bitmap_fd, struct pages *pages)
{
    size_t kept = 0;
    for (size_t i = 0; i < pages->count; i++) {
        uint64_t word = 0;
        if (pread(bitmap_fd, &word, sizeof(word), (off_t)(pages->frames[i] / 64 * sizeof(word))) < 0)
            err(1, "cannot read the idle bitmap");
        if (word >> pages->frames[i] % 64 & 1)
            continue;
        pages->addresses[kept] = pages->addresses[i];
        pages->frames[kept++] = pages->frames[i];
    }
    pages->count = kept;
}
