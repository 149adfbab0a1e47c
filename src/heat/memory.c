/* The steps of a group's turn that are about its memory. */
#include "cadence.h"
#include "flush.h"
#include "holes.h"
#include "mappings.h"
#include "mempolicy.h"
#include "misplaced.h"
#include "sets.h"
#include "source.h"
#include "totals.h"
#include "trace.h"

#include <errno.h>

/* All groups share one pool, which bounds the memory and the time that samples take on any host. */
#define POOL_SAMPLES 131072
/* So many give a share to MH_NOISE_SHARE. */
#define MOST_SAMPLES 2048
/* What samples may take of memherd's own memory: a part of this pool, and one for so much of the group's. */
#define FREE_SAMPLES 16384
#define BYTES_A_SAMPLE MH_MIB

static size_t choose_sample_count(const struct mh_meter *meter, const struct mh_group *group)
{
    const struct mh_model *model = meter->model;
    const struct mh_source_ops *source = group->tracker->source;
    uint64_t share =
        (source->pool_samples ? source->pool_samples(meter) : POOL_SAMPLES) / model->groups.count;
    uint64_t bytes = 0;
    MH_EACH(process, group->processes)
        bytes += (*process)->resident_bytes;
    bytes = group->has_counters ? MH_MIN(bytes, group->counters.charged_bytes) : bytes;
    share = MH_MIN(share, FREE_SAMPLES / model->groups.count + bytes / BYTES_A_SAMPLE);
    share = MH_MIN(share, (uint64_t)MOST_SAMPLES << group->tracker->is_relied_on);

    /* The pool is no larger than one interval's budget can read. */
    double budget_usec = model->settings.cpu_budget_pct / 100 * (double)model->settings.interval_usec;
    if (budget_usec > 0 && meter->sample_cost_usec > 0)
        share = MH_MIN(share, MH_MAX(mh_scale(1, budget_usec / meter->sample_cost_usec) / model->groups.count,
                                     MH_FAIR_SAMPLES));
    return MH_MAX(share, MH_FEWEST_SAMPLES);
}

static void rebuild(const struct mh_meter *meter, struct mh_group *group)
{
    struct mh_tracker *tracker = group->tracker;
    if (!tracker->regions_are_stale)
        return;
    tracker->is_relied_on = mh_is_relied_on(meter, group);
    mh_tracker_rebuild(meter->model, group, choose_sample_count(meter, group));
    /* A smaller change waits for the next reading of all samples. */
    if (tracker->unread_count > mh_scale(tracker->samples.count, MH_NOISE_SHARE) ||
        tracker->unread_bytes > mh_scale(group->total.resident_bytes, MH_NOISE_SHARE))
        tracker->changed_at_usec = group->shifted_at_usec = meter->model->now_usec;
}

static bool needs_samples(const struct mh_group *group)
{
    return group->source.is_per_page || mh_group_moves_pages(group) || !group->has_counters;
}

void mh_heat_begin_cycle(struct mh_group *group)
{
    group->tracker->failure = 0;
    group->heat.uses = group->cache.heat.uses = (struct mh_uses){ 0 };
    group->cache.strayed_bytes = 0;
    MH_EACH(set, group->sets) {
        set->has_touches = false;
        MH_CLEAR(set->touches.list);
    }
}

void mh_heat_forget_ages(struct mh_group *group)
{
    group->heat = group->cache.heat = (struct mh_heat){ 0 };
}

void mh_heat_doubt_layouts(const struct mh_group *group)
{
    MH_EACH(process, group->processes)
        if ((*process)->layout)
            (*process)->layout->is_doubted = true;
}

void mh_heat_forget_process(struct mh_group *group, struct mh_process *process)
{
    group->tracker->regions_are_stale |= process->layout != NULL;
    mh_layout_free(MH_TAKE(process->layout));
}

static int read_layout(struct mh_meter *meter, struct mh_group *group, struct mh_process *process,
                       bool checks_policies)
{
    const struct mh_layout *before = process->layout;
    if (mh_mappings_have_changed(process))
        group->tracker->unread_bytes += before && !before->is_doubted
                                            ? mh_distance(process->resident_bytes, before->resident_bytes)
                                            : process->resident_bytes;
    int failure = mh_mappings_read(meter, process, checks_policies);
    group->tracker->regions_are_stale = true;
    mh_pace(meter);
    return failure;
}

int mh_heat_read_process(struct mh_meter *meter, struct mh_group *group, struct mh_process *process)
{
    bool may_split = mh_has_notable_holes(group) || (group->counters.huge_bytes >= MH_NOTABLE_BYTES &&
                                                     group->settings.reclaim == MH_RECLAIM_ON);
    bool is_advised = (group->source.is_blind || may_split) && group->settings.reclaim != MH_RECLAIM_OFF;
    if ((!needs_samples(group) && !is_advised) || !mh_mappings_are_due(meter->model, process))
        return false;
    /* A policy that keeps a set from being placed is looked for again, as no action would have that done. */
    bool checks_policies = mh_group_moves_pages(group) && process->layout && process->layout->policy_bytes &&
                           mh_mempolicy_is_due(meter->model, process);
    MH_TRY(read_layout(meter, group, process, checks_policies));
    return true;
}

static int refresh_policies(struct mh_meter *meter, struct mh_group *group, struct mh_process *process)
{
    bool is_due = mh_mempolicy_is_due(meter->model, process) || MH_TRY(mh_mempolicy_has_come(meter, process));
    return is_due ? read_layout(meter, group, process, true) : 0;
}

bool mh_heat_check_policies(struct mh_meter *meter, struct mh_group *group, const struct mh_set *set)
{
    uint64_t policy_bytes = 0;
    int failure = 0;
    MH_EACH(process, set->processes) {
        failure = failure ? failure : refresh_policies(meter, group, *process);
        policy_bytes += (*process)->layout->policy_bytes;
    }
    rebuild(meter, group);
    mh_layout_close_pagemaps(group);
    return !failure && policy_bytes <= set->policy_bytes + mh_scale(set->resident_bytes, MH_NOISE_SHARE);
}

static int observe(struct mh_meter *meter, struct mh_group *group)
{
    if (group->tracker->source->observe)
        MH_TRY(group->tracker->source->observe(meter, group));
    MH_TRY(mh_hidden_read(meter, group));
    MH_TRY(mh_cache_read(meter, group, false));
    group->watch_due_usec = 0;
    return needs_samples(group) ? mh_cadence_read(meter, group) : 0;
}

int mh_heat_read(struct mh_meter *meter, struct mh_group *group, bool reads_pages)
{
    rebuild(meter, group);
    int failure = reads_pages ? observe(meter, group) : 0;
    mh_layout_close_pagemaps(group);
    return failure;
}

int mh_heat_sum_up(struct mh_model *model, struct mh_group *group)
{
    mh_window_forget_chunks(model, group);
    mh_sets_rebuild(model, group);
    mh_totals_add_up(model, group);
    mh_cache_sum_up(model, group);
    mh_cache_add_spots(model, group);
    MH_EACH(set, group->sets)
        mh_trace_collect(model, set);
    return group->tracker->failure;
}

int mh_select(struct mh_meter *meter, struct mh_request *request, struct mh_parcel *parcel)
{
    const struct mh_group *group = request->action->group;
    uint64_t mark_count = group->tracker->chunk_mark_count;
    int failure;
    switch (request->action->kind) {
    case MH_ACTION_MOVE:
        failure = mh_misplaced_select(meter, request, parcel);
        break;
    case MH_ACTION_DEMOTE:
        failure = mh_unused_select(meter, request, parcel);
        break;
    case MH_ACTION_SPLIT:
        failure = mh_holes_select(meter, request, parcel);
        break;
    case MH_ACTION_DROP:
        failure = mh_cache_select(meter, request, parcel);
        break;
    default:
        failure = group->tracker->source->select(meter, request, parcel);
    }
    int r = !failure && mh_action_moves(request->action) ? mh_mempolicy_forbids(meter, parcel) : 0;
    failure = failure ? failure : r > 0 ? -EPERM : r;
    if (group->tracker->chunk_mark_count != mark_count)
        mh_flush_note(meter, group);
    mh_layout_close_pagemaps(group);
    return failure;
}

void mh_heat_note_eviction(const struct mh_model *model, struct mh_group *group)
{
    group->tracker->changed_at_usec = model->now_usec;
}
