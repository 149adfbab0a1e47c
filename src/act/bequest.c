/* Has the guard watch the hard protection in a journal, where no cycle has made a model yet. */
#include "memherd/kernel/cgroup_name.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/topology.h"
#include "settings.h"

#include <stdlib.h>

/* A cgroup holds protection of its own if its children's leaves it more than rounding would. */
#define OWN_SHARE 0.0625

/* The part of a model that pledges are made of. */
struct sketch {
    const struct mh_actor *actor;
    struct mh_model model;
    struct mh_idpool cpusets;
};

static void clear_sketch(struct sketch *sketch)
{
    MH_EACH(cgroup, sketch->model.cgroups)
        free(cgroup->path);
    MH_CLEAR(sketch->model.cgroups);
    free(sketch->model.nodes);
    mh_topology_clear(&sketch->model.topology);
    mh_idpool_clear(&sketch->cpusets);
}

/* The walk goes depth first, so the parent is the last cgroup or one of its ancestors. */
static int add_cgroup(const char *path, uint64_t id, void *context)
{
    struct sketch *sketch = context;
    struct mh_cgroup *cgroups = sketch->model.cgroups.items;
    struct mh_cgroup added = { .id = id, .path = mh_strdup(path) };
    added.parent = (int)sketch->model.cgroups.count - 1;
    while (added.parent >= 0 && !mh_cgroup_name_is_within(path, cgroups[added.parent].path))
        added.parent = cgroups[added.parent].parent;
    const struct mh_protection_record *record =
        mh_protection_find(&sketch->actor->journal, id, MH_MEMORY_MIN);
    if (record && record->held_bytes != record->old_bytes) {
        added.pledge = (struct mh_pledge){ .bytes = record->held_bytes, .is_ours = true };
        for (int above = added.parent; above >= 0; above = cgroups[above].parent)
            cgroups[above].pledge.is_ours = true;
    }
    MH_PUSH(sketch->model.cgroups, added);
    return 0;
}

/* What cannot be read has no protection of the administrator's, all CPUs and no swap. */
static void read_cgroup(struct sketch *sketch, struct mh_cgroup *cgroup, const struct mh_cgroup *parent)
{
    MH_AUTO(mh_close_fd) int fd = mh_cgroup_open(sketch->actor->fs, cgroup->path, cgroup->id);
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
        cgroup->cpus = mh_idpool_keep(&sketch->cpusets, &cpus);
    mh_memcg_read_swap_room(fd, &cgroup->swap_room_bytes);
    cgroup->swap_room_bytes = MH_MIN(cgroup->swap_room_bytes, parent ? parent->swap_room_bytes : UINT64_MAX);
}

static void weigh_pledges(struct sketch *sketch)
{
    MH_EACH(cgroup, sketch->model.cgroups) {
        struct mh_cgroup *parent = cgroup->parent < 0 ? NULL : &sketch->model.cgroups.items[cgroup->parent];
        if (parent && !parent->pledge.is_ours)
            continue;
        read_cgroup(sketch, cgroup, parent);
        if (parent)
            parent->pledge.own_bytes = mh_excess(parent->pledge.own_bytes, cgroup->pledge.bytes);
    }
    MH_EACH(cgroup, sketch->model.cgroups)
        cgroup->pledge.is_holder = cgroup->pledge.own_bytes > mh_scale(cgroup->pledge.bytes, OWN_SHARE);
}

int mh_shortage_inherit(struct mh_actor *actor)
{
    if (!actor->journal.protections.count)
        return 0;
    MH_AUTO(clear_sketch) struct sketch sketch = { .actor = actor };
    struct mh_model *model = &sketch.model;
    MH_AUTO(mh_freep) char *error = NULL;
    int r = mh_topology_read(actor->root, &model->topology, &error);
    if (r == 0)
        r = mh_cgroupfs_walk(actor->fs, add_cgroup, &sketch);
    if (r < 0)
        return r;
    model->nodes = MH_NEW(struct mh_node_state, (size_t)model->topology.count);
    for (int node = 0; node < model->topology.count; node++)
        model->nodes[node].memory.total_bytes = model->topology.nodes[node].memory_bytes;
    weigh_pledges(&sketch);
    mh_shortage_prepare(actor, model);
    return 0;
}
