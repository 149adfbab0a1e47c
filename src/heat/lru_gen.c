/* The lru_gen source: has the kernel age each group's pages, and reads its generations. */
#include "memherd/kernel/lru_gen.h"
#include "flush.h"
#include "generations.h"
#include "memherd/kernel/memcg.h"
#include "source.h"

#include <errno.h>
#include <string.h>

/* Walks that confirm the same working set come half as often, up to this many times: their cost is negligible
 * by then. */
#define LONGEST_STRETCH_BITS 3
/* Protection cannot wait for half of a long cold age, so walks come early until this part of that is watched.
 */
#define EARLY_PARTS 16
/* After each group's first walks, all of them together take no more of cpu_budget than this. */
#define BUDGET_SHARE 0.8
/* A cgroup moves up in the table when others are removed, or have fewer generations. */
#define SLACK_BYTES (8 * MH_KIB)

/* How a group's working set has gone from walk to walk. */
struct trend {
    unsigned steady_walks; /* the last ones, which each found the same working set */
    uint64_t steady_bytes;
    uint64_t lukewarm_bytes; /* used between the last walk but two and the last but one, and not since */
    uint64_t span_usec;      /* between the last two walks */
    uint64_t oldest_usec; /* that and the span before it, for which the oldest generation has gone unused */
    uint64_t cost_usec;   /* of the last walk */
    uint64_t least_span_usec; /* that the budget allows */
};

static struct trend *trend_of(const struct mh_group *group)
{
    if (!group->tracker->source_state)
        group->tracker->source_state = MH_NEW(struct trend, 1);
    return group->tracker->source_state;
}

/* Whether the table lists so many cgroups that a reading is paid off before the next. */
static bool *is_dear(const struct mh_meter *meter)
{
    return meter->source_states[MH_SOURCE_LRU_GEN];
}

struct reader {
    struct mh_model *model;
    MH_ARRAY(struct mh_cgroup *) by_path;
    struct mh_lru_gen_cursor cursor;
    size_t found_count; /* of those with the id that they had, so that no namesake can follow */
};

static int compare_path_to_cgroup(const void *key, const void *item)
{
    return strcmp(key, (*(struct mh_cgroup *const *)item)->path);
}

static int compare_paths(const void *a, const void *b)
{
    return compare_path_to_cgroup((*(struct mh_cgroup *const *)a)->path, b);
}

static unsigned memcg_id_of(const struct mh_model *model, const struct mh_cgroup *cgroup)
{
    for (int node = 0; cgroup->generations && node < model->topology.count; node++)
        if (cgroup->generations[node].memcg_id)
            return cgroup->generations[node].memcg_id;
    return 0;
}

static void keep(const char *path, const struct mh_generations *generations, void *context)
{
    struct reader *reader = context;
    struct mh_cgroup **slot = MH_FIND(reader->by_path, path, compare_path_to_cgroup);
    int node = mh_topology_index(&reader->model->topology, generations->node_id);
    if (!slot || node < 0)
        return;
    struct mh_cgroup *cgroup = *slot;
    if (!cgroup->generations)
        cgroup->generations = MH_NEW(struct mh_generations, (size_t)reader->model->topology.count);
    bool is_first_node = generations->memcg_id != memcg_id_of(reader->model, cgroup);
    if (is_first_node)
        memset(cgroup->generations, 0, (size_t)reader->model->topology.count * sizeof(*generations));
    cgroup->generations[node] = *generations;
    cgroup->reading.table_offset = reader->cursor.offset;
    reader->found_count += is_first_node && generations->memcg_id == cgroup->reading.memcg_id;
    reader->cursor.is_done = reader->found_count == reader->by_path.count;
}

static int read_from(struct mh_meter *meter, struct reader *reader, uint64_t offset)
{
    reader->cursor = (struct mh_lru_gen_cursor){ .offset = offset };
    reader->found_count = 0;
    MH_EACH(cgroup, reader->by_path)
        mh_freep(&(*cgroup)->generations);
    return mh_failure(mh_lru_gen_read(meter->root, &reader->cursor, keep, reader));
}

static bool uses_generations(const struct mh_group *group)
{
    return group && !group->is_stale && !group->tracker->failure &&
           group->tracker->source == &mh_lru_gen_source && group->has_counters;
}

static int read_all(struct mh_meter *meter)
{
    struct reader reader = { .model = meter->model };
    MH_EACH(cgroup, meter->model->cgroups) {
        mh_freep(&cgroup->generations);
        if (uses_generations(cgroup->group) && cgroup->has_memory)
            MH_PUSH(reader.by_path, cgroup);
    }
    MH_SORT(reader.by_path, compare_paths);

    uint64_t began_usec = mh_cpu_usec();
    uint64_t offset = UINT64_MAX;
    MH_EACH(cgroup, reader.by_path)
        offset = MH_MIN(offset, mh_excess((*cgroup)->reading.table_offset, SLACK_BYTES));
    int failure = reader.by_path.count ? read_from(meter, &reader, offset) : 0;
    if (!failure && reader.by_path.count && offset && !reader.cursor.is_done)
        failure = read_from(meter, &reader, 0);
    MH_EACH(cgroup, reader.by_path)
        (*cgroup)->reading.memcg_id = failure ? 0 : memcg_id_of(meter->model, *cgroup);
    double own_share = mh_share(reader.by_path.count, meter->model->cgroups.count);
    *is_dear(meter) |= mh_meter_borrow(meter, mh_scale(mh_cpu_usec() - began_usec, 1 - own_share));
    MH_CLEAR(reader.by_path);
    return failure;
}

static uint64_t bytes_from(const struct mh_generations *generations, int first_index)
{
    uint64_t bytes = 0;
    for (int index = first_index; index < MH_GENERATIONS; index++)
        bytes += mh_generation_bytes(&generations->by_age[index]);
    return bytes;
}

/* One doubling still tells hot from cold. More would take all that is used now and then for hot. */
static unsigned stretch_bits(const struct mh_group *group)
{
    const struct mh_tracker *tracker = group->tracker;
    bool is_clear_cut = trend_of(group)->lukewarm_bytes <= mh_scale(tracker->counted_bytes, MH_SHIFT_SHARE);
    return group->reclaim.wants_generations ? 0
                                            : MH_MIN(trend_of(group)->steady_walks / MH_CONFIRMING_READINGS,
                                                     is_clear_cut ? LONGEST_STRETCH_BITS : 1);
}

static uint64_t next_walk_usec(const struct mh_model *model, const struct mh_group *group)
{
    uint64_t period_usec = mh_scale(mh_group_horizon_usec(group), 0.475);
    uint64_t early_usec =
        MH_MAX(MH_STEADY_INTERVALS * model->settings.interval_usec, 4 * group->watched_usec);
    if (group->settings.protect != MH_PROTECT_OFF && group->watched_usec < period_usec / EARLY_PARTS)
        return group->aged_at_usec + MH_MIN(early_usec, period_usec);
    /* Each walk that merges two generations reverses the older one, so a part of the oldest is its youngest
     * part. While the budget buys only a part, the walks therefore hurry to the age at which all of it can
     * go. */
    uint64_t oldest_usec = trend_of(group)->oldest_usec;
    uint64_t needed_usec = group->reclaim.needed_age_usec;
    bool is_too_young =
        needed_usec > group->settings.cold_after_usec && !mh_walks_span(oldest_usec, needed_usec);
    period_usec = MH_MAX(period_usec << stretch_bits(group), trend_of(group)->least_span_usec);
    return group->aged_at_usec + MH_MAX(period_usec, is_too_young ? oldest_usec : 0);
}

static bool is_due(const struct mh_model *model, const struct mh_group *group)
{
    uint64_t delay_usec = MH_MAX(mh_group_horizon_usec(group), trend_of(group)->least_span_usec);
    uint64_t due_usec =
        group->reclaim.delays_aging ? group->aged_at_usec + delay_usec : next_walk_usec(model, group);
    return !group->walk_count || model->now_usec >= MH_MAX(due_usec, mh_cache_round_deadline_usec(group));
}

/* It is then counted again before its next walk. */
static bool has_changed(const struct mh_group *group)
{
    uint64_t then_bytes = group->tracker->counted_bytes;
    uint64_t now_bytes = group->counters.anon_bytes + group->counters.file_bytes;
    return mh_distance(then_bytes, now_bytes) > mh_scale(then_bytes, MH_NOISE_SHARE);
}

/* Files that the walks miss leave the old generations when reclaim finds them in use, which they may have
 * been all along. That says nothing of how soon unused memory is wanted again. */
static uint64_t watched_bytes(const struct mh_model *model, const struct mh_generation *generation)
{
    return model->misses_old_files ? generation->anon_bytes : mh_generation_bytes(generation);
}

/* Books the two oldest generations as used. What the walk leaves of them is taken off afterwards. */
static void age(struct mh_meter *meter, struct mh_group *group)
{
    MH_AUTO(mh_array_freep) struct mh_lineages lineages = mh_lineages_find(meter->model, group);
    struct mh_uses *uses = &group->heat.uses;
    mh_keep_failure(&group->tracker->failure, mh_cache_read(meter, group, true));
    bool has_new_lead = mh_generations_choose_lead(meter->model, group);
    /* Those that the walks are to show go first. */
    size_t seen_count = 0;
    MH_EACH(each, lineages.list) {
        const struct mh_generations *generations = *each;
        if (mh_generations_are_seen(meter->model, group, generations)) {
            *each = lineages.list.items[seen_count];
            lineages.list.items[seen_count++] = generations;
        }
    }
    bool is_aged = lineages.list.count > 0;
    uint64_t began_usec = mh_cpu_usec();
    MH_EACH(each, lineages.list) {
        /* Each node takes a walk of its own over all the page tables. */
        if (bytes_from(*each, 0) < MH_LEAST_BYTES)
            continue;
        is_aged &= mh_lru_gen_age(meter->root, *each) == 0;
        mh_pace(meter);
        bool shows_uses = group->walk_count > 1 && !has_new_lead && each < lineages.list.items + seen_count;
        for (int index = MH_OLDEST - 1; shows_uses && index <= MH_OLDEST; index++)
            uses->used_bytes[mh_generations_step(group, *each, index)] +=
                (float)watched_bytes(meter->model, &(*each)->by_age[index]);
    }

    trend_of(group)->cost_usec = mh_cpu_usec() - began_usec;
    mh_flush_note(meter, group);
    uses->span_usec = group->walk_count ? meter->model->now_usec - group->aged_at_usec : 0;
    group->aged_at_usec = meter->model->now_usec;
    trend_of(group)->oldest_usec = trend_of(group)->span_usec + uses->span_usec;
    trend_of(group)->span_usec = uses->span_usec;
    uint64_t *moved_bytes = group->tracker->moved_at_walk_bytes;
    memmove(moved_bytes + 1, moved_bytes, (MH_OLDEST - 1) * sizeof(*moved_bytes));
    moved_bytes[0] = group->moved_bytes;
    group->walk_count = is_aged ? group->walk_count + 1 : 1;
    group->watched_usec = group->walk_count > 1 ? group->watched_usec + uses->span_usec : 0;
}

/* The two oldest generations merge at a walk, less the pages that it finds in use. Which of them had those
 * does not show. */
static void count_uses(const struct mh_model *model, struct mh_group *group)
{
    MH_AUTO(mh_array_freep) struct mh_lineages lineages = mh_lineages_find(model, group);
    struct mh_uses *uses = &group->heat.uses;
    double before_bytes = 0;
    for (int step = 0; step < MH_STEPS; step++)
        before_bytes += uses->used_bytes[step];
    double used_bytes = before_bytes;
    MH_EACH(each, lineages.list)
        if (bytes_from(*each, 0) >= MH_LEAST_BYTES && mh_generations_are_seen(model, group, *each))
            used_bytes -= (double)watched_bytes(model, &(*each)->by_age[MH_OLDEST]);
    for (int step = 0; step < MH_STEPS; step++) {
        uses->watched[step] = uses->used_bytes[step] * (float)mh_share(uses->span_usec, MH_SEC);
        uses->used_bytes[step] *= (float)(MH_MAX(used_bytes, 0) / MH_MAX(before_bytes, 1));
    }
}

static void follow_steadiness(const struct mh_model *model, struct mh_group *group)
{
    struct mh_tracker *tracker = group->tracker;
    MH_AUTO(mh_array_freep) struct mh_lineages lineages = mh_lineages_find(model, group);
    trend_of(group)->lukewarm_bytes = 0;
    MH_EACH(each, lineages.list)
        trend_of(group)->lukewarm_bytes += mh_generation_bytes(&(*each)->by_age[MH_OLDEST - 1]);
    if (mh_distance(group->working_bytes, trend_of(group)->steady_bytes) <=
        mh_scale(tracker->counted_bytes, MH_SHIFT_SHARE)) {
        trend_of(group)->steady_walks += group->walk_count > MH_OLDEST && model->settings.interval_usec;
        return;
    }
    trend_of(group)->steady_walks = 0;
    trend_of(group)->steady_bytes = group->working_bytes;
    group->shifted_at_usec = model->now_usec;
}

static int compare_aging_times(const void *a, const void *b)
{
    return MH_ORDER((*(struct mh_group *const *)a)->aged_at_usec,
                    (*(struct mh_group *const *)b)->aged_at_usec);
}

/* Returns how many were aged. After a failure the figures stay as they were. */
static size_t age_and_count(struct mh_meter *meter, struct mh_group **due, size_t count,
                            uint64_t cpu_deadline_usec)
{
    struct mh_model *model = meter->model;
    int failure = read_all(meter);
    size_t aged_count = 0;
    while (aged_count < count && !failure && (!aged_count || mh_cpu_usec() < cpu_deadline_usec))
        age(meter, due[aged_count++]);
    if (aged_count)
        failure = read_all(meter);
    if (failure) {
        MH_EACH_GROUP(group, model)
            if (uses_generations(group)) {
                group->tracker->failure = failure;
                group->heat.uses = (struct mh_uses){ 0 };
            }
        return count;
    }

    MH_EACH_GROUP(group, model)
        if (uses_generations(group))
            mh_generations_count(model, group);
    for (size_t i = 0; i < aged_count; i++) {
        count_uses(model, due[i]);
        follow_steadiness(model, due[i]);
    }
    return aged_count;
}

/* How long it takes the budget to pay for a walk of every group. */
static uint64_t round_usec(const struct mh_meter *meter)
{
    double share = BUDGET_SHARE * meter->model->settings.cpu_budget_pct / 100;
    uint64_t cost_usec = 0;
    MH_EACH_GROUP(group, meter->model)
        cost_usec += group->tracker->source == &mh_lru_gen_source ? trend_of(group)->cost_usec : 0;
    return meter->pace && share > 0 ? mh_scale(cost_usec, 1 / share) : 0;
}

static bool observe_all(struct mh_meter *meter, uint64_t cpu_deadline_usec)
{
    struct mh_model *model = meter->model;
    MH_AUTO(mh_array_freep) MH_ARRAY(struct mh_group *) due = { 0 };
    bool is_wanted = false;
    uint64_t least_span_usec = round_usec(meter);
    MH_EACH_GROUP(group, model) {
        if (!uses_generations(group))
            continue;
        trend_of(group)->least_span_usec = group->walk_count > MH_OLDEST ? least_span_usec : 0;
        if (has_changed(group) || group->new_refault_bytes > group->working_bytes / 1000)
            trend_of(group)->steady_walks = 0;
        if (is_due(model, group))
            MH_PUSH(due, group);
        is_wanted |= group->reclaim.wants_generations || has_changed(group);
    }
    MH_SORT(due, compare_aging_times);
    bool is_whole = !due.count && !is_wanted;
    *is_dear(meter) &= mh_meter_is_repaying(meter);
    if (!is_whole && !*is_dear(meter))
        is_whole = age_and_count(meter, due.items, due.count, cpu_deadline_usec) == due.count;

    MH_EACH_GROUP(group, model) {
        uint64_t *due_usec = &group->watch_due_usec;
        if (uses_generations(group))
            *due_usec =
                *due_usec ? MH_MIN(*due_usec, next_walk_usec(model, group)) : next_walk_usec(model, group);
    }
    return is_whole;
}

static void open_state(struct mh_meter *meter)
{
    meter->source_states[MH_SOURCE_LRU_GEN] = MH_NEW(bool, 1);
}

static int check(const struct mh_meter *meter)
{
    int r = mh_lru_gen_check(meter->root);
    return r == 0 && !(meter->fs && meter->fs->is_whole) ? -EXDEV : r;
}

static const char *explain(int error)
{
    switch (error) {
    case -ENOENT:
        return "this kernel has no MGLRU for lru_gen: use one with CONFIG_LRU_GEN";
    case -ENODEV:
        return "lru_gen needs MGLRU, which is off: echo y > /sys/kernel/mm/lru_gen/enabled";
    case -EOPNOTSUPP:
        return "lru_gen needs MGLRU to walk page tables, which is off, or which this CPU does not allow";
    case -ENOMEDIUM:
        return "lru_gen needs debugfs: mount -t debugfs debugfs /sys/kernel/debug";
    case -EXDEV:
        return "lru_gen measures only whole cgroups, from the host's own cgroup namespace";
    case -EPERM:
        return "kernel lockdown forbids lru_gen: turn Secure Boot off";
    default:
        return "lru_gen cannot be opened: run as root, with debugfs writable";
    }
}

/* The walk has asked KVM since Linux 6.12. Nothing shows that, so this goes by a feature of 6.11. */
static const char *refuse(const struct mh_meter *meter, const struct mh_group *group)
{
    return group->counters.guest_table_bytes && mh_memcg_check_aim(meter->fs->fd) == -EOPNOTSUPP
               ? "before Linux 6.12 lru_gen does not see what a KVM guest uses"
               : NULL;
}

const struct mh_source_ops mh_lru_gen_source = {
    .traits = { .eviction = MH_EVICT_BY_GENERATION, .is_coarse = true, .is_resumable = true },
    .open = open_state,
    .check = check,
    .explain = explain,
    .refuse = refuse,
    .observe_all = observe_all,
};
