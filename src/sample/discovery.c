/* Which cgroups there are, and which of them make up managed groups. */
#include "discovery.h"
#include "arrivals.h"
#include "pace.h"
#include "tasks.h"
#include "tracker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct known {
    uint64_t id;
    int index;
};

/* A cgroup that is a group of its own. */
struct head {
    int cgroup;
    const char *section;
    struct mh_group_settings settings;
};

struct walk {
    struct mh_sampler *sampler;
    mh_chooser choose;
    void *context;
    MH_ARRAY(struct known) known; /* the model's cgroups, by id */
    MH_ARRAY(struct mh_cgroup) cgroups;
    MH_ARRAY(struct head) heads;
    bool has_too_many;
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
    MH_CLEAR(group->recalled.homes);
    free(group->nodes);
    free(group->section);
    free(group->path);
    free(group);
}

static void clear_cgroup(struct mh_sampler *sampler, struct mh_cgroup *cgroup)
{
    mh_cgroup_watch_remove(&sampler->watch, cgroup->reading.watch);
    free(cgroup->path);
    free(cgroup->generations);
}

void mh_groups_forget(struct mh_sampler *sampler)
{
    struct mh_model *model = &sampler->model;
    MH_EACH(group, model->groups)
        free_group(*group);
    MH_CLEAR(model->groups);
    MH_EACH(cgroup, model->cgroups)
        clear_cgroup(sampler, cgroup);
    MH_CLEAR(model->cgroups);
    mh_model_forget_masks(model);
    sampler->discovered_at_usec = 0;
}

static int compare_id_to_group(const void *key, const void *item)
{
    return MH_ORDER(*(const uint64_t *)key, (*(struct mh_group *const *)item)->id);
}

static int compare_groups(const void *a, const void *b)
{
    return compare_id_to_group(&(*(struct mh_group *const *)a)->id, b);
}

/* The group that this cgroup had, or a new one. */
static struct mh_group *take_group(const struct mh_model *model, const struct mh_cgroup *cgroup,
                                   const struct head *head)
{
    struct mh_group **known = MH_FIND(model->groups, &cgroup->id, compare_id_to_group);
    struct mh_group *group = known ? *known : MH_NEW(struct mh_group, 1);
    if (!known) {
        group->id = cgroup->id;
        group->path = mh_strdup(cgroup->path);
        group->found_at_usec = model->now_usec;
        group->nodes = MH_NEW(struct mh_usage, (size_t)model->topology.count);
        group->tracker = mh_tracker_new(cgroup->id);
    }
    if (!group->section || strcmp(group->section, head->section) != 0) {
        free(group->section);
        group->section = mh_strdup(head->section);
        mh_group_stir(group);
    }
    if (group->settings.cold_after_usec != head->settings.cold_after_usec)
        group->reclaim.cold_age_usec = head->settings.cold_after_usec;
    group->settings = head->settings;
    group->cgroup = head->cgroup;
    return group;
}

/* The walk is depth first, so the parent is the last cgroup or one of its ancestors. */
static int find_parent(const struct walk *walk, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return -1;
    int parent = (int)walk->cgroups.count - 1;
    while (parent >= 0 && strlen(walk->cgroups.items[parent].path) > (size_t)(slash - path))
        parent = walk->cgroups.items[parent].parent;
    return parent;
}

static struct mh_cgroup *find_known(const struct walk *walk, uint64_t id)
{
    const struct known *known = MH_FIND(walk->known, &id, mh_compare_u64);
    return known ? &walk->sampler->model.cgroups.items[known->index] : NULL;
}

static int visit(const char *path, uint64_t id, void *context)
{
    struct walk *walk = context;
    struct mh_sampler *sampler = walk->sampler;
    mh_pace(sampler);
    struct mh_cgroup cgroup = { .id = id, .path = mh_strdup(path), .parent = find_parent(walk, path) };
    const struct mh_cgroup *known = find_known(walk, id);
    if (!known || !known->reading.watch) {
        int watch = mh_cgroup_watch_add(&sampler->watch, sampler->fs, path, id);
        cgroup.reading.watch = watch == -ESRCH ? -1 : MH_MAX(watch, 0);
    }

    bool below_opt_out = cgroup.parent >= 0 && walk->cgroups.items[cgroup.parent].is_opted_out;
    struct mh_choice choice = walk->choose(path, below_opt_out, walk->context);
    cgroup.is_opted_out = choice.opted_out || (below_opt_out && !choice.settings);
    if (choice.settings && walk->heads.count == MH_MAX_GROUPS)
        walk->has_too_many = cgroup.is_opted_out = true;
    else if (choice.settings)
        MH_PUSH(walk->heads, (struct head){ (int)walk->cgroups.count, choice.section, *choice.settings });
    MH_PUSH(walk->cgroups, cgroup);
    /* A child that came just before the watch did makes no news. */
    return mh_trouble() ? mh_trouble() : cgroup.reading.watch > 0 ? MH_WALK_LIST_ANYWAY : 0;
}

/* Gives each cgroup its group, and frees the groups that have none left. */
static void assign_groups(struct walk *walk)
{
    struct mh_model *model = &walk->sampler->model;
    MH_EACH_GROUP(group, model)
        group->cgroup = -1;
    __typeof__(model->groups) groups = { 0 };
    MH_EACH(head, walk->heads) {
        struct mh_cgroup *cgroup = &walk->cgroups.items[head->cgroup];
        cgroup->group = take_group(model, cgroup, head);
        MH_PUSH(groups, cgroup->group);
    }
    MH_EACH(cgroup, walk->cgroups) {
        if (!cgroup->group && !cgroup->is_opted_out && cgroup->parent >= 0)
            cgroup->group = walk->cgroups.items[cgroup->parent].group;
        int index = cgroup->group ? (int)(cgroup - walk->cgroups.items) : -1;
        for (; index >= 0 && !walk->cgroups.items[index].leads_to_group;
             index = walk->cgroups.items[index].parent)
            walk->cgroups.items[index].leads_to_group = true;
    }

    MH_EACH(cgroup, model->cgroups)
        if (cgroup->group && cgroup->group->cgroup < 0)
            cgroup->group = NULL;
    MH_EACH_GROUP(group, model)
        if (group->cgroup < 0)
            free_group(group);
    MH_CLEAR(model->groups);
    model->groups = groups;
    MH_SORT(model->groups, compare_groups);
}

/* A group that has gained or lost a cgroup is read again. Until then its processes need some cgroup. */
static void carry_over(struct walk *walk)
{
    struct mh_model *model = &walk->sampler->model;
    MH_AUTO(mh_freep) int *new_indexes = MH_NEW(int, model->cgroups.count);
    MH_EACH(cgroup, walk->cgroups) {
        struct mh_cgroup *known = find_known(walk, cgroup->id);
        if (cgroup->group && (!known || known->group != cgroup->group))
            mh_group_stir(cgroup->group);
        /* A process can have been moved in before it was watched. */
        cgroup->reading.was_entered = !known;
        if (!known)
            continue;
        if (known->group == cgroup->group) {
            new_indexes[known - model->cgroups.items] = (int)(cgroup - walk->cgroups.items) + 1;
            known->group = NULL;
        }
        struct mh_cgroup found = *cgroup;
        *cgroup = *known;
        cgroup->path = found.path;
        cgroup->parent = found.parent;
        cgroup->group = found.group;
        cgroup->is_opted_out = found.is_opted_out;
        cgroup->leads_to_group = found.leads_to_group;
        cgroup->generations = NULL;
        cgroup->reading.watch = found.reading.watch ? found.reading.watch : known->reading.watch;
        known->reading.watch = 0;
    }
    MH_EACH(cgroup, model->cgroups)
        if (cgroup->group)
            mh_group_stir(cgroup->group);
    MH_EACH_GROUP(group, model)
        MH_EACH(process, group->processes) {
            int index = new_indexes[(*process)->cgroup];
            (*process)->cgroup = index ? index - 1 : group->cgroup;
        }
}

int mh_discover(struct mh_sampler *sampler, mh_chooser choose, void *context)
{
    struct mh_model *model = &sampler->model;
    struct walk walk = { .sampler = sampler, .choose = choose, .context = context };
    MH_EACH(cgroup, model->cgroups)
        MH_PUSH(walk.known, (struct known){ cgroup->id, (int)(cgroup - model->cgroups.items) });
    MH_SORT(walk.known, mh_compare_u64);

    int r = mh_cgroupfs_walk(sampler->fs, visit, &walk);
    if (r == 0) {
        assign_groups(&walk);
        carry_over(&walk);
        MH_FIT(walk.cgroups);
        __typeof__(walk.cgroups) old = { model->cgroups.items, model->cgroups.count,
                                         model->cgroups.capacity };
        model->cgroups =
            (__typeof__(model->cgroups)){ walk.cgroups.items, walk.cgroups.count, walk.cgroups.capacity };
        walk.cgroups = old;

        mh_arrivals_follow(sampler, false);
        sampler->has_too_many_groups = walk.has_too_many;
        sampler->discovered_at_usec = model->now_usec;
        sampler->is_watching = sampler->watch.fd >= 0;
        MH_EACH(cgroup, model->cgroups)
            sampler->is_watching &= cgroup->reading.watch != 0;
    }
    MH_EACH(cgroup, walk.cgroups)
        clear_cgroup(sampler, cgroup);
    MH_CLEAR(walk.cgroups);
    MH_CLEAR(walk.heads);
    MH_CLEAR(walk.known);
    return r;
}

struct mh_group *mh_discover_lone_group(struct mh_sampler *sampler, const struct mh_group_settings *settings)
{
    struct mh_model *model = &sampler->model;
    if (!model->groups.count) {
        struct mh_cgroup cgroup = { .path = mh_strdup(""), .parent = -1, .cpus = &model->topology.cpus };
        cgroup.group = take_group(model, &cgroup, &(struct head){ .section = "", .settings = *settings });
        MH_PUSH(model->groups, cgroup.group);
        MH_PUSH(model->cgroups, cgroup);
    }
    return model->groups.items[0];
}
