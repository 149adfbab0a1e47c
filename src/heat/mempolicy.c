#include "mempolicy.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/walk.h"

/* A large process stalls for the whole walk, so it is checked again only after so many times as long as that
 * took; sooner while unchecked memory cannot be placed. */
#define LARGE_FACTOR 1000
#define PRESSING_FACTOR 100
/* The same between the steps of a move, where no long walk is made. */
#define STEP_FACTOR 20
/* Each thread's numa_maps is a file to open, and a walk. Of more threads than the first, or where the walk is
 * long, the kernel is asked for all at once. If it cannot tell, only those that run are read, or so many. */
#define FEW_THREADS 64
#define MOST_SLOW_THREADS 2

static bool is_fresh(const struct mh_model *model, uint64_t at_usec)
{
    return mh_excess(model->now_usec, at_usec) < MH_FRESH_INTERVALS * model->settings.interval_usec;
}

bool mh_mempolicy_is_due(const struct mh_model *model, const struct mh_process *process)
{
    const struct mh_layout *layout = process->layout;
    if (!layout->checked_at_usec)
        return true;
    uint64_t age_usec = mh_excess(model->now_usec, layout->checked_at_usec);
    bool is_pressing = layout->is_provisional || layout->unchecked_bytes > layout->resident_bytes / 64;
    uint64_t factor = !layout->is_large ? MH_ROUTINE_FACTOR : is_pressing ? PRESSING_FACTOR : LARGE_FACTOR;
    return !is_fresh(model, layout->checked_at_usec) && age_usec >= factor * layout->check_cost_usec;
}

static int compare_mapping_to_checked(const void *key, const void *item)
{
    const struct mh_mapping *mapping = key;
    const struct mh_checked_mapping *checked = item;
    return mapping->end <= checked->start ? -1 : mapping->start >= checked->end;
}

int mh_mempolicy_has_come(const struct mh_meter *meter, struct mh_process *process)
{
    struct mh_layout *layout = process->layout;
    if (!layout->is_large || is_fresh(meter->model, MH_MAX(layout->checked_at_usec, layout->asked_at_usec)))
        return false;
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    MH_TRY(mh_maps_read_layout(meter->root, process->live_tid, &maps));
    MH_TRY(mh_maps_ask_policies(process->pid, process->live_tid, &maps));
    MH_EACH(mapping, maps.list) {
        const struct mh_checked_mapping *checked =
            MH_FIND(layout->checked, mapping, compare_mapping_to_checked);
        if (mapping->has_policy && checked && !checked->has_policy)
            return true;
    }
    layout->asked_at_usec = meter->model->now_usec;
    return false;
}

/* Which pages a thread's policy placed cannot be told, so it counts for all of them. Asking walks the first
 * mapping, which is usually the program, and can be a JVM's heap. */
static int add_thread_policies(struct mh_meter *meter, const struct mh_process *process, struct mh_maps *maps)
{
    bool is_slow = maps->list.count && mh_walk_of_bytes_is_slow(maps->list.items->resident_bytes);
    if (process->threads.count > (is_slow ? 1 : FEW_THREADS) &&
        MH_TRY(mh_maps_ask_policies(process->pid, process->live_tid, maps)))
        return 0;
    size_t asked_count = 0;
    bool has_policy = false;
    MH_EACH(thread, process->threads) {
        bool is_asked = is_slow ? thread->used_cpus >= 0.1 && asked_count < MOST_SLOW_THREADS
                                : process->threads.count <= FEW_THREADS || thread->used_cpus > 0;
        if (has_policy || thread->tid == process->live_tid || !is_asked)
            continue;
        asked_count++;
        has_policy = MH_TRY(mh_maps_thread_has_policy(meter->root, thread->tid));
        mh_pace(meter);
    }
    MH_EACH(mapping, maps->list)
        mapping->has_policy |= has_policy;
    return 0;
}

static int read_fences(struct mh_meter *meter, struct mh_process *process)
{
    struct mh_layout *layout = process->layout;
    uint64_t started_usec = mh_cpu_usec();
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    MH_TRY(mh_maps_read_layout(meter->root, process->live_tid, &maps));
    if (!MH_TRY(mh_maps_ask_policies(process->pid, process->live_tid, &maps)) && !layout->is_large) {
        mh_maps_clear(&maps);
        MH_TRY(mh_maps_read(meter->root, process->live_tid, &maps));
        MH_TRY(add_thread_policies(meter, process, &maps));
    }
    layout->fenced.count = 0;
    MH_EACH(mapping, maps.list)
        if (mapping->has_policy)
            MH_PUSH(layout->fenced, (struct mh_checked_mapping){ mapping->start, mapping->end, true });
    /* The first question also loads the kernel's programs. */
    uint64_t pause_usec = STEP_FACTOR * (mh_cpu_usec() - started_usec);
    layout->fences_due_usec = mh_now_usec() + MH_MIN(pause_usec, meter->model->settings.interval_usec);
    return 0;
}

int mh_mempolicy_forbids(struct mh_meter *meter, const struct mh_parcel *parcel)
{
    const struct mh_process *last = NULL;
    MH_EACH(item, parcel->items) {
        if (!item->process)
            continue;
        struct mh_layout *layout = item->process->layout;
        if (item->process != last && mh_now_usec() >= layout->fences_due_usec)
            MH_TRY(read_fences(meter, item->process));
        last = item->process;
        uint64_t page_bytes = meter->model->page_bytes;
        struct mh_mapping pages = { .start = item->page * page_bytes,
                                    .end = (item->page + item->pages) * page_bytes };
        if (MH_FIND(layout->fenced, &pages, compare_mapping_to_checked)) {
            layout->checked_at_usec = layout->fences_due_usec = 0;
            return true;
        }
    }
    return false;
}

int mh_mempolicy_read(struct mh_meter *meter, struct mh_process *process, bool may_walk, struct mh_maps *maps)
{
    struct mh_layout *layout = process->layout;
    uint64_t started_usec = mh_cpu_usec();
    int r = MH_TRY(mh_maps_read_policies(meter->root, process->pid, process->live_tid, may_walk, maps));
    meter->lacks_policies |= r == 0;
    if (may_walk)
        MH_TRY(add_thread_policies(meter, process, maps));
    layout->checked.count = 0;
    MH_EACH(mapping, maps->list)
        if (layout->is_large)
            MH_PUSH(layout->checked,
                    (struct mh_checked_mapping){ mapping->start, mapping->end, mapping->has_policy });
    MH_FIT(layout->checked);
    layout->checked_at_usec = meter->model->now_usec;
    layout->check_cost_usec = mh_cpu_usec() - started_usec;
    return MH_MIN(r, 0);
}

/* A policy on a part of one would have cut it up. */
bool mh_mempolicy_recall(const struct mh_layout *layout, struct mh_mapping *mapping)
{
    const struct mh_checked_mapping *checked = MH_FIND(layout->checked, mapping, compare_mapping_to_checked);
    mapping->has_policy = checked && checked->has_policy;
    return checked && checked->start == mapping->start && checked->end == mapping->end;
}
