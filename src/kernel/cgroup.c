#include "memherd/kernel/cgroup.h"
#include "memherd/kernel/memcg.h"

#include <errno.h>
#include <fcntl.h>
#include <libcgroup.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ATTRIBUTE "trusted.memherd"

static bool is_cgroup2(const char *path)
{
    struct statfs fs = { 0 };
    if (statfs(path, &fs) < 0)
        mh_read_error();
    return fs.f_type == CGROUP2_SUPER_MAGIC;
}

/* The mount that has the memory controller, if it is a version 2 one. */
static char *memory_mount(void)
{
    char *mount = NULL;
    if (cgroup_init() == 0 && cgroup_get_subsys_mount_point("memory", &mount) == 0 && !is_cgroup2(mount))
        mh_freep(&mount);
    return mount;
}

/* libcgroup knows neither a mount that has no controller nor a mount's options. */
static void read_mount_table(const struct mh_root *root, struct mh_cgroupfs *fs)
{
    MH_AUTO(mh_freep) char *text = NULL;
    if (mh_read_text(root->fd, "proc/self/mounts", &text) < 0)
        return;
    FILE *table = fmemopen(text, strlen(text), "r");
    if (!table)
        return;
    for (const struct mntent *entry; (entry = getmntent(table));) {
        if (strcmp(entry->mnt_type, "cgroup2") != 0 || !is_cgroup2(entry->mnt_dir))
            continue;
        if (!fs->mount)
            fs->mount = mh_strdup(entry->mnt_dir);
        fs->recursive_protection = hasmntopt(entry, "memory_recursiveprot");
    }
    fclose(table);
}

int mh_cgroupfs_open(const struct mh_root *root, struct mh_cgroupfs *fs)
{
    struct mh_cgroupfs found = { .mount = memory_mount() };
    found.has_memory = found.mount;
    read_mount_table(root, &found);
    if (!found.mount)
        return -ENOMEDIUM;
    found.fd = open(found.mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (found.fd < 0) {
        int r = -errno;
        free(found.mount);
        return r;
    }
    found.is_whole = faccessat(found.fd, "cgroup.type", F_OK, 0) < 0 && mh_read_error() == -ENOENT;
    *fs = found;
    return 0;
}

void mh_cgroupfs_close(struct mh_cgroupfs *fs)
{
    if (fs->mount)
        mh_close_fd(&fs->fd);
    mh_freep(&fs->mount);
}

static int gone_or(int error)
{
    return error == -ENOENT || error == -ENODEV ? -ESRCH : error;
}

int mh_cgroup_open(const struct mh_cgroupfs *fs, const char *path, uint64_t id)
{
    int fd = openat(fs->fd, *path ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return gone_or(mh_read_error());
    struct stat status = { 0 };
    int r = id && fstat(fd, &status) < 0 ? gone_or(mh_read_error()) : status.st_ino == id ? fd : -ESRCH;
    if (r < 0)
        mh_close_fd(&fd);
    return r;
}

bool mh_cgroup_holds(const struct mh_root *root, const struct mh_cgroupfs *fs, const char *path, uint64_t id,
                     pid_t pid)
{
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(fs, path, id);
    MH_AUTO(mh_freep) char *its_path = fd < 0 ? NULL : mh_task_cgroup(root, pid);
    if (!its_path || (fs->is_whole && !strcmp(its_path, path)))
        return its_path;
    /* A threaded cgroup below it, or a cgroup namespace, gives another path. */
    struct mh_pids pids = { 0 };
    mh_memcg_read_processes(fd, &pids);
    bool is_listed = false;
    MH_EACH(each, pids.list)
        is_listed |= *each == pid;
    MH_CLEAR(pids.list);
    return is_listed;
}

struct child {
    char *path;
    uint64_t id;
    bool has_children;
};

struct children {
    const char *parent;
    MH_ARRAY(struct child) list;
};

static int add_child(int folder_fd, const struct dirent *entry, void *context)
{
    struct children *children = context;
    struct stat status;
    if (entry->d_type != DT_DIR)
        return 0;
    if (fstatat(folder_fd, entry->d_name, &status, 0) < 0)
        return gone_or(mh_read_error()) == -ESRCH ? 0 : -errno;
    MH_PUSH(children->list,
            (struct child){
                .path = mh_format("%s%s%s", children->parent, *children->parent ? "/" : "", entry->d_name),
                .id = status.st_ino,
                .has_children = status.st_nlink > 2,
            });
    return 0;
}

static int list_children(const struct mh_cgroupfs *fs, const char *path, struct children *children)
{
    children->parent = path;
    return gone_or(mh_read_folder(fs->fd, *path ? path : ".", add_child, children));
}

/* libcgroup's walk visits each of a cgroup's dozens of files. The link count lets this one pass a
 * leaf without listing it. */
int mh_cgroupfs_walk(const struct mh_cgroupfs *fs, mh_cgroup_visitor visit, void *context)
{
    struct children pending = { 0 };
    int r = list_children(fs, "", &pending);
    while (pending.list.count) {
        struct child next = pending.list.items[--pending.list.count];
        if (r >= 0)
            r = visit(next.path, next.id, context);
        if (r == MH_WALK_LIST_ANYWAY || (r >= 0 && next.has_children)) {
            r = list_children(fs, next.path, &pending);
            /* A delegate can nest cgroups past PATH_MAX; that must not end the walk. */
            if (r == -ESRCH || r == -ENAMETOOLONG || r == -EACCES)
                r = 0;
        }
        free(next.path);
    }
    MH_CLEAR(pending.list);
    return MH_MIN(r, 0);
}

int mh_cgroup_read_attribute(const struct mh_cgroupfs *fs, const char *path, char **value)
{
    MH_AUTO(mh_freep) char *full_path = mh_format("%s/%s", fs->mount, path);
    char buffer[4097];
    ssize_t length = getxattr(full_path, ATTRIBUTE, buffer, sizeof(buffer) - 1);
    if (length < 0)
        return errno == EOPNOTSUPP ? -ENODATA : gone_or(mh_read_error());
    buffer[length] = '\0';
    *value = mh_strdup(buffer);
    return 0;
}

int mh_cgroup_write_attribute(const struct mh_cgroupfs *fs, const char *path, const char *value)
{
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(fs, path, 0);
    if (fd < 0)
        return fd;
    if (value)
        return fsetxattr(fd, ATTRIBUTE, value, strlen(value), 0) < 0 ? gone_or(-errno) : 0;
    return fremovexattr(fd, ATTRIBUTE) < 0 && errno != ENODATA ? gone_or(-errno) : 0;
}
