#include "memherd/model/group.h"
#include "memherd/base/generations.h"
#include "memherd/base/text.h"

#include <math.h>
#include <string.h>

const uint64_t mh_age_seconds[MH_AGES] = { 0, 5, 15, 30, 60, 120, 300, 900, 3600, 21600 };

const char *const mh_duty_names[MH_DUTIES] = { "place", "reclaim", "protect" };

int mh_age_bucket(uint64_t unused_usec)
{
    int bucket = MH_AGES - 1;
    while (unused_usec < mh_age_seconds[bucket] * MH_SEC)
        bucket--;
    return bucket;
}

static int compare_pid_to_process(const void *key, const void *item)
{
    return MH_ORDER(*(const pid_t *)key, (*(struct mh_process *const *)item)->pid);
}

struct mh_process *mh_group_find_process(const struct mh_group *group, pid_t pid)
{
    struct mh_process **slot = MH_FIND(group->processes, &pid, compare_pid_to_process);
    return slot ? *slot : NULL;
}

uint64_t mh_group_due_usec(const struct mh_group *group)
{
    const struct mh_rest *rest = &group->rest;
    if (group->owed_readings || !rest->period_usec)
        return 0;
    uint64_t due_usec = mh_next_beat(group->read_at_usec, rest->period_usec);
    return group->watch_due_usec ? MH_MIN(due_usec, group->watch_due_usec) : due_usec;
}

double mh_group_locality(const struct mh_group *group, const struct mh_topology *topology)
{
    double local_bytes = 0;
    double hot_bytes = 0;
    MH_EACH(set, group->sets) {
        double locality = mh_set_locality(set, topology);
        if (!isnan(locality)) {
            double bytes = (double)mh_set_hot_bytes(set);
            local_bytes += locality * bytes;
            hot_bytes += bytes;
        }
    }
    return hot_bytes > 0 ? local_bytes / hot_bytes : NAN;
}

bool mh_group_knows_pages(const struct mh_group *group)
{
    return group->is_measured && group->source.is_per_page;
}

uint64_t mh_group_working_bytes(const struct mh_group *group)
{
    bool is_young = group->watched_usec < group->reclaim.needed_age_usec;
    return MH_MAX(group->working_bytes, is_young ? group->recalled.working_bytes : 0);
}

uint64_t mh_group_used_cache_bytes(const struct mh_group *group)
{
    uint64_t bytes = mh_excess(group->counters.active_file_bytes, mh_mapped_cache(&group->counters));
    bytes = MH_MAX(bytes, MH_MAX(group->reclaim.kept_bytes, (uint64_t)group->protect.cache_bytes));
    return MH_MAX(bytes, group->cache.working_bytes);
}

bool mh_group_knows_working_set(const struct mh_group *group)
{
    return (group->is_measured && !group->is_glimpsed && !group->cache.is_awaited) ||
           group->recalled.working_bytes;
}

bool mh_group_knows_cold(const struct mh_group *group)
{
    return group->is_measured &&
           (group->source.is_coarse ? mh_walks_span(group->watched_usec, group->settings.cold_after_usec)
                                    : group->watched_usec >= group->settings.cold_after_usec);
}

enum mh_hold mh_source_obstacle(const struct mh_group *group)
{
    if (!group->has_counters)
        return group->is_threaded ? MH_HOLD_THREADED : MH_HOLD_NO_MEMORY_CONTROLLER;
    return group->source.lack ? MH_HOLD_NO_SOURCE : MH_NO_HOLD;
}

void mh_group_forget_names(struct mh_group *group)
{
    MH_EACH(container, group->names.containers)
        mh_freep(&container->name);
    MH_CLEAR(group->names.containers);
    mh_freep(&group->names.name);
}

char *mh_group_log_fields(const struct mh_group *group, const char *path)
{
    bool has_name = group && group->names.name && strcmp(group->names.name, group->path) != 0;
    MH_AUTO(mh_freep) char *cgroup = mh_text_field(path);
    MH_AUTO(mh_freep) char *name = has_name ? mh_text_field(group->names.name) : NULL;
    return mh_format("cgroup=%s%s%s", cgroup, name ? " workload=" : "", name ? name : "");
}

bool mh_group_is_migrating(const struct mh_group *group)
{
    MH_EACH(process, group->processes)
        if ((*process)->is_migrating)
            return true;
    return false;
}

bool mh_group_owns_cgroup(const struct mh_group *group, uint64_t cgroup_id)
{
    return MH_FIND(group->cgroup_ids, &cgroup_id, mh_compare_u64);
}

uint64_t mh_group_above_keep(const struct mh_group *group)
{
    const struct mh_memory_counters *counters = &group->counters;
    uint64_t resident_bytes = counters->anon_bytes + counters->file_bytes;
    uint64_t whole_bytes = resident_bytes + mh_excess(counters->swapped_bytes, counters->swap_cache_bytes);
    return mh_excess(resident_bytes,
                     group->settings.keep_bytes + mh_scale(whole_bytes, group->settings.keep_pct / 100));
}
