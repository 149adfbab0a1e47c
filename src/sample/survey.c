#include "survey.h"
#include "guest.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/pagemap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A mapping larger than this that is less than a quarter resident is cut down to where its pages are. */
#define SPARSE_BYTES (16 * MH_MIB)
/* A process spends at most this share of its time being surveyed. */
#define COST_FACTOR 20
/* Of more threads than this, only those that run are asked for a memory policy. */
#define FEW_THREADS 64
#define STARTING_INTERVALS 16

bool mh_survey_is_due(const struct mh_model *model, const struct mh_process *process, uint64_t max_age_usec)
{
    const struct mh_survey *survey = process->survey;
    if (!survey)
        return process->resident_bytes && process->age_usec >= model->settings.interval_usec / 2;

    uint64_t age_usec = mh_excess(model->now_usec, survey->taken_at_usec);
    uint64_t change_bytes = MH_MAX(process->resident_bytes, survey->resident_bytes) -
                            MH_MIN(process->resident_bytes, survey->resident_bytes);
    /* Memory that has left needs no survey to be noticed, so shrinking counts for less. */
    uint64_t threshold_bytes =
        survey->resident_bytes / (process->resident_bytes > survey->resident_bytes ? 16 : 2);
    if (survey->is_doubted || change_bytes > MH_MAX(threshold_bytes, MH_MIB) ||
        (survey->is_provisional && age_usec >= 3 * model->settings.interval_usec / 2))
        return age_usec >= COST_FACTOR * survey->cost_usec;
    return age_usec >= max_age_usec && age_usec >= 10 * (COST_FACTOR * survey->cost_usec);
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

struct mh_area mh_area_of(const struct mh_process *process, const struct mh_mapping *mapping,
                          uint64_t page_bytes)
{
    struct mh_area area = {
        .first.page = mapping->start / page_bytes,
        .resident_pages = mapping->resident_bytes / page_bytes,
        .is_anonymous = !mapping->is_shared && (!mapping->inode || mapping->anon_bytes),
        .has_policy = mapping->has_policy,
    };
    if (area.is_anonymous) {
        area.first.object = mh_hash(process->start_ticks << 32 ^ (uint64_t)process->pid) | UINT64_C(1) << 63;
    } else {
        /* A System V segment shows its id as the inode, on the device that memfds are on. */
        uint64_t space = mapping->device * 2 + starts_with(mapping->name, "/SYSV");
        area.first.object = mh_hash(mh_hash(space) ^ mapping->inode) >> 1;
        area.shift = area.first.page - mapping->offset_bytes / page_bytes;
        area.first.page -= area.shift;
        area.is_shared_data = mapping->is_shared && !mapping->is_executable;
    }
    area.end_page = area.first.page + (mapping->end - mapping->start) / page_bytes;
    return area;
}

static void add_areas(struct mh_sampler *sampler, struct mh_process *process,
                      const struct mh_mapping *mapping)
{
    struct mh_survey *survey = process->survey;
    struct mh_area whole = mh_area_of(process, mapping, sampler->model.page_bytes);
    uint64_t size_bytes = mapping->end - mapping->start;
    struct mh_extents extents = { 0 };
    struct mh_extent range = { whole.first.page + whole.shift, whole.end_page + whole.shift };
    if (size_bytes <= SPARSE_BYTES || mapping->resident_bytes >= size_bytes / 4)
        MH_PUSH(extents.list, range);
    else
        mh_pagemap_find_extents(mh_survey_pagemap(sampler, process), range, whole.resident_pages, &extents);

    uint64_t extent_pages = 0;
    MH_EACH(extent, extents.list)
        extent_pages += extent->end_page - extent->first_page;
    MH_EACH(extent, extents.list) {
        struct mh_area area = whole;
        area.first.page = extent->first_page - whole.shift;
        area.end_page = extent->end_page - whole.shift;
        area.resident_pages =
            mh_scale(whole.resident_pages, mh_share(extent->end_page - extent->first_page, extent_pages));
        MH_PUSH(survey->areas, area);
    }
    MH_CLEAR(extents.list);
}

static void count_mapping(const struct mh_topology *topology, const struct mh_mapping *mapping,
                          struct mh_survey *survey)
{
    if (mapping->has_policy)
        survey->policy_bytes += mapping->resident_bytes;
    MH_EACH(share, mapping->nodes) {
        int node = mh_topology_index(topology, share->node_id);
        if (node < 0)
            continue;
        survey->mapped_bytes[node] += share->bytes;
        if (mapping->is_hugetlb)
            survey->hugetlb_bytes[node] += share->bytes;
        if (mapping->is_hugetlb || mapping->has_policy || survey->is_pinned_for_device)
            survey->anchored_bytes[node] += share->bytes;
    }
}

/* Which pages a thread's policy placed cannot be told, so it counts for all of them. */
static bool has_thread_policy(const struct mh_sampler *sampler, const struct mh_process *process)
{
    MH_EACH(thread, process->threads)
        if (thread->tid != process->live_tid &&
            (process->threads.count <= FEW_THREADS || thread->used_cpus > 0) &&
            mh_maps_thread_has_policy(sampler->root, thread->tid))
            return true;
    return false;
}

static void clear_findings(struct mh_survey *survey)
{
    MH_CLEAR(survey->areas);
    MH_CLEAR(survey->guest_nodes);
    mh_freep(&survey->mapped_bytes);
    mh_freep(&survey->hugetlb_bytes);
    mh_freep(&survey->anchored_bytes);
    survey->policy_bytes = survey->hugetlb_object = 0;
    survey->vcpu_count = 0;
    survey->is_doubted = survey->is_vm = survey->is_pinned_for_device = false;
}

int mh_survey_take(struct mh_sampler *sampler, struct mh_process *process)
{
    const struct mh_topology *topology = &sampler->model.topology;
    if (!process->survey) {
        process->survey = MH_NEW(struct mh_survey, 1);
        process->survey->pagemap_fd = -1;
    }
    struct mh_survey *survey = process->survey;
    clear_findings(survey);
    survey->mapped_bytes = MH_NEW(uint64_t, (size_t)topology->count);
    survey->hugetlb_bytes = MH_NEW(uint64_t, (size_t)topology->count);
    survey->anchored_bytes = MH_NEW(uint64_t, (size_t)topology->count);
    if (mh_task_read_mems(sampler->root, process->live_tid, &survey->memory_node_ids) < 0)
        mh_idset_fill(&survey->memory_node_ids);

    uint64_t started_usec = mh_cpu_usec();
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    int r = mh_maps_read(sampler->root, process->live_tid, &maps);
    bool has_policy = has_thread_policy(sampler, process);
    MH_EACH(mapping, maps.list) {
        mapping->has_policy |= has_policy;
        survey->is_vm |= starts_with(mapping->name, "anon_inode:kvm-vcpu");
        /* A device that is passed through pins all of a guest's memory. */
        survey->is_pinned_for_device |= starts_with(mapping->name, "anon_inode:[vfio-device]") ||
                                        starts_with(mapping->name, "/dev/vfio/");
    }
    MH_EACH(mapping, maps.list) {
        count_mapping(topology, mapping, survey);
        if (mapping->is_hugetlb && mapping->is_shared)
            survey->hugetlb_object = mh_area_of(process, mapping, sampler->model.page_bytes).first.object;
        else if (!mapping->is_hugetlb && mapping->resident_bytes)
            add_areas(sampler, process, mapping);
    }
    mh_guest_survey(sampler, process, &maps);

    survey->cost_usec = mh_cpu_usec() - started_usec;
    survey->taken_at_usec = sampler->model.now_usec;
    /* A program may hold a memory policy only while it fills its memory. */
    bool has_grown = process->resident_bytes > survey->resident_bytes + survey->resident_bytes / 64;
    survey->is_provisional =
        survey->policy_bytes &&
        (has_grown || process->age_usec < STARTING_INTERVALS * sampler->model.settings.interval_usec);
    survey->resident_bytes = process->resident_bytes;
    sampler->lacks_numa_maps |= r == -EOPNOTSUPP;
    return r;
}

void mh_survey_close_logs(struct mh_survey *survey)
{
    MH_EACH(entry, survey->logs)
        mh_fault_log_free(entry->log);
    MH_CLEAR(survey->logs);
}

void mh_survey_free(struct mh_survey *survey)
{
    if (!survey)
        return;
    clear_findings(survey);
    mh_survey_close_logs(survey);
    mh_close_fd(&survey->pagemap_fd);
    free(survey);
}

int mh_survey_pagemap(const struct mh_sampler *sampler, struct mh_process *process)
{
    if (process->survey->pagemap_fd < 0)
        process->survey->pagemap_fd = mh_pagemap_open(sampler->root, process->live_tid);
    return process->survey->pagemap_fd;
}

void mh_survey_close_pagemaps(const struct mh_group *group)
{
    MH_EACH(process, group->processes)
        if ((*process)->survey)
            mh_close_fd(&(*process)->survey->pagemap_fd);
}

void mh_sample_mapped_bytes(const struct mh_group *group, const struct mh_topology *topology, uint64_t *bytes)
{
    MH_EACH(process, group->processes)
        for (int node = 0; (*process)->survey && node < topology->count; node++)
            bytes[node] += (*process)->survey->mapped_bytes[node];
}
