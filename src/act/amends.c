/* Once MGLRU has passed a protected group over, it keeps to a neighbour for as long as that has old pages,
 * even if they free nothing. To lift the protection is then too late, and the groups are made to take their
 * turn. */
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/kernel/memcg.h"
#include "settings.h"

#include <inttypes.h>

/* Of a group's protection, at a time. */
#define STEP_SHARE 0.0625
#define LONGEST_STEP_BYTES (32 * MH_MIB)
/* The guard calls again if that was not enough. */
#define LONGEST_USEC MH_SEC

static bool may_take_from(const struct mh_cgroup *cgroup)
{
    return cgroup->pledge.is_holder && !cgroup->protection[MH_MEMORY_MIN].admin_bytes &&
           !cgroup->protection[MH_MEMORY_LOW].admin_bytes && !cgroup->group->settings.keep_bytes &&
           cgroup->group->settings.keep_pct <= 0 && !cgroup->group->is_paused;
}

static uint64_t take_step(const struct mh_actor *actor, const struct mh_cgroup *cgroup)
{
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, cgroup->path, cgroup->id);
    uint64_t before_bytes = 0;
    uint64_t after_bytes = UINT64_MAX;
    mh_memcg_read_usage(fd, &before_bytes);
    mh_memcg_reclaim(fd, MH_MIN(mh_scale(cgroup->pledge.own_bytes, STEP_SHARE), LONGEST_STEP_BYTES),
                     MH_ANY_MEMORY);
    mh_memcg_read_usage(fd, &after_bytes);
    return mh_excess(before_bytes, after_bytes);
}

void mh_actor_make_amends(struct mh_actor *actor, const struct mh_model *model)
{
    uint64_t owed_bytes = atomic_exchange(&actor->shortage.amends_bytes, 0);
    uint64_t until_usec = mh_now_usec() + LONGEST_USEC;
    uint64_t bytes = 0;
    for (uint64_t before_bytes = UINT64_MAX; model->has_mglru && bytes != before_bytes;) {
        before_bytes = bytes;
        MH_EACH(cgroup, model->cgroups)
            if (bytes < owed_bytes && may_take_from(cgroup) && mh_now_usec() < until_usec)
                bytes += take_step(actor, cgroup);
    }
    if (bytes)
        mh_log_event(MH_LOG_INFO,
                     "reclaim cgroup=/ asked_bytes=%" PRIu64 " reclaimed_bytes=%" PRIu64
                     " reason=others_hardly_compress",
                     owed_bytes, bytes);
}
