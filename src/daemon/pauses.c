#include "memherd/daemon/pauses.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int mh_pauses_make_folder(int dir_fd)
{
    if (mkdirat(dir_fd, MH_PAUSES_FOLDER, 0755) == 0)
        return fchmodat(dir_fd, MH_PAUSES_FOLDER, 0755, 0) < 0 ? -errno : 0;
    return errno == EEXIST ? 0 : -errno;
}

int mh_pauses_read(int dir_fd, struct mh_pauses *pauses)
{
    struct dirent **entries = NULL;
    int count = scandirat(dir_fd, MH_PAUSES_FOLDER, &entries, NULL, NULL);
    if (count < 0)
        return errno == ENOENT ? 0 : -errno;
    for (int i = 0; i < count; i++) {
        char *end;
        uint64_t id = strtoull(entries[i]->d_name, &end, 10);
        if (!*end)
            MH_PUSH(pauses->ids, id);
        free(entries[i]);
    }
    free(entries);
    MH_SORT(pauses->ids, mh_compare_u64);
    return 0;
}

void mh_pauses_clear(struct mh_pauses *pauses)
{
    MH_CLEAR(pauses->ids);
}

bool mh_pauses_have(const struct mh_pauses *pauses, uint64_t id)
{
    return MH_FIND(pauses->ids, &id, mh_compare_u64);
}

static char *path_of(uint64_t id)
{
    return mh_format(MH_PAUSES_FOLDER "/%" PRIu64, id);
}

int mh_pauses_add(int dir_fd, uint64_t id)
{
    MH_AUTO(mh_freep) char *path = path_of(id);
    int r = mh_pauses_make_folder(dir_fd);
    if (r < 0)
        return r;
    MH_AUTO(mh_close_fd) int fd = openat(dir_fd, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    return fd < 0 ? -errno : 0;
}

int mh_pauses_remove(int dir_fd, uint64_t id)
{
    MH_AUTO(mh_freep) char *path = path_of(id);
    return unlinkat(dir_fd, path, 0) < 0 && errno != ENOENT ? -errno : 0;
}
