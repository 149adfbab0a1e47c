#include "cgroups.h"
#include "discovery.h"
#include "memherd/kernel/memcg.h"
#include "pace.h"
#include "survey.h"

/* In case some change has made no news. */
#define DISCOVER_INTERVALS 256
#define SETTINGS_INTERVALS 256
/* For the usage of a neighbour that the administrator protects. */
#define NEIGHBOUR_INTERVALS 16

enum depth {
    NOTHING,
    PROTECTION,
    BOUNDS_TOO,
};

static bool is_older(const struct mh_sampler *sampler, uint64_t at_usec, uint64_t intervals)
{
    const struct mh_model *model = &sampler->model;
    return !at_usec || !sampler->is_watching ||
           model->now_usec - at_usec >= intervals * model->settings.interval_usec;
}

static void read_protection(int fd, struct mh_cgroup *cgroup)
{
    cgroup->has_memory = mh_memcg_read_usage(fd, &cgroup->usage_bytes) == 0;
    cgroup->has_protection = cgroup->has_memory;
    for (enum mh_protection kind = 0; kind < MH_PROTECTIONS && cgroup->has_protection; kind++)
        cgroup->has_protection =
            mh_memcg_read_protection(fd, kind, &cgroup->protection[kind].current_bytes) == 0;
}

static void read_bounds(struct mh_model *model, int fd, struct mh_cgroup *cgroup)
{
    struct mh_idset cpus;
    struct mh_idset node_ids;
    if (mh_memcg_read_cpuset(fd, &cpus, &node_ids) == 0) {
        cgroup->reading.cpus = mh_model_keep_mask(model, &cpus);
        cgroup->reading.memory_node_ids = mh_model_keep_mask(model, &node_ids);
    }
    if (cgroup->has_memory) {
        cgroup->reading.limit_bytes = mh_memcg_limit(fd);
        cgroup->reading.swap_room_bytes = mh_memcg_swap_room(fd);
    }
}

/* After trouble the cgroup is as it was, and still to be read. */
static void read_settings(struct mh_sampler *sampler, struct mh_cgroup *cgroup, enum depth depth)
{
    struct mh_cgroup read = *cgroup;
    read.has_memory = read.has_protection = false;
    read.usage_bytes = 0;
    for (enum mh_protection kind = 0; kind < MH_PROTECTIONS; kind++)
        read.protection[kind] = (struct mh_protection_value){ 0 };
    read.reading = (struct mh_cgroup_reading){ .watch = cgroup->reading.watch,
                                               .depth = (int)depth,
                                               .at_usec = sampler->model.now_usec,
                                               .usage_cycle = sampler->cycle,
                                               .limit_bytes = UINT64_MAX,
                                               .swap_room_bytes = UINT64_MAX };
    if (depth != NOTHING) {
        mh_pace(sampler);
        MH_AUTO(mh_close_fd) int fd = mh_cgroups_open(sampler, cgroup);
        read_protection(fd, &read);
        if (depth == BOUNDS_TOO)
            read_bounds(&sampler->model, fd, &read);
    }
    if (mh_trouble())
        return;
    if (cgroup->group && read.has_memory != cgroup->has_memory)
        mh_group_stir(cgroup->group);
    *cgroup = read;
}

static void doubt_surveys(const struct mh_group *group)
{
    MH_EACH(process, group->processes)
        if ((*process)->survey)
            (*process)->survey->is_doubted = true;
}

static void inherit(const struct mh_cgroup *parent, struct mh_cgroup *cgroup)
{
    const struct mh_cgroup_reading *own = &cgroup->reading;
    const struct mh_idset *cpus = own->cpus ? own->cpus : parent->cpus;
    const struct mh_idset *node_ids = own->cpus ? own->memory_node_ids : parent->memory_node_ids;
    if (cgroup->group && (cpus != cgroup->cpus || node_ids != cgroup->memory_node_ids))
        mh_group_stir(cgroup->group);
    if (cgroup->group && node_ids != cgroup->memory_node_ids)
        doubt_surveys(cgroup->group);
    cgroup->cpus = cpus;
    cgroup->memory_node_ids = node_ids;
    cgroup->limit_bytes = MH_MIN(own->limit_bytes, parent->limit_bytes);
    cgroup->swap_room_bytes = MH_MIN(own->swap_room_bytes, parent->swap_room_bytes);
}

static const struct mh_cgroup *parent_of(const struct mh_sampler *sampler, const struct mh_cgroup *cgroup)
{
    return cgroup->parent < 0 ? &sampler->root_cgroup : &sampler->model.cgroups.items[cgroup->parent];
}

/* A cpuset partition takes its CPUs away from the root. */
static void read_root(struct mh_sampler *sampler)
{
    struct mh_model *model = &sampler->model;
    struct mh_cgroup *root = &sampler->root_cgroup;
    *root = (struct mh_cgroup){ .leads_to_group = true,
                                .limit_bytes = UINT64_MAX,
                                .swap_room_bytes = UINT64_MAX };
    read_bounds(model, sampler->fs->fd, root);
    root->cpus = root->reading.cpus ? root->reading.cpus : mh_model_keep_mask(model, &model->topology.cpus);
    root->memory_node_ids = root->reading.memory_node_ids;
}

int mh_sample_cgroups(struct mh_sampler *sampler, mh_chooser choose, void *context)
{
    struct mh_model *model = &sampler->model;
    int r = is_older(sampler, sampler->discovered_at_usec, DISCOVER_INTERVALS)
                ? mh_discover(sampler, choose, context)
                : 0;
    if (r < 0)
        return r;
    bool protects = false;
    MH_EACH_GROUP(group, model)
        protects |= group->settings.protect != MH_PROTECT_OFF;
    mh_model_sweep_masks(model);
    read_root(sampler);

    MH_EACH(cgroup, model->cgroups) {
        const struct mh_cgroup *parent = parent_of(sampler, cgroup);
        enum depth depth = cgroup->leads_to_group               ? BOUNDS_TOO
                           : protects && parent->leads_to_group ? PROTECTION
                                                                : NOTHING;
        bool is_protected = cgroup->protection[MH_MEMORY_MIN].current_bytes ||
                            cgroup->protection[MH_MEMORY_LOW].current_bytes;
        if ((int)depth != cgroup->reading.depth ||
            is_older(sampler, cgroup->reading.at_usec,
                     depth == PROTECTION && is_protected ? NEIGHBOUR_INTERVALS : SETTINGS_INTERVALS))
            read_settings(sampler, cgroup, depth);
        if (mh_trouble())
            return mh_trouble_take();
        inherit(parent, cgroup);
        mh_freep(&cgroup->generations);
        for (enum mh_protection kind = 0; kind < MH_PROTECTIONS; kind++) {
            uint64_t bytes = cgroup->protection[kind].current_bytes;
            cgroup->protection[kind] =
                (struct mh_protection_value){ .current_bytes = bytes, .admin_bytes = bytes };
        }

        cgroup->is_leaf = cgroup->group && cgroup->has_memory;
        if (cgroup->has_memory || cgroup->group != parent->group)
            for (int above = cgroup->parent; above >= 0; above = model->cgroups.items[above].parent)
                model->cgroups.items[above].is_leaf = false;
    }
    return mh_trouble_take();
}

static void read_usage(const struct mh_sampler *sampler, struct mh_cgroup *cgroup)
{
    if (cgroup->has_memory && cgroup->reading.usage_cycle != sampler->cycle) {
        MH_AUTO(mh_close_fd) int fd = mh_cgroups_open(sampler, cgroup);
        mh_memcg_read_usage(fd, &cgroup->usage_bytes);
        uint64_t room_bytes =
            cgroup->reading.swap_room_bytes == UINT64_MAX ? UINT64_MAX : mh_memcg_swap_room(fd);
        if (mh_trouble())
            return;
        cgroup->reading.swap_room_bytes = room_bytes;
        cgroup->reading.usage_cycle = sampler->cycle;
    }
    cgroup->swap_room_bytes =
        MH_MIN(cgroup->reading.swap_room_bytes, parent_of(sampler, cgroup)->swap_room_bytes);
}

void mh_cgroups_read_usage(struct mh_sampler *sampler, const struct mh_group *group)
{
    struct mh_cgroup *cgroups = sampler->model.cgroups.items;
    MH_ARRAY(int) ancestors = { 0 };
    for (int index = cgroups[group->cgroup].parent; index >= 0; index = cgroups[index].parent)
        MH_PUSH(ancestors, index);
    while (ancestors.count)
        read_usage(sampler, &cgroups[ancestors.items[--ancestors.count]]);
    MH_CLEAR(ancestors);
    for (int index = group->cgroup, end = mh_model_subtree_end(&sampler->model, group); index < end; index++)
        if (cgroups[index].group == group) {
            mh_pace(sampler);
            read_usage(sampler, &cgroups[index]);
        }
}
