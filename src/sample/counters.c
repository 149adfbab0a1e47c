#include "counters.h"
#include "memherd/kernel/memcg.h"
#include "tracker.h"

#include <string.h>

static int open_cgroup(const struct mh_sampler *sampler, const struct mh_cgroup *cgroup)
{
    return mh_cgroup_open(sampler->fs, cgroup->path, cgroup->id);
}

static void read_protection(int fd, struct mh_cgroup *cgroup)
{
    cgroup->has_memory = mh_memcg_read_usage(fd, &cgroup->usage_bytes) == 0;
    cgroup->has_protection = cgroup->has_memory;
    for (enum mh_protection kind = 0; kind < MH_PROTECTIONS && cgroup->has_protection; kind++) {
        struct mh_protection_value *value = &cgroup->protection[kind];
        cgroup->has_protection = mh_memcg_read_protection(fd, kind, &value->current_bytes) == 0;
        value->admin_bytes = value->current_bytes;
    }
}

static void read_bounds(struct mh_model *model, int fd, struct mh_cgroup *cgroup)
{
    struct mh_idset cpus;
    struct mh_idset node_ids;
    if (mh_memcg_read_cpuset(fd, &cpus, &node_ids) == 0) {
        cgroup->cpus = mh_model_keep_mask(model, &cpus);
        cgroup->memory_node_ids = mh_model_keep_mask(model, &node_ids);
    }
    if (cgroup->has_memory) {
        uint64_t limit_bytes = mh_memcg_limit(fd);
        uint64_t swap_room_bytes = mh_memcg_swap_room(fd);
        cgroup->limit_bytes = MH_MIN(cgroup->limit_bytes, limit_bytes);
        cgroup->swap_room_bytes = MH_MIN(cgroup->swap_room_bytes, swap_room_bytes);
    }
}

void mh_counters_read_cgroups(struct mh_sampler *sampler)
{
    struct mh_model *model = &sampler->model;
    bool protects = false;
    MH_EACH_GROUP(group, model)
        protects |= group->settings.protect != MH_PROTECT_OFF;

    struct mh_cgroup root = {
        .leads_to_group = true,
        .cpus = mh_model_keep_mask(model, &model->topology.cpus),
        .limit_bytes = UINT64_MAX,
        .swap_room_bytes = UINT64_MAX,
    };
    /* A cpuset partition takes its CPUs away from the root. */
    read_bounds(model, sampler->fs->fd, &root);

    MH_EACH(cgroup, model->cgroups) {
        struct mh_cgroup *parent = cgroup->parent < 0 ? &root : &model->cgroups.items[cgroup->parent];
        cgroup->cpus = parent->cpus;
        cgroup->memory_node_ids = parent->memory_node_ids;
        cgroup->limit_bytes = parent->limit_bytes;
        cgroup->swap_room_bytes = parent->swap_room_bytes;
        if (cgroup->leads_to_group || (protects && parent->leads_to_group)) {
            MH_AUTO(mh_close_fd) int fd = open_cgroup(sampler, cgroup);
            read_protection(fd, cgroup);
            if (cgroup->leads_to_group)
                read_bounds(model, fd, cgroup);
        }

        cgroup->is_leaf = cgroup->group && cgroup->has_memory;
        if (cgroup->has_memory || cgroup->group != parent->group)
            for (int above = cgroup->parent; above >= 0; above = model->cgroups.items[above].parent)
                model->cgroups.items[above].is_leaf = false;
    }
}

struct reading {
    bool has_counters;
    struct mh_memory_counters counters;
    uint64_t *node_bytes; /* NULL if they are not wanted */
    uint64_t cpu_usec;
};

static void read_subtree(const struct mh_sampler *sampler, int fd, struct reading *reading)
{
    reading->has_counters = mh_memcg_read_counters(fd, &reading->counters) == 0;
    if (!reading->node_bytes)
        return;
    mh_memcg_read_cpu(fd, &reading->cpu_usec);
    /* A kernel without NUMA has no such file. */
    if (mh_memcg_read_nodes(fd, &sampler->model.topology, reading->node_bytes) < 0)
        reading->node_bytes[0] = reading->counters.anon_bytes + reading->counters.file_bytes;
}

static void subtract_subtree(const struct mh_sampler *sampler, int fd, struct reading *from)
{
    size_t node_count = (size_t)sampler->model.topology.count;
    MH_AUTO(mh_freep) uint64_t *node_bytes = MH_NEW(uint64_t, node_count);
    struct reading part = { .node_bytes = from->node_bytes ? node_bytes : NULL };
    read_subtree(sampler, fd, &part);

    uint64_t whole[sizeof(from->counters) / sizeof(uint64_t)];
    uint64_t less[MH_COUNT(whole)];
    memcpy(whole, &from->counters, sizeof(whole));
    memcpy(less, &part.counters, sizeof(less));
    for (size_t i = 0; i < MH_COUNT(whole); i++)
        whole[i] = mh_excess(whole[i], less[i]);
    memcpy(&from->counters, whole, sizeof(whole));
    for (size_t node = 0; from->node_bytes && node < node_count; node++)
        from->node_bytes[node] = mh_excess(from->node_bytes[node], node_bytes[node]);
    from->cpu_usec = mh_excess(from->cpu_usec, part.cpu_usec);
}

static void read_own_part(const struct mh_sampler *sampler, const struct mh_group *group, int fd,
                          struct reading *reading)
{
    const struct mh_model *model = &sampler->model;
    read_subtree(sampler, fd, reading);
    for (int index = group->cgroup + 1, end = mh_model_subtree_end(model, group); index < end; index++) {
        const struct mh_cgroup *cgroup = &model->cgroups.items[index];
        if (cgroup->group != group && model->cgroups.items[cgroup->parent].group == group) {
            MH_AUTO(mh_close_fd) int child_fd = open_cgroup(sampler, cgroup);
            subtract_subtree(sampler, child_fd, reading);
        }
    }
}

/* When MGLRU reclaims, its walk uses up accessed bits and leaves the idle flags standing. */
static bool was_aged(const struct mh_sampler *sampler, const struct mh_group *group,
                     const struct reading *reading)
{
    return sampler->model.has_mglru && group->has_counters &&
           reading->counters.scanned_bytes > group->counters.scanned_bytes;
}

static void read_members(struct mh_sampler *sampler, struct mh_group *group, struct mh_sightings *sightings)
{
    struct mh_model *model = &sampler->model;
    struct mh_pids pids = { 0 };
    group->tracker->cgroup_ids.count = 0;
    for (int index = group->cgroup, end = mh_model_subtree_end(model, group); index < end; index++) {
        struct mh_cgroup *cgroup = &model->cgroups.items[index];
        if (cgroup->group != group)
            continue;
        MH_PUSH(group->tracker->cgroup_ids, cgroup->id);
        MH_AUTO(mh_close_fd) int fd = open_cgroup(sampler, cgroup);
        pids.list.count = 0;
        mh_memcg_read_processes(fd, &pids);
        MH_EACH(pid, pids.list)
            MH_PUSH(sightings->list, (struct mh_sighting){ .pid = *pid, .cgroup = index });

        if (cgroup->is_leaf && index == group->cgroup)
            cgroup->counters = group->counters;
        else if (cgroup->is_leaf && group->settings.reclaim != MH_RECLAIM_OFF)
            mh_memcg_read_counters(fd, &cgroup->counters);
    }
    MH_SORT(group->tracker->cgroup_ids, mh_compare_u64);
    MH_CLEAR(pids.list);
}

double mh_counters_read_group(struct mh_sampler *sampler, struct mh_group *group,
                              struct mh_sightings *sightings)
{
    const struct mh_model *model = &sampler->model;
    struct mh_tracker *tracker = group->tracker;
    MH_AUTO(mh_close_fd) int fd = open_cgroup(sampler, &model->cgroups.items[group->cgroup]);
    mh_freep(&tracker->charged_bytes);
    tracker->charged_bytes = MH_NEW(uint64_t, (size_t)model->topology.count);
    struct reading reading = { .node_bytes = tracker->charged_bytes };
    read_own_part(sampler, group, fd, &reading);
    uint64_t stall_usec = 0;
    bool has_stall = mh_memcg_read_stall(fd, &stall_usec) == 0;

    group->elapsed_usec = group->read_at_usec ? model->now_usec - group->read_at_usec : 0;
    group->read_at_usec = model->now_usec;
    group->new_refault_bytes =
        group->has_counters ? mh_model_refault_bytes(model, &group->counters, &reading.counters) : 0;
    group->refault_bytes += group->new_refault_bytes;
    group->new_file_refault_bytes = group->has_counters ? mh_excess(reading.counters.file_refault_bytes,
                                                                    group->counters.file_refault_bytes)
                                                        : 0;
    group->new_near_miss_bytes = 0;
    group->new_stall_usec = group->has_stall ? mh_excess(stall_usec, group->stall_usec) : 0;
    if (was_aged(sampler, group, &reading))
        tracker->blind_at_usec = model->now_usec;
    double cpus = mh_share(mh_excess(reading.cpu_usec, group->cpu_usec), group->elapsed_usec);

    group->has_counters = reading.has_counters;
    group->counters = reading.counters;
    group->has_stall = has_stall;
    group->stall_usec = stall_usec;
    group->cpu_usec = reading.cpu_usec;
    read_members(sampler, group, sightings);
    return cpus;
}

bool mh_group_owns_cgroup(const struct mh_group *group, uint64_t cgroup_id)
{
    return MH_FIND(group->tracker->cgroup_ids, &cgroup_id, mh_compare_u64);
}

struct mh_distress mh_sample_distress(const struct mh_sampler *sampler, const struct mh_group *group)
{
    MH_AUTO(mh_close_fd) int fd = open_cgroup(sampler, &sampler->model.cgroups.items[group->cgroup]);
    struct reading reading = { 0 };
    read_own_part(sampler, group, fd, &reading);
    uint64_t total_usec = 0;
    mh_memcg_read_stall(fd, &total_usec);
    return (struct mh_distress){
        .refault_bytes = mh_model_refault_bytes(&sampler->model, &group->counters, &reading.counters),
        .stall_usec = mh_excess(total_usec, group->stall_usec),
        .was_aged = was_aged(sampler, group, &reading),
    };
}
