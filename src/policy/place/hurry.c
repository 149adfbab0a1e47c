/* Placing a set takes several cycles in a row. They come at short intervals, but ever more rarely for a group
 * in which that comes to nothing. */
#include "backoff.h"
#include "place.h"

static bool awaits_teams(const struct mh_set *set)
{
    const struct mh_placement *placement = &set->placement;
    return set->is_traced || mh_awaits_check(placement) ||
           (placement->target_count > 1 && !set->is_vm && !placement->split.ranges.count &&
            placement->demand_cpus > 1 + MH_THREAD_CPUS &&
            placement->trace.failures <= (placement->candidate.ranges.count ? 2 : 0));
}

static bool has_work(const struct mh_model *model, const struct mh_set *set)
{
    const struct mh_placement *placement = &set->placement;
    if (placement->role == MH_ROLE_NONE)
        return model->now_usec < placement->kernel_until_usec ||
               (set->resident_bytes >= MH_NOTABLE_BYTES && !mh_set_is_known(model, set));
    return mh_idset_is_empty(placement->home) || placement->is_moving || awaits_teams(set) ||
           mh_misplaced_share(set) > MH_NOTABLE_SHARE;
}

static void end_hurry(const struct mh_model *model, struct mh_hurry *hurry, bool is_done)
{
    if (is_done && hurry->has_moved)
        hurry->rest = (struct mh_backoff){ 0 };
    else
        mh_back_off(model, &hurry->rest, MH_SETBACK_INTERVALS);
    hurry->since_usec = 0;
    hurry->has_moved = false;
}

void mh_choose_hurry(struct mh_model *model)
{
    uint64_t interval_usec = model->settings.interval_usec;
    bool can_hurry = mh_short_interval_usec(&model->settings) < interval_usec && !mh_host_obstacle(model);
    model->is_hurried = false;
    MH_EACH_GROUP(group, model) {
        struct mh_hurry *hurry = &group->hurry;
        bool may = can_hurry && mh_group_moves_pages(group) && !group->is_paused && !group->settings.dry_run;
        if (!hurry->since_usec &&
            model->now_usec > hurry->rest.next_at_usec + MH_SETBACK_INTERVALS * interval_usec)
            hurry->rest = (struct mh_backoff){ 0 };
        may &= hurry->since_usec ? model->now_usec < hurry->since_usec + MH_STEADY_INTERVALS * interval_usec
                                 : model->now_usec >= hurry->rest.next_at_usec;
        /* Its sets are not known before a reading, which may itself have to wait for the budget. */
        bool any_has_work = may && group->is_stale && !group->was_read;
        MH_EACH(set, group->sets) {
            set->placement.is_hurried = may && has_work(model, set);
            any_has_work |= set->placement.is_hurried;
        }
        if (any_has_work && !hurry->since_usec)
            hurry->since_usec = model->now_usec;
        else if (!any_has_work && hurry->since_usec)
            end_hurry(model, hurry, may);
        model->is_hurried |= any_has_work;
    }
}
