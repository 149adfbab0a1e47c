#include "sifting.h"
#include "flush.h"
#include "memherd/base/clock.h"
#include "uses.h"

#include <errno.h>

/* A pass over so many takes a few milliseconds, as starting one does. */
#define BLOCK_FRAMES 8192
/* Neighbouring pages mostly have neighbouring frames, and so many flags cost little more to read than one. */
#define BATCH_FRAMES 16

struct batch {
    uint64_t first_frame; /* 0 before the first */
    uint64_t flags[BATCH_FRAMES];
};

static bool is_sifted(const struct mh_model *model, const struct mh_action *action,
                      const struct mh_folio *folio)
{
    return !folio->is_file && (action->kind == MH_ACTION_DEMOTE ? folio->node == action->node
                                                                : model->topology.nodes[folio->node].is_slow);
}

bool mh_sifting_is_needed(const struct mh_model *model, const struct mh_action *action,
                          const struct mh_window *window)
{
    const struct mh_tracker *tracker = action->group->tracker;
    /* A lone hot page would stay on a slow node for good, as no sample shows it. */
    bool is_needed = action->kind == MH_ACTION_DEMOTE && !action->since_usec &&
                     model->topology.nodes[mh_idset_next(action->targets, 0)].is_slow;
    /* Where pages are used only now and then, a short watch says less of one than its neighbours' ages do. */
    is_needed |= tracker->is_mingled && !tracker->rhythm.is_fitful;
    /* Once the samples are all up, the edges of their stretches may be what sifting has just sent down. */
    bool checks_edges = action->kind == MH_ACTION_MOVE && !action->expected_bytes && !action->since_usec &&
                        !tracker->rhythm.is_fitful;
    /* MGLRU changes no flag of a locked page. */
    if (tracker->missed_marks >= MH_CONFIRMING_READINGS || (model->has_mglru && window->region->is_locked))
        return false;
    for (const struct mh_folio *folio = window->folios; folio < window->folios + window->folio_count; folio++)
        if (is_sifted(model, action, folio) &&
            (is_needed || (checks_edges && mh_stretches_hold(&tracker->stretches, folio->at, folio->pages))))
            return true;
    return false;
}

static int compare_blocks(const void *a, const void *b)
{
    const struct mh_block *left = a;
    const struct mh_block *right = b;
    return left->index != right->index ? MH_ORDER(left->index, right->index)
                                       : MH_ORDER(left->cgroup_id, right->cgroup_id);
}

/* Of those that are the group's. */
static const char *path_of(const struct mh_model *model, const struct mh_group *group, uint64_t cgroup_id)
{
    for (int index = group->cgroup, end = mh_model_subtree_end(model, group); index < end; index++)
        if (model->cgroups.items[index].id == cgroup_id && model->cgroups.items[index].group == group)
            return model->cgroups.items[index].path;
    return NULL;
}

/* To get from one pass to the next can take long on a large host, and a result lasts at least as long. */
static bool needs_marking(const struct mh_model *model, const struct mh_action *action,
                          const struct mh_block *block)
{
    if (block->marked_at_usec <= mh_blind_at_usec(action->group) ||
        (action->kind == MH_ACTION_DEMOTE && block->marked_at_usec < action->since_usec))
        return true;
    uint64_t age_usec = mh_excess(model->now_usec, block->marked_at_usec);
    return (block->marked_at_usec < action->since_usec ||
            age_usec > 2 * action->group->reclaim.cold_age_usec) &&
           block->first_watch_usec && age_usec > 3 * block->first_watch_usec;
}

/* Pages in steady use are known to show themselves within a gap between readings. A shorter watch may have
 * seen only some, and the next pass must find the rest. */
static bool is_current(const struct mh_model *model, const struct mh_action *action,
                       const struct mh_block *block)
{
    const struct mh_group *group = action->group;
    uint64_t read_at_usec = block->marked_at_usec + block->watch_usec;
    uint64_t lasts_usec = block->watch_usec >= group->reading_gap_usec
                              ? block->watch_usec
                              : mh_short_interval_usec(&model->settings) / 2;
    return block->watch_usec > action->age_usec && read_at_usec >= group->shifted_at_usec &&
           model->now_usec < read_at_usec + lasts_usec;
}

/* DAMON finds a cgroup by its path, and can take a removed one that still has pages in the swap. */
static int check_mark(const struct mh_meter *meter, struct mh_tracker *tracker, const struct mh_folio *folio)
{
    bool is_marked = MH_TRY(mh_kpage_has(&meter->kpage, folio->head_frame, MH_KPF(IDLE)));
    if (!folio->sample)
        tracker->missed_marks = is_marked ? 0 : tracker->missed_marks + 1;
    return 0;
}

/* Takes the block through its next step. Returns 1 if its frames' flags now hold, or 0 if it has to wait. */
static int follow_block(struct mh_meter *meter, const struct mh_action *action, struct mh_block *block,
                        const struct mh_folio *folio, struct mh_damon *(*prepare)(struct mh_meter *meter))
{
    const struct mh_model *model = meter->model;
    bool marks = needs_marking(model, action, block);
    uint64_t age_usec = mh_excess(model->now_usec, block->marked_at_usec);
    if (!marks && (age_usec <= action->age_usec || !mh_flush_has_shown(meter, block->marked_at_usec)))
        return false;
    if (!marks && is_current(model, action, block))
        return true;

    struct mh_sifting sifting = { .cgroup_path = path_of(model, action->group, block->cgroup_id),
                                  .first_frame = block->index * BLOCK_FRAMES,
                                  .end_frame = (block->index + 1) * BLOCK_FRAMES,
                                  .marks = marks,
                                  .has_mglru = model->has_mglru };
    struct mh_damon *damon = prepare(meter);
    int r = damon && sifting.cgroup_path ? mh_damon_sift(damon, &sifting) : -ENXIO;
    action->group->tracker->missed_marks += r < 0;
    if (r < 0)
        return r;
    meter->others_usec += mh_damon_take_cost_usec(damon);
    block->watch_usec = marks ? 0 : mh_now_usec() - block->marked_at_usec;
    block->first_watch_usec = marks || !block->first_watch_usec ? block->watch_usec : block->first_watch_usec;
    block->marked_at_usec = marks ? mh_now_usec() : block->marked_at_usec;
    action->group->tracker->chunk_mark_count += marks;
    if (marks)
        MH_TRY(check_mark(meter, action->group->tracker, folio));
    mh_pace(meter);
    return !marks;
}

/* A sample's flags are taken at each turn. It goes with its neighbours, or it would no longer show them. */
static int is_unused(const struct mh_meter *meter, const struct mh_tracker *tracker,
                     const struct mh_block *block, const struct mh_folio *folio, struct batch *batch)
{
    if (folio->sample)
        return folio->sample->unused_usec &&
               !mh_sample_is_hot(folio->sample, mh_excess(tracker->sampled_at_usec, block->marked_at_usec));
    uint64_t first_frame = folio->head_frame / BATCH_FRAMES * BATCH_FRAMES;
    if (batch->first_frame != first_frame) {
        *batch = (struct batch){ .first_frame = first_frame };
        MH_TRY(mh_kpage_read(&meter->kpage, MH_KPAGE_FLAGS, first_frame, BATCH_FRAMES, batch->flags));
    }
    return mh_damon_found_unused(batch->flags[folio->head_frame - first_frame], meter->model->has_mglru);
}

/* Leaves NULL for a page that is charged to another group. */
static int find_block(const struct mh_meter *meter, const struct mh_group *group, uint64_t frame,
                      struct mh_block **block)
{
    struct mh_block key = { .index = frame / BLOCK_FRAMES };
    key.cgroup_id = (uint64_t)MH_TRY(mh_kpage_get(&meter->kpage, MH_KPAGE_CGROUP, frame));
    *block = MH_FIND(group->tracker->blocks, &key, compare_blocks);
    if (!*block && path_of(meter->model, group, key.cgroup_id))
        *block = MH_INSERT(group->tracker->blocks, &key, compare_blocks);
    return 0;
}

int mh_sifting_find_unused(struct mh_meter *meter, struct mh_action *action, struct mh_window *window,
                           struct mh_damon *(*prepare)(struct mh_meter *meter))
{
    struct mh_block *block = NULL;
    struct batch batch = { 0 };
    int is_ready = true;
    bool all_are_ready = true;
    /* This stands for the pages that are not sifted. */
    mh_uses_find_unused(meter, action, window);
    for (struct mh_folio *folio = window->folios; folio < window->folios + window->folio_count; folio++) {
        if (!is_sifted(meter->model, action, folio))
            continue;
        if (!block || block->index != folio->head_frame / BLOCK_FRAMES) {
            MH_TRY(find_block(meter, action->group, folio->head_frame, &block));
            is_ready = block ? follow_block(meter, action, block, folio, prepare) : true;
            if (is_ready < 0)
                return mh_failure(is_ready);
            all_are_ready &= is_ready;
        }
        if (block)
            folio->is_idle =
                !is_ready || MH_TRY(is_unused(meter, action->group->tracker, block, folio, &batch));
    }
    action->is_waiting |= !all_are_ready;
    /* Hot pages do not wait for their neighbours, which may just have been demoted to a new block. */
    return all_are_ready || action->kind == MH_ACTION_MOVE;
}
