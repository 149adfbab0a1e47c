/* Has the guard watch the hard protection in a journal, where no cycle has made a model yet. */
#include "memherd/base/clock.h"
#include "memherd/kernel/cgroup_name.h"
#include "memherd/kernel/lru_gen.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/topology.h"
#include "settings.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* A cgroup holds protection of its own if its children's leaves it more than rounding would. */
#define OWN_SHARE 0.0625
/* How often a standby sees whether the speed of filling is due to be measured again. */
#define WATCH_MSEC 1000

void mh_sketch_clear(struct mh_model *sketch)
{
    MH_EACH(cgroup, sketch->cgroups) {
        free(cgroup->path);
        free(cgroup->group);
    }
    MH_CLEAR(sketch->cgroups);
    MH_CLEAR(sketch->groups);
    free(sketch->nodes);
    mh_topology_clear(&sketch->topology);
    mh_model_forget_masks(sketch);
}

/* The walk goes depth first, so the parent is the last cgroup or one of its ancestors. */
static int add_cgroup(const char *path, uint64_t id, void *context)
{
    struct mh_model *sketch = context;
    const struct mh_cgroup *cgroups = sketch->cgroups.items;
    struct mh_cgroup added = { .id = id, .path = mh_strdup(path), .spare_bytes = UINT64_MAX };
    added.parent = (int)sketch->cgroups.count - 1;
    while (added.parent >= 0 && !mh_cgroup_name_is_within(path, cgroups[added.parent].path))
        added.parent = cgroups[added.parent].parent;
    MH_PUSH(sketch->cgroups, added);
    return 0;
}

int mh_sketch_list(const struct mh_actor *actor, struct mh_model *sketch)
{
    return mh_journal_is_empty(&actor->journal) ? 0 : mh_cgroupfs_walk(actor->fs, add_cgroup, sketch);
}

static void take_pledge(const struct mh_actor *actor, struct mh_model *sketch, struct mh_cgroup *cgroup)
{
    const struct mh_protection_record *record =
        mh_protection_find(&actor->journal, cgroup->id, MH_MEMORY_MIN);
    if (!record || record->held_bytes == record->old_bytes)
        return;
    cgroup->pledge = (struct mh_pledge){ .bytes = record->held_bytes, .is_ours = true };
    for (int above = cgroup->parent; above >= 0; above = sketch->cgroups.items[above].parent)
        sketch->cgroups.items[above].pledge.is_ours = true;
}

/* What cannot be read has no protection of the administrator's, all CPUs and no swap. */
static void read_cgroup(const struct mh_actor *actor, struct mh_model *sketch, struct mh_cgroup *cgroup,
                        const struct mh_cgroup *parent)
{
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, cgroup->path, cgroup->id);
    uint64_t bytes = 0;
    if (!cgroup->pledge.bytes && mh_memcg_read_protection(fd, MH_MEMORY_MIN, &bytes) == 0 && bytes &&
        mh_memcg_read_usage(fd, &cgroup->usage_bytes) == 0)
        cgroup->pledge.bytes = MH_MIN(bytes, cgroup->usage_bytes);
    if (!cgroup->pledge.is_ours)
        return;
    cgroup->pledge.own_bytes = cgroup->pledge.bytes;
    struct mh_idset cpus;
    struct mh_idset node_ids;
    cgroup->cpus = parent ? parent->cpus : NULL;
    if (mh_memcg_read_cpuset(fd, &cpus, &node_ids) == 0)
        cgroup->cpus = mh_model_keep_mask(sketch, &cpus);
    mh_memcg_read_swap_room(fd, &cgroup->swap_room_bytes);
    cgroup->swap_room_bytes = MH_MIN(cgroup->swap_room_bytes, parent ? parent->swap_room_bytes : UINT64_MAX);
}

static void weigh_pledges(const struct mh_actor *actor, struct mh_model *sketch)
{
    MH_EACH(cgroup, sketch->cgroups)
        take_pledge(actor, sketch, cgroup);
    MH_EACH(cgroup, sketch->cgroups) {
        struct mh_cgroup *parent = cgroup->parent < 0 ? NULL : &sketch->cgroups.items[cgroup->parent];
        if (parent && !parent->pledge.is_ours)
            continue;
        read_cgroup(actor, sketch, cgroup, parent);
        if (parent)
            parent->pledge.own_bytes = mh_excess(parent->pledge.own_bytes, cgroup->pledge.bytes);
    }
    MH_EACH(cgroup, sketch->cgroups)
        cgroup->pledge.is_holder = cgroup->pledge.own_bytes > mh_scale(cgroup->pledge.bytes, OWN_SHARE);
}

int mh_sketch_inherit(struct mh_actor *actor, struct mh_model *sketch)
{
    if (!actor->journal.protections.count)
        return 0;
    MH_AUTO(mh_freep) char *error = NULL;
    int r = mh_topology_read(actor->root, &sketch->topology, &error);
    if (r < 0)
        return r;
    sketch->nodes = MH_NEW(struct mh_node_state, (size_t)sketch->topology.count);
    for (int node = 0; node < sketch->topology.count; node++)
        sketch->nodes[node].memory.total_bytes = sketch->topology.nodes[node].memory_bytes;
    weigh_pledges(actor, sketch);
    mh_shortage_prepare(actor, sketch);
    return 0;
}

/* Those whose floors are known and whose counters can be read. */
static void find_groups(const struct mh_actor *actor, struct mh_model *sketch)
{
    sketch->has_mglru = mh_lru_gen_is_on(actor->root) > 0;
    MH_EACH(cgroup, sketch->cgroups) {
        const struct mh_protection_record *record =
            mh_protection_find(&actor->journal, cgroup->id, MH_MEMORY_MIN);
        if (!record || !record->floor_bytes)
            continue;
        MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(actor->fs, cgroup->path, cgroup->id);
        cgroup->group = MH_NEW(struct mh_group, 1);
        cgroup->group->cgroup = (int)(cgroup - sketch->cgroups.items);
        if (mh_memcg_read_usage(fd, &cgroup->usage_bytes) == 0 &&
            mh_memcg_read_counters(fd, &cgroup->group->counters) == 0)
            MH_PUSH(sketch->groups, cgroup->group);
        cgroup->spare_bytes = mh_excess(cgroup->usage_bytes, record->floor_bytes);
    }
}

void mh_actor_stand_watch(struct mh_actor *actor, struct mh_model *sketch, int until_fd)
{
    find_groups(actor, sketch);
    actor->guard.fill_due_usec = 0;
    struct pollfd fds[] = { { until_fd, POLLIN, 0 }, { actor->shortage.call_fd, POLLIN, 0 } };
    while (!fds[0].revents) {
        eventfd_read(actor->shortage.call_fd, &(eventfd_t){ 0 });
        mh_actor_make_amends(actor, sketch);
        if (mh_now_usec() >= actor->guard.fill_due_usec)
            mh_shortage_prepare(actor, sketch);
        poll(fds, MH_COUNT(fds), WATCH_MSEC);
    }
}
