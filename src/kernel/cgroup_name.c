#include "memherd/kernel/cgroup_name.h"
#include "memherd/base/util.h"

#include <string.h>

char *mh_cgroup_name_relative(const char *text, const char *mount)
{
    if (!mount)
        mount = "/sys/fs/cgroup";
    size_t mount_length = strlen(mount);
    if (strncmp(text, mount, mount_length) == 0 && (text[mount_length] == '/' || !text[mount_length]))
        text += mount_length;

    MH_AUTO(mh_freep) char *path = mh_alloc(strlen(text) + 1, 1);
    char *end = path;
    while (*(text += strspn(text, "/"))) {
        size_t length = strcspn(text, "/");
        if (length <= 2 && strspn(text, ".") == length)
            return NULL;
        if (end > path)
            *end++ = '/';
        end = mempcpy(end, text, length);
        text += length;
    }
    return MH_TAKE(path);
}

/* The length of the machine's number that starts at `at`, or 0. */
static size_t number_length(const char *path, const char *at)
{
    /* What stands before and after the number, with systemd and without. */
    static const struct {
        const char *before;
        const char *after;
    } forms[] = {
        { "/machine-qemu\\x2d", "\\x2d" },
        { "/machine-lxc\\x2d", "\\x2d" },
        { "machine/qemu-", "-" },
        { "machine/lxc-", "-" },
    };
    for (size_t i = 0; i < MH_COUNT(forms); i++) {
        const char *before = forms[i].before;
        /* The start of the path does for a leading slash. */
        before += *before == '/' && (size_t)(at - path) == strlen(before + 1);
        if ((size_t)(at - path) < strlen(before) || strncmp(at - strlen(before), before, strlen(before)) != 0)
            continue;
        size_t length = strspn(at, "0123456789");
        if (strncmp(at + length, forms[i].after, strlen(forms[i].after)) == 0)
            return length;
    }
    return 0;
}

char *mh_cgroup_name_lasting(const char *path)
{
    char *lasting = NULL;
    char *out = NULL;
    const char *copied = path;
    for (const char *at = path; *at; at++) {
        size_t length = *at >= '0' && *at <= '9' ? number_length(path, at) : 0;
        if (!length)
            continue;
        if (!lasting)
            out = lasting = mh_alloc(strlen(path) + 1, 1);
        out = mempcpy(out, copied, (size_t)(at - copied));
        *out++ = '*';
        copied = at + length;
    }
    if (lasting)
        memcpy(out, copied, strlen(copied) + 1);
    return lasting;
}

const char *mh_cgroup_name_unit(const char *path)
{
    static const char slice[] = ".slice";
    const size_t slice_length = sizeof(slice) - 1;
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1)
        if ((size_t)(slash - path) < slice_length || strncmp(slash - slice_length, slice, slice_length) != 0)
            return NULL;
    /* systemd puts _ before a name that could be taken for a controller's file, such as memory.service. */
    return path + (*path == '_');
}

bool mh_cgroup_name_is_unit(const char *path, const char *unit)
{
    const char *name = mh_cgroup_name_unit(path);
    return name && !strcmp(name, unit);
}

bool mh_cgroup_name_is_within(const char *path, const char *ancestor)
{
    size_t length = strlen(ancestor);
    return !strncmp(path, ancestor, length) && (!path[length] || path[length] == '/');
}
