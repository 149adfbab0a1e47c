/* Version 0.1 gave protection to systemd as a property, which left a drop-in. Any call that takes a property
 * back makes systemd apply all of the unit's settings again, so only the file is put right. */
#include "memherd/base/log.h"
#include "memherd/kernel/systemd.h"
#include "settings.h"

#include <errno.h>

int mh_unit_undo(struct mh_actor *actor, struct mh_protection_record *record)
{
    struct mh_unit_record *unit = &record->unit;
    if (!unit->name)
        return 0;
    uint64_t bytes = 0;
    int r = mh_systemd_read_drop_in(unit->name, record->kind, &bytes);
    bool is_ours =
        r == 0 && (bytes == unit->new_bytes || bytes == unit->previous_bytes || bytes == unit->old_bytes);
    if (is_ours)
        r = unit->had_drop_in ? mh_systemd_change_drop_in(unit->name, record->kind, unit->old_bytes)
                              : mh_systemd_remove_drop_in(unit->name, record->kind);
    if (r < 0 && r != -ENOENT)
        return r;
    if (is_ours && mh_report_is_news(actor, MH_NEWS_OF_SYSTEMD))
        mh_log_warn("took back the drop-ins of an earlier memherd; systemd keeps their values until "
                    "`systemctl daemon-reload`");
    mh_freep(&unit->name);
    actor->journal.is_unsaved = true;
    return is_ours;
}
