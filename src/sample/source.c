/* Which source of cold memory a host can offer. */
#include "memherd/sample/sampler.h"

#include <errno.h>

static const char *idle_lack(int error)
{
    return error == -ENOENT
               ? "this kernel has no idle page tracking: use one with CONFIG_IDLE_PAGE_TRACKING"
               : "the idle page tracking bitmap cannot be opened: run as root, with sysfs writable";
}

static const char *lru_gen_lack(int error)
{
    switch (error) {
    case -ENOENT:
        return "this kernel has no MGLRU for lru_gen: use one with CONFIG_LRU_GEN";
    case -ENODEV:
        return "lru_gen needs MGLRU, which is off: echo y > /sys/kernel/mm/lru_gen/enabled";
    case -ENOMEDIUM:
        return "lru_gen needs debugfs: mount -t debugfs debugfs /sys/kernel/debug";
    case -EXDEV:
        return "lru_gen measures only whole cgroups, from the host's own cgroup namespace";
    case -EPERM:
        return "kernel lockdown forbids lru_gen: turn Secure Boot off";
    default:
        return "lru_gen cannot be opened: run as root, with debugfs writable";
    }
}

enum mh_cold_source mh_sample_choose_source(const struct mh_sampler *sampler, enum mh_cold_source wanted,
                                            const char **lack)
{
    bool is_any = wanted == MH_SOURCE_AUTO;
    *lack = NULL;
    if ((is_any || wanted == MH_SOURCE_IDLE) && sampler->idle_fd >= 0)
        return MH_SOURCE_IDLE;
    if ((is_any || wanted == MH_SOURCE_LRU_GEN) && sampler->lru_gen_error == 0)
        return MH_SOURCE_LRU_GEN;
    if (is_any || wanted == MH_SOURCE_PRESSURE)
        return MH_SOURCE_PRESSURE;
    *lack = wanted == MH_SOURCE_IDLE ? idle_lack(sampler->idle_fd) : lru_gen_lack(sampler->lru_gen_error);
    return MH_SOURCE_AUTO;
}
