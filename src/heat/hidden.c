#include "memherd/kernel/walk.h"
#include "tracker.h"

struct judged {
    MH_ARRAY(uint64_t) list; /* files, which the group's other processes are taken to map alike */
};

static bool is_data_file(const struct mh_mapping *mapping)
{
    return mh_mapping_has_file(mapping) && !mapping->is_executable &&
           mapping->end - mapping->start >= MH_LEAST_BYTES && !mh_mapping_is_shared_memory(mapping);
}

/* Only smaps shows advice. Where that would stall the process, all of its data files count. */
static int64_t read_process(struct mh_meter *meter, const struct mh_process *process, struct judged *judged)
{
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    MH_TRY(mh_maps_read_layout(meter->root, process->live_tid, &maps));
    uint64_t bytes = 0;
    MH_EACH(mapping, maps.list) {
        uint64_t id = mh_hash(mh_hash(mapping->device) ^ mapping->inode) ^ mapping->offset_bytes;
        if (!is_data_file(mapping) || MH_FIND(judged->list, &id, mh_compare_u64))
            continue;
        MH_INSERT(judged->list, &id, mh_compare_u64);
        bytes += mapping->end - mapping->start;
    }
    if (bytes < MH_NOTABLE_BYTES)
        return 0;
    return MH_TRY(mh_walk_fits(meter->root, process->live_tid))
               ? mh_maps_hidden_bytes(meter->root, process->live_tid)
               : (int64_t)(bytes & INT64_MAX);
}

static bool is_due(const struct mh_model *model, const struct mh_group *group)
{
    const struct mh_hidden_reading *last = &group->tracker->hidden;
    bool has_changed = mh_distance(mh_mapped_cache(&group->counters), last->mapped_bytes) >
                       mh_scale(last->mapped_bytes, MH_SHIFT_SHARE);
    uint64_t wait_usec = (has_changed ? 1 : MH_AUDIT_INTERVALS) * model->settings.interval_usec;
    return !last->at_usec ||
           model->now_usec - last->at_usec >= MH_MAX(wait_usec, MH_ROUTINE_FACTOR * last->cost_usec);
}

int mh_hidden_read(struct mh_meter *meter, struct mh_group *group)
{
    uint64_t mapped_bytes = mh_mapped_cache(&group->counters);
    bool is_misled = mh_group_reclaims_or_protects(group) || group->source.is_coarse;
    if (group->source.eviction == MH_EVICT_BY_ADDRESS || !is_misled || mapped_bytes < MH_NOTABLE_BYTES) {
        group->hidden_bytes = group->tracker->hidden.at_usec = 0;
        return 0;
    }
    if (!is_due(meter->model, group))
        return 0;
    MH_AUTO(mh_array_freep) struct judged judged = { 0 };
    uint64_t began_usec = mh_cpu_usec();
    uint64_t bytes = 0;
    MH_EACH(process, group->processes) {
        uint64_t its_bytes = (uint64_t)MH_TRY(read_process(meter, *process, &judged));
        bytes += MH_MIN(its_bytes, mapped_bytes);
        mh_pace(meter);
    }
    group->hidden_bytes = MH_MIN(bytes, mapped_bytes);
    group->tracker->hidden =
        (struct mh_hidden_reading){ meter->model->now_usec, mh_cpu_usec() - began_usec, mapped_bytes };
    return 0;
}
