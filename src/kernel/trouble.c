#include "memherd/kernel/trouble.h"

#include <errno.h>
#include <stdbool.h>

static _Thread_local int trouble;

/* The thing is gone, or is not offered. EBADF follows from an open that failed, and has been judged. */
static bool is_routine(int error)
{
    return error == ENOENT || error == ESRCH || error == ENODEV || error == ENXIO || error == ENOTDIR ||
           error == ENODATA || error == EOPNOTSUPP || error == ENOSYS || error == ENOTTY || error == EINVAL ||
           error == EACCES || error == EPERM || error == EROFS || error == ENAMETOOLONG || error == ERANGE ||
           error == EBADF;
}

int mh_trouble_note(int error)
{
    if (!trouble && !is_routine(-error))
        trouble = error;
    return error;
}

int mh_read_error(void)
{
    return mh_trouble_note(-errno);
}

int mh_trouble(void)
{
    return trouble;
}

int mh_trouble_take(void)
{
    int taken = trouble;
    trouble = 0;
    return taken;
}
