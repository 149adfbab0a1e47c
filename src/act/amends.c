/* Once MGLRU has passed a protected group over, it keeps to a neighbour for as long as that has old pages,
 * even if they free nothing. To lift the protection is then too late, and the groups are made to take their
 * turn. A paused one is too, since it keeps its protection. */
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
/* Of an even share of a group's memory, that must be on the node which is short. */
#define LEAST_NODE_SHARE 0.75

/* memory.reclaim cannot be kept to a node. */
static bool relieves(int fd, int node_id, int node_count)
{
    struct mh_evictable all = { 0 };
    struct mh_evictable there = { 0 };
    return mh_room_read_evictable(fd, -1, &all) == 0 && mh_room_read_evictable(fd, node_id, &there) == 0 &&
           mh_share(there.anon_bytes + there.cache_bytes, all.anon_bytes + all.cache_bytes) >=
               LEAST_NODE_SHARE / node_count;
}

/* Of what it has lost lately, more has come back than is still out. More would free nothing for long. */
static bool takes_it_back(int fd, const struct mh_group *group)
{
    struct mh_memory_counters now = { 0 };
    return mh_memcg_read_counters(fd, &now) < 0 ||
           mh_excess(now.refault_bytes, group->counters.refault_bytes) > now.swapped_bytes + MH_NOTABLE_BYTES;
}

static uint64_t take_step(const struct mh_actor *actor, const struct mh_model *model,
                          const struct mh_group *group, struct mh_amends owed)
{
    const struct mh_cgroup *cgroup = &model->cgroups.items[group->cgroup];
    if (!cgroup->pledge.is_holder)
        return 0;
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, cgroup->path, cgroup->id);
    uint64_t before_bytes = 0;
    if (!relieves(fd, owed.node_id, model->topology.count) || takes_it_back(fd, group) ||
        mh_memcg_read_usage(fd, &before_bytes) < 0)
        return 0;
    uint64_t bytes = MH_MIN(mh_scale(cgroup->pledge.own_bytes, STEP_SHARE), LONGEST_STEP_BYTES);
    bytes = MH_MIN(bytes, MH_MIN(owed.bytes, mh_excess(before_bytes, mh_model_floor_bytes(model, group))));
    if (!bytes)
        return 0;
    uint64_t after_bytes = UINT64_MAX;
    mh_memcg_reclaim(fd, bytes, MH_ANY_MEMORY);
    mh_memcg_read_usage(fd, &after_bytes);
    return mh_excess(before_bytes, after_bytes);
}

void mh_actor_make_amends(struct mh_actor *actor, const struct mh_model *model)
{
    pthread_mutex_lock(&actor->lock);
    struct mh_amends owed = actor->shortage.amends;
    pthread_mutex_unlock(&actor->lock);
    if (!owed.bytes)
        return;

    uint64_t until_usec = mh_now_usec() + LONGEST_USEC;
    uint64_t bytes = 0;
    for (uint64_t before_bytes = UINT64_MAX; model->has_mglru && bytes != before_bytes;) {
        before_bytes = bytes;
        MH_EACH_GROUP(group, model)
            if (bytes < owed.bytes && mh_now_usec() < until_usec)
                bytes +=
                    take_step(actor, model, group, (struct mh_amends){ owed.bytes - bytes, owed.node_id });
    }
    if (bytes)
        mh_log_event(MH_LOG_INFO,
                     "reclaim cgroup=/ asked_bytes=%" PRIu64 " reclaimed_bytes=%" PRIu64
                     " reason=others_hardly_compress",
                     owed.bytes, bytes);

    /* What these pages have added to the pool must not call for more of them. */
    pthread_mutex_lock(&actor->lock);
    actor->shortage.amends.bytes = 0;
    mh_shortage_forget_waste(&actor->shortage);
    pthread_mutex_unlock(&actor->lock);
}
