/* Discovery: which cgroups there are, and which of them make up managed groups. */
#include "groups.h"
#include "counters.h"
#include "tasks.h"
#include "tracker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct walk {
    struct mh_sampler *sampler;
    mh_chooser choose;
    void *context;
    MH_ARRAY(struct mh_group *) found;
};

static void free_group(struct mh_group *group)
{
    mh_tracker_free(group->tracker);
    MH_EACH(set, group->sets)
        mh_set_clear(set);
    MH_CLEAR(group->sets);
    MH_EACH(process, group->processes)
        mh_process_free(*process);
    MH_CLEAR(group->processes);
    free(group->nodes);
    free(group->section);
    free(group->path);
    free(group);
}

static void forget_cgroups(struct mh_model *model)
{
    MH_EACH(cgroup, model->cgroups) {
        free(cgroup->path);
        free(cgroup->generations);
    }
    MH_CLEAR(model->cgroups);
    mh_model_forget_masks(model);
}

void mh_groups_forget(struct mh_model *model)
{
    MH_EACH(group, model->groups)
        free_group(*group);
    MH_CLEAR(model->groups);
    forget_cgroups(model);
}

static int compare_id_to_group(const void *key, const void *item)
{
    return MH_ORDER(*(const uint64_t *)key, (*(struct mh_group *const *)item)->id);
}

static int compare_groups(const void *a, const void *b)
{
    return compare_id_to_group(&(*(struct mh_group *const *)a)->id, b);
}

/* The group that this cgroup had in the last cycle, or a new one. */
static struct mh_group *take_group(struct mh_sampler *sampler, const char *path, uint64_t id,
                                   const struct mh_choice *choice)
{
    struct mh_model *model = &sampler->model;
    struct mh_group **known = MH_FIND(model->groups, &id, compare_id_to_group);
    struct mh_group *group = known ? *known : MH_NEW(struct mh_group, 1);
    if (!known) {
        group->id = id;
        group->path = mh_strdup(path);
        group->found_at_usec = model->now_usec;
        group->nodes = MH_NEW(struct mh_usage, (size_t)model->topology.count);
        group->tracker = mh_tracker_new(id);
    }
    free(group->section);
    group->section = mh_strdup(choice->section);
    if (group->settings.cold_after_usec != choice->settings->cold_after_usec)
        group->reclaim.cold_age_usec = choice->settings->cold_after_usec;
    group->settings = *choice->settings;
    enum mh_cold_source source =
        mh_sample_choose_source(sampler, group->settings.cold_source, &group->source_lack);
    /* One source's watch is no evidence for another, and spoils the idle flags. */
    if (known && source != group->source) {
        group->watched_usec = group->aged_at_usec = group->tracker->sampled_at_usec = 0;
        group->tracker->walk_count = 0;
        group->reclaim.probe = (struct mh_probe_state){ 0 };
        group->tracker->blind_at_usec = model->now_usec;
    }
    group->source = source;
    group->cgroup = (int)model->cgroups.count;
    return group;
}

/* The walk is depth first, so the parent is the last cgroup or one of its ancestors. */
static int find_parent(const struct mh_model *model, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return -1;
    int parent = (int)model->cgroups.count - 1;
    while (parent >= 0 && strlen(model->cgroups.items[parent].path) > (size_t)(slash - path))
        parent = model->cgroups.items[parent].parent;
    return parent;
}

static int visit(const char *path, uint64_t id, void *context)
{
    struct walk *walk = context;
    struct mh_model *model = &walk->sampler->model;
    struct mh_cgroup cgroup = { .id = id, .path = mh_strdup(path), .parent = find_parent(model, path) };

    bool below_opt_out = cgroup.parent >= 0 && model->cgroups.items[cgroup.parent].is_opted_out;
    struct mh_choice choice = walk->choose(path, below_opt_out, walk->context);
    cgroup.is_opted_out = choice.opted_out || (below_opt_out && !choice.settings);
    if (choice.settings && walk->found.count == MH_MAX_GROUPS) {
        walk->sampler->has_too_many_groups = true;
    } else if (choice.settings) {
        cgroup.group = take_group(walk->sampler, path, id, &choice);
        MH_PUSH(walk->found, cgroup.group);
    } else if (!choice.opted_out && cgroup.parent >= 0) {
        cgroup.group = model->cgroups.items[cgroup.parent].group;
    }
    MH_PUSH(model->cgroups, cgroup);

    int index = cgroup.group ? (int)model->cgroups.count - 1 : -1;
    for (; index >= 0 && !model->cgroups.items[index].leads_to_group;
         index = model->cgroups.items[index].parent)
        model->cgroups.items[index].leads_to_group = true;
    return 0;
}

int mh_sample_groups(struct mh_sampler *sampler, mh_chooser choose, void *context)
{
    struct mh_model *model = &sampler->model;
    forget_cgroups(model);
    MH_EACH_GROUP(group, model)
        group->cgroup = -1;

    struct walk walk = { .sampler = sampler, .choose = choose, .context = context };
    sampler->has_too_many_groups = false;
    int r = mh_cgroupfs_walk(sampler->fs, visit, &walk);

    MH_EACH(group, model->groups)
        if ((*group)->cgroup < 0)
            free_group(*group);
    model->groups.count = 0;
    MH_EACH(group, walk.found)
        MH_PUSH(model->groups, *group);
    MH_CLEAR(walk.found);
    MH_SORT(model->groups, compare_groups);
    if (r < 0) {
        mh_groups_forget(model);
        return r;
    }

    mh_counters_read_cgroups(sampler);
    MH_EACH_GROUP(group, model) {
        struct mh_sightings sightings = { 0 };
        double cgroup_cpus = mh_counters_read_group(sampler, group, &sightings);
        double seen_cpus = mh_tasks_update(sampler, group, &sightings);
        group->unseen_cpus = MH_MAX(cgroup_cpus - seen_cpus, 0);
        MH_CLEAR(sightings.list);
    }
    return 0;
}

int mh_sample_lone_process(struct mh_sampler *sampler, pid_t pid, const struct mh_group_settings *settings)
{
    struct mh_model *model = &sampler->model;
    forget_cgroups(model);
    struct mh_group *group =
        take_group(sampler, "", 0, &(struct mh_choice){ .section = "", .settings = settings });
    if (!model->groups.count)
        MH_PUSH(model->groups, group);
    MH_PUSH(model->cgroups, (struct mh_cgroup){
                                .path = mh_strdup(""),
                                .parent = -1,
                                .group = group,
                                .cpus = &model->topology.cpus,
                            });

    struct mh_sightings sightings = { 0 };
    MH_PUSH(sightings.list, (struct mh_sighting){ .pid = pid });
    mh_tasks_update(sampler, group, &sightings);
    MH_CLEAR(sightings.list);
    return group->processes.count ? 0 : -ESRCH;
}
