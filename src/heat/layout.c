#include "layout.h"
#include "memherd/kernel/pagemap.h"

#include <errno.h>
#include <stdlib.h>

struct mh_area mh_area_of(const struct mh_process *process, const struct mh_mapping *mapping,
                          uint64_t page_bytes)
{
    struct mh_area area = {
        .first.page = mapping->start / page_bytes,
        .resident_pages = mapping->resident_bytes / page_bytes,
        .is_anonymous = !mapping->is_shared && (!mh_mapping_has_file(mapping) || mapping->anon_bytes),
        .has_policy = mapping->has_policy,
    };
    if (area.is_anonymous) {
        area.first.object = mh_hash(process->start_ticks << 32 ^ (uint64_t)process->pid) | UINT64_C(1) << 63;
    } else {
        /* A System V segment shows its id as the inode, on the device that memfds are on. */
        uint64_t space = mapping->device * 2 + mh_starts_with(mapping->name, "/SYSV");
        area.first.object = mh_hash(mh_hash(space) ^ mapping->inode) >> 1;
        area.shift = area.first.page - mapping->offset_bytes / page_bytes;
        area.first.page -= area.shift;
        area.is_shared_data = mapping->is_shared && !mapping->is_executable;
    }
    area.end_page = area.first.page + (mapping->end - mapping->start) / page_bytes;
    return area;
}

void mh_layout_close_logs(struct mh_layout *layout)
{
    MH_EACH(entry, layout->logs)
        mh_fault_log_free(entry->log);
    MH_CLEAR(layout->logs);
}

void mh_layout_clear(struct mh_layout *layout)
{
    MH_CLEAR(layout->areas);
    MH_CLEAR(layout->guest_nodes);
    mh_freep(&layout->may_use);
    mh_freep(&layout->mapped_bytes);
    mh_freep(&layout->hugetlb_bytes);
    mh_freep(&layout->anchored_bytes);
    layout->policy_bytes = layout->unchecked_bytes = layout->hugetlb_object = 0;
    layout->vcpu_count = 0;
    layout->has_hugetlb = layout->is_vm = layout->is_pinned_for_device = false;
}

void mh_layout_free(struct mh_layout *layout)
{
    if (!layout)
        return;
    mh_layout_clear(layout);
    mh_layout_close_logs(layout);
    MH_CLEAR(layout->trace.touches.list);
    MH_CLEAR(layout->checked);
    MH_CLEAR(layout->fenced);
    mh_close_fd(&layout->pagemap_fd);
    free(layout);
}

int mh_layout_pagemap(const struct mh_meter *meter, struct mh_process *process)
{
    int *fd = &process->layout->pagemap_fd;
    if (*fd != -1)
        return *fd;
    *fd = mh_pagemap_open(meter->root, process->live_tid);
    /* Its pid may be another's by now. */
    int r = *fd < 0 ? *fd : mh_task_check(meter->root, process->pid, process->start_ticks);
    if (r < 0) {
        mh_close_fd(fd);
        *fd = mh_failure(r) ? r : -ESRCH;
    }
    return *fd;
}

void mh_layout_close_pagemaps(const struct mh_group *group)
{
    MH_EACH(process, group->processes)
        if ((*process)->layout)
            mh_close_fd(&(*process)->layout->pagemap_fd);
}

void mh_heat_mapped_bytes(const struct mh_group *group, const struct mh_topology *topology, uint64_t *bytes)
{
    MH_EACH(process, group->processes)
        for (int node = 0; (*process)->layout && node < topology->count; node++)
            bytes[node] += (*process)->layout->mapped_bytes[node];
}
