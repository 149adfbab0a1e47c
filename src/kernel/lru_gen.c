#include "memherd/kernel/lru_gen.h"
#include "memherd/kernel/pagemap.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SWITCH_PATH "sys/kernel/mm/lru_gen/enabled"
#define GENERATIONS_PATH "sys/kernel/debug/lru_gen"
#define READ_BYTES 8192
#define SWITCH_MAIN 1UL
#define SWITCH_WALK 2UL
#define SWITCH_NONLEAF 4UL
#define ANON_FIRST_SWAPPINESS 200

static int read_switch(const struct mh_root *root, unsigned long *bits)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_read_text(root->fd, SWITCH_PATH, &text);
    *bits = text ? strtoul(text, NULL, 16) : 0;
    return r;
}

int mh_lru_gen_is_on(const struct mh_root *root)
{
    unsigned long bits;
    MH_TRY(read_switch(root, &bits));
    return (bits & SWITCH_MAIN) != 0;
}

/* Nothing but the version shows these habits. */
static bool is_since(const char *version)
{
    struct utsname names;
    return uname(&names) == 0 && strverscmp(names.release, version) >= 0;
}

bool mh_lru_gen_misses_old_files(void)
{
    return is_since("6.14");
}

int mh_lru_gen_misses_later_nodes(const struct mh_root *root)
{
    unsigned long bits = 0;
    if (!is_since("6.12"))
        MH_TRY(read_switch(root, &bits));
    return (bits & SWITCH_NONLEAF) != 0;
}

int mh_lru_gen_check(const struct mh_root *root)
{
    unsigned long bits;
    int r = read_switch(root, &bits);
    if (r < 0)
        return r;
    if (!(bits & SWITCH_MAIN))
        return -ENODEV;
    if (!(bits & SWITCH_WALK))
        return -EOPNOTSUPP;
    MH_AUTO(mh_close_fd) int fd = openat(root->fd, GENERATIONS_PATH, O_RDWR | O_CLOEXEC);
    return fd >= 0 ? 0 : errno == ENOENT ? -ENOMEDIUM : -errno;
}

/* "SEQ AGE_MS ANON_PAGES FILE_PAGES". They come oldest first. */
static void parse_generation(char *line, struct mh_generations *generations)
{
    uint64_t fields[4];
    for (size_t i = 0; i < MH_COUNT(fields); i++) {
        char *start = line;
        fields[i] = strtoull(start, &line, 10);
        if (line == start)
            return;
    }
    memmove(generations->by_age + 1, generations->by_age, MH_OLDEST * sizeof(generations->by_age[0]));
    generations->newest_seq = fields[0];
    generations->by_age[0] = (struct mh_generation){ .age_usec = fields[1] * MH_MSEC,
                                                     .anon_bytes = fields[2] * mh_page_bytes(),
                                                     .file_bytes = fields[3] * mh_page_bytes() };
}

void mh_lru_gen_parse(char *text, mh_lru_gen_visitor visit, void *context)
{
    const char *path = NULL;
    unsigned memcg_id = 0;
    struct mh_generations generations = { 0 };
    for (char *line = NULL; text || line;) {
        line = strsep(&text, "\n");
        bool is_cgroup = line && mh_starts_with(line, "memcg ");
        bool is_node = line && mh_starts_with(line, " node ");
        if (line && !is_cgroup && !is_node) {
            parse_generation(line, &generations);
            continue;
        }
        if (path && generations.memcg_id)
            visit(path, &generations, context);
        generations = (struct mh_generations){ 0 };
        if (is_node) {
            unsigned long node_id = strtoul(line + 6, NULL, 10);
            if (node_id < MH_MAX_NODES)
                generations = (struct mh_generations){ .memcg_id = memcg_id, .node_id = (int)node_id };
        } else if (is_cgroup) {
            char *end;
            unsigned long long id = strtoull(line + 6, &end, 10);
            memcg_id = id <= UINT_MAX ? (unsigned)id : 0;
            path = strncmp(end, " /", 2) ? NULL : end + 2;
        }
    }
}

/* The length of the text before its last cgroup, which may be incomplete. */
static size_t whole_cgroups_length(const char *text)
{
    size_t length = 0;
    for (const char *at = text; (at = strstr(at, "\nmemcg ")); at++)
        length = (size_t)(at + 1 - text);
    return length;
}

int mh_lru_gen_read(const struct mh_root *root, struct mh_lru_gen_cursor *cursor, mh_lru_gen_visitor visit,
                    void *context)
{
    MH_AUTO(mh_close_fd) int fd = openat(root->fd, GENERATIONS_PATH, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    MH_AUTO(mh_freep) char *text = NULL;
    size_t length = 0;
    size_t capacity = 0;
    for (bool is_midway = cursor->offset; !cursor->is_done;) {
        text = mh_grow(text, length + READ_BYTES, &capacity, 1);
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, text + length, READ_BYTES - 1, (off_t)(cursor->offset + length)));
        if (got < 0)
            return -errno;
        length += (size_t)got;
        text[length] = '\0';
        size_t whole = got ? whole_cgroups_length(text) : length;
        if (whole) {
            text[whole - (got > 0)] = '\0';
            /* The rest of a line, which can be any cgroup's name, tells nothing. */
            mh_lru_gen_parse(is_midway ? strchr(text, '\n') : text, visit, context);
            is_midway = false;
            memmove(text, text + whole, length - whole);
            length -= whole;
            cursor->offset += whole;
        }
        if (!got)
            break;
    }
    return 0;
}

int mh_lru_gen_age(const struct mh_root *root, const struct mh_generations *generations)
{
    /* Anonymous memory too, swap or no swap, and every page table, however sparse. */
    return mh_write_text(root->fd, GENERATIONS_PATH, "+ %u %d %" PRIu64 " 1 1", generations->memcg_id,
                         generations->node_id, generations->newest_seq);
}

int mh_lru_gen_evict(const struct mh_root *root, const struct mh_generations *generations, uint64_t bytes,
                     enum mh_memory_kind kind)
{
    if (generations->newest_seq < MH_OLDEST)
        return 0;
    int r =
        mh_write_text(root->fd, GENERATIONS_PATH, "- %u %d %" PRIu64 " %d %" PRIu64, generations->memcg_id,
                      generations->node_id, generations->newest_seq - MH_OLDEST,
                      kind == MH_FILE_MEMORY ? 0 : ANON_FIRST_SWAPPINESS, MH_MAX(bytes / mh_page_bytes(), 1));
    return r == -EINTR ? 0 : r;
}
