#include "memherd/model/group.h"

#include <math.h>

static int compare_pid_to_process(const void *key, const void *item)
{
    return MH_ORDER(*(const pid_t *)key, (*(struct mh_process *const *)item)->pid);
}

struct mh_process *mh_group_find_process(const struct mh_group *group, pid_t pid)
{
    struct mh_process **slot = MH_FIND(group->processes, &pid, compare_pid_to_process);
    return slot ? *slot : NULL;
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

const char *mh_source_obstacle(const struct mh_group *group)
{
    if (!group->has_counters)
        return "the memory controller is off for it: add +memory to its parent's cgroup.subtree_control";
    if (group->source != MH_SOURCE_AUTO)
        return NULL;
    return group->settings.cold_source == MH_SOURCE_IDLE
               ? "there is no idle page tracking: set cold_source = auto"
               : "this version has no lru_gen source: set cold_source = auto";
}

const char *mh_source_name(enum mh_cold_source source)
{
    static const char *const names[] = {
        [MH_SOURCE_AUTO] = NULL,
        [MH_SOURCE_IDLE] = "idle",
        [MH_SOURCE_LRU_GEN] = "lru_gen",
        [MH_SOURCE_PRESSURE] = "pressure",
    };
    return names[source];
}
