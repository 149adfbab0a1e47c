#include "memherd/kernel/maps.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE NAME */
static bool parse_maps_line(char *line, struct mh_mapping *mapping)
{
    char *at;
    mapping->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    mapping->end = strtoull(at + 1, &at, 16);
    if (mapping->end <= mapping->start || strnlen(at, 6) < 6)
        return false;
    mapping->is_accessible = strncmp(at + 1, "---", 3) != 0;
    mapping->is_executable = at[3] == 'x';
    mapping->is_shared = at[4] == 's';
    mapping->offset_bytes = strtoull(at + 5, &at, 16);
    mapping->device = strtoull(at, &at, 16) << 32;
    if (*at != ':')
        return false;
    mapping->device |= strtoull(at + 1, &at, 16);
    mapping->inode = strtoull(at, &at, 10);
    mapping->name = mh_strdup(at + strspn(at, " "));
    return true;
}

/* The words after the address. The kernel escapes spaces and equals signs in a file's name. */
static void parse_numa_words(char *words, struct mh_mapping *mapping)
{
    uint64_t page_bytes = mh_key_or_zero(words, "kernelpagesize_kB") * MH_KIB;
    if (!page_bytes)
        page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    mapping->anon_bytes = mh_key_or_zero(words, "anon") * page_bytes;

    char *rest;
    char *word = strtok_r(words, " ", &rest);
    mapping->has_policy = word && strcmp(word, "default") != 0;
    while (word && (word = strtok_r(NULL, " ", &rest))) {
        if (!strcmp(word, "huge"))
            mapping->is_hugetlb = true;
        if (word[0] != 'N' || !isdigit((unsigned char)word[1]))
            continue;
        char *end;
        unsigned long node_id = strtoul(word + 1, &end, 10);
        if (*end != '=' || node_id >= MH_MAX_NODES)
            continue;
        uint64_t bytes = strtoull(end + 1, NULL, 10) * page_bytes;
        MH_PUSH(mapping->nodes, (struct mh_node_bytes){ .node_id = (int)node_id, .bytes = bytes });
        mapping->resident_bytes += bytes;
    }
}

void mh_maps_parse(char *maps_text, char *numa_maps_text, struct mh_maps *maps)
{
    for (char *line; (line = strsep(&maps_text, "\n"));) {
        struct mh_mapping mapping = { 0 };
        if (!parse_maps_line(line, &mapping))
            continue;
        /* The file is read in pieces, and a mapping that grew meanwhile can show twice. */
        if (maps->list.count && mapping.start < MH_LAST(maps->list)->end)
            free(mapping.name);
        else
            MH_PUSH(maps->list, mapping);
    }

    size_t next = 0;
    for (char *line; (line = strsep(&numa_maps_text, "\n"));) {
        char *words;
        uint64_t start = strtoull(line, &words, 16);
        while (next < maps->list.count && maps->list.items[next].start < start)
            next++;
        if (words != line && next < maps->list.count && maps->list.items[next].start == start)
            parse_numa_words(words, &maps->list.items[next++]);
    }
}

int mh_maps_read_layout(const struct mh_root *root, pid_t pid, struct mh_maps *maps)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_task_read(root, pid, "maps", &text);
    mh_maps_parse(text, NULL, maps);
    return r;
}

int mh_maps_read(const struct mh_root *root, pid_t pid, struct mh_maps *maps)
{
    MH_AUTO(mh_freep) char *maps_text = NULL;
    MH_AUTO(mh_freep) char *numa_maps_text = NULL;
    int r = mh_task_read(root, pid, "maps", &maps_text);
    if (r < 0)
        return r;
    r = mh_task_read(root, pid, "numa_maps", &numa_maps_text);
    if (r == -ESRCH && faccessat(root->fd, "proc/self/numa_maps", F_OK, 0) < 0)
        return -EOPNOTSUPP;
    if (r < 0)
        return r;
    mh_maps_parse(maps_text, numa_maps_text, maps);
    return 0;
}

int mh_maps_thread_has_policy(const struct mh_root *root, pid_t tid)
{
    MH_AUTO(mh_close_fd) int fd = mh_task_open(root, tid, "numa_maps", O_RDONLY);
    MH_TRY(fd);
    char start[32] = "";
    if (read(fd, start, sizeof(start) - 1) < 0)
        return mh_failure(-errno);
    return *start && !strstr(start, " default");
}

int64_t mh_maps_referenced_bytes(const struct mh_root *root, pid_t pid)
{
    MH_AUTO(mh_freep) char *text = NULL;
    MH_TRY(mh_task_read(root, pid, "smaps_rollup", &text));
    if (!text)
        return 0;
    uint64_t shared_bytes = mh_key_or_zero(text, "Shared_Clean") + mh_key_or_zero(text, "Shared_Dirty");
    return (int64_t)(mh_excess(mh_key_or_zero(text, "Referenced"), shared_bytes) & INT64_MAX);
}

int mh_maps_read_swapped_shared(const struct mh_root *root, pid_t pid, bool is_counted, struct mh_maps *maps)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_task_read(root, pid, is_counted ? "smaps" : "maps", &text);
    struct mh_mapping mapping = { 0 };
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mh_mapping next = { 0 };
        if (parse_maps_line(line, &next)) {
            bool may_be_swapped = !is_counted && next.is_shared && mh_mapping_is_shared_memory(&next);
            mh_freep(&next.name);
            mapping = next;
            if (may_be_swapped)
                MH_PUSH(maps->list, mapping);
        } else if (mapping.is_shared && mh_starts_with(line, "Swap:") && mh_key_or_zero(line, "Swap")) {
            mapping.swapped_bytes = mh_key_or_zero(line, "Swap");
            MH_PUSH(maps->list, mapping);
        }
    }
    return r;
}

bool mh_mapping_is_shared_memory(const struct mh_mapping *mapping)
{
    return mh_starts_with(mapping->name, "/dev/") || mh_starts_with(mapping->name, "/SYSV") ||
           mh_starts_with(mapping->name, "/memfd:") || mh_starts_with(mapping->name, "/anon_hugepage") ||
           *mapping->name != '/';
}

int64_t mh_maps_hidden_bytes(const struct mh_root *root, pid_t pid)
{
    MH_AUTO(mh_freep) char *text = NULL;
    MH_TRY(mh_task_read(root, pid, "smaps", &text));
    bool is_file = false;
    uint64_t resident_bytes = 0;
    uint64_t bytes = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct mh_mapping mapping = { 0 };
        if (parse_maps_line(line, &mapping))
            is_file = mh_mapping_has_file(&mapping) && !mh_mapping_is_shared_memory(&mapping);
        else if (mh_starts_with(line, "Rss:"))
            resident_bytes = mh_key_or_zero(line, "Rss");
        else if (mh_starts_with(line, "VmFlags:") && is_file && (strstr(line, " rr") || strstr(line, " sr")))
            bytes += resident_bytes;
        free(mapping.name);
    }
    return (int64_t)(bytes & INT64_MAX);
}

void mh_maps_clear(struct mh_maps *maps)
{
    MH_EACH(mapping, maps->list) {
        free(mapping->name);
        MH_CLEAR(mapping->nodes);
    }
    MH_CLEAR(maps->list);
}
