/* Lists a group's mapped memory in stretches, without looking at its pages. */
#include "window.h"

void mh_look_for_mapped(struct mh_action *action, uint64_t page_bytes, struct mh_parcel *parcel)
{
    struct mh_group *group = action->group;
    struct mh_look look = { .has_begun = true };
    MH_AUTO(mh_freep) struct mh_window *window = MH_NEW(struct mh_window, 1);
    while (parcel->bytes < action->step_bytes) {
        if (!mh_window_advance(group->tracker, -1, &look, &group->reclaim.probe.cursor, window)) {
            action->is_complete = true;
            return;
        }
        const struct mh_view *view = window->region->views;
        if (window->region->view_count > 1 || view->process->survey->is_pinned_for_device ||
            (window->region->is_anonymous && action->memory_kind == MH_FILE_MEMORY))
            continue;
        struct mh_folio stretch = { .at = window->first,
                                    .pages = (uint32_t)window->page_count,
                                    .view = view };
        mh_parcel_add(parcel, &stretch, page_bytes, (struct mh_parcel_item){ 0 });
    }
}
