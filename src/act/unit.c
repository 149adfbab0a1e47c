/* systemd writes its units' protection again on each reload, so it is told the value that memherd sets. */
#include "memherd/base/log.h"
#include "memherd/kernel/cgroup_name.h"
#include "memherd/kernel/memcg.h"
#include "settings.h"

#include <errno.h>
#include <string.h>

static bool is_ours(const struct mh_unit_record *unit, uint64_t bytes)
{
    return unit->name && bytes != unit->old_bytes &&
           (bytes == unit->new_bytes || bytes == unit->previous_bytes);
}

static void report_failure(struct mh_actor *actor, int r)
{
    if (r < 0 && r != -ENOSYS && r != -ESRCH && mh_report_is_news(actor, MH_NEWS_OF_SYSTEMD))
        mh_log_warn(
            "cannot tell systemd of a unit's protection, so `systemctl daemon-reload` resets it until "
            "the next cycle: %s; is D-Bus running?",
            strerror(-r));
}

/* Anyone may make a cgroup whose name looks like a unit's. */
static int check_owner(struct mh_actor *actor, const char *name, const char *path)
{
    MH_AUTO(mh_freep) char *its_path = NULL;
    int r = name ? mh_systemd_find_cgroup(&actor->systemd, name, &its_path) : -ESRCH;
    return its_path && strcmp(its_path, path) != 0 ? -ESRCH : r;
}

void mh_unit_record(struct mh_actor *actor, struct mh_protection_record *record, const char *path)
{
    struct mh_unit_record *unit = &record->unit;
    const char *name = mh_cgroup_name_unit(path);
    if (record->new_bytes == record->old_bytes)
        return;
    uint64_t bytes = 0;
    int r = unit->name ? 0 : check_owner(actor, name, path);
    if (r == 0)
        r = mh_systemd_get_protection(&actor->systemd, name, record->kind, &bytes);
    report_failure(actor, r);
    if (r < 0)
        return;

    uint64_t written_bytes = 0;
    if (!is_ours(unit, bytes)) {
        r = mh_systemd_read_drop_in(name, record->kind, &written_bytes);
        if (r < 0 && r != -ENOENT)
            return;
        unit->had_drop_in |= r == 0 && !is_ours(unit, written_bytes);
        unit->old_bytes = bytes;
    }
    if (!unit->name)
        unit->name = mh_strdup(name);
    unit->previous_bytes = bytes;
    unit->new_bytes = record->new_bytes;
}

/* What was written straight to the cgroup's files, systemd would put back to its own idea. */
static int set_property(struct mh_actor *actor, const struct mh_protection_record *record, int fd,
                        uint64_t bytes)
{
    struct mh_memcg_settings settings;
    mh_trouble_take();
    mh_memcg_save_settings(fd, &settings);
    int r = fd < 0 && fd != -ESRCH ? fd : mh_trouble_take();
    if (r == 0)
        r = mh_systemd_set_protection(&actor->systemd, record->unit.name, record->kind, bytes);
    mh_memcg_restore_settings(fd, &settings);
    return r;
}

void mh_unit_apply(struct mh_actor *actor, const struct mh_protection_record *record, int fd)
{
    const struct mh_unit_record *unit = &record->unit;
    if (!unit->name || unit->new_bytes != record->new_bytes)
        return;
    /* Asking first waits out a reload, whose changes would otherwise be taken for this call's. */
    uint64_t bytes = 0;
    int r = mh_systemd_get_protection(&actor->systemd, unit->name, record->kind, &bytes);
    if (r == 0 && bytes == unit->previous_bytes)
        r = set_property(actor, record, fd, unit->new_bytes);
    report_failure(actor, r);
}

int mh_unit_undo(struct mh_actor *actor, struct mh_protection_record *record, int fd)
{
    struct mh_unit_record *unit = &record->unit;
    if (!unit->name)
        return 0;
    uint64_t bytes = 0;
    int r = mh_systemd_get_protection(&actor->systemd, unit->name, record->kind, &bytes);
    bool must_reset = r == 0 && is_ours(unit, bytes);
    if (must_reset)
        r = set_property(actor, record, fd, unit->old_bytes);
    if (r < 0 && r != -ESRCH && r != -ENOSYS)
        return r;

    r = unit->had_drop_in ? -ENOENT : mh_systemd_read_drop_in(unit->name, record->kind, &bytes);
    if (r == 0 && (is_ours(unit, bytes) || bytes == unit->old_bytes))
        r = mh_systemd_remove_drop_in(unit->name, record->kind);
    if (r < 0 && r != -ENOENT)
        return r;
    mh_freep(&unit->name);
    *unit = (struct mh_unit_record){ 0 };
    actor->journal.is_unsaved = true;
    return must_reset;
}
