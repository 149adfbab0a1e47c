/* The journal's life: no setting changes before it has been saved, and it is replayed at the end. */
#include "carrier.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/kernel/host.h"
#include "memherd/kernel/lease.h"
#include "memherd/kernel/writes.h"
#include "settings.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int mh_actor_init(struct mh_actor *actor, const struct mh_root *root, const struct mh_cgroupfs *fs,
                  int dir_fd)
{
    *actor = (struct mh_actor){ .root = root, .fs = fs, .dir_fd = dir_fd };
    mh_guard_init_lock(&actor->lock);
    pthread_mutex_init(&actor->blocks_lock, NULL);
    actor->writes_fd = mh_writes_open();
    actor->shortage.call_fd = -1;
    actor->shortage.writes_fd = mh_writes_open();
    actor->shortage.leases_fd = mh_lease_listen();
    mh_guard_add(&actor->guard,
                 (struct mh_watcher){ mh_shortage_admit_writers, actor, actor->shortage.leases_fd });
    mh_guard_add(&actor->guard, (struct mh_watcher){ mh_shortage_look, actor, actor->shortage.writes_fd });
    mh_guard_add(&actor->guard, (struct mh_watcher){ mh_protection_look, actor, actor->writes_fd });
    return mh_host_read_boot_id(root, &actor->boot_id);
}

void mh_actor_clear(struct mh_actor *actor)
{
    if (!actor->root)
        return;
    mh_retreat_free(actor->retreat);
    mh_journal_clear(&actor->journal);
    mh_close_fd(&actor->writes_fd);
    mh_shortage_clear(&actor->shortage);
    tdestroy(actor->recent_lines, free);
    free(actor->boot_id);
    *actor = (struct mh_actor){ 0 };
}

static int read_journal(struct mh_actor *actor, const char **cause)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_read_text(actor->dir_fd, MH_JOURNAL_FILE, &text);
    if (!text) {
        *cause = strerror(-r);
        return r == -ENOENT ? 0 : r;
    }
    r = mh_journal_parse(text, actor->boot_id, &actor->journal, cause);
    if (r == -ESTALE)
        mh_log_warn("dropping the undo journal: %s, so none of its settings is in force", *cause);
    actor->journal.is_unsaved = r == 0 || r == -ESTALE;
    return r == -ESTALE ? 0 : r;
}

/* From a copy, so that the guard need not wait. */
static char *format_journal(struct mh_actor *actor)
{
    struct mh_journal copy = actor->journal;
    MH_AUTO(mh_freep)
    struct mh_protection_record *records = MH_NEW(struct mh_protection_record, copy.protections.count);
    pthread_mutex_lock(&actor->lock);
    for (size_t i = 0; i < copy.protections.count; i++)
        records[i] = copy.protections.items[i];
    pthread_mutex_unlock(&actor->lock);
    copy.protections.items = records;
    return mh_journal_format(&copy, actor->boot_id);
}

int mh_actor_load_journal(struct mh_actor *actor, const char **cause)
{
    int r = read_journal(actor, cause);
    if (r < 0)
        return r;
    r = mh_trip_recover(actor);
    *cause = strerror(-r);
    return r;
}

static int save(struct mh_actor *actor)
{
    struct mh_journal *journal = &actor->journal;
    if (!journal->is_unsaved)
        return 0;
    int r;
    if (mh_journal_is_empty(journal)) {
        r = unlinkat(actor->dir_fd, MH_JOURNAL_FILE, 0) < 0 && errno != ENOENT ? -errno : 0;
    } else {
        MH_AUTO(mh_freep) char *text = format_journal(actor);
        r = mh_replace_file(actor->dir_fd, MH_JOURNAL_FILE, text, false);
    }
    if (r < 0 && mh_report_is_news(actor, MH_NEWS_OF_SAVING))
        mh_log_warn("cannot write the undo journal: %s; no setting is changed until it can be", strerror(-r));
    journal->is_unsaved = r < 0;
    return r;
}

static int undo_balancing(struct mh_actor *actor)
{
    struct mh_journal *journal = &actor->journal;
    uint64_t mode = 0;
    int r = mh_host_read_balancing(actor->root, &mode);
    bool is_ours = r == 0 && mode == journal->new_balancing;
    if (is_ours)
        r = mh_host_write_balancing(actor->root, journal->old_balancing);
    if (r < 0)
        return r;
    if (is_ours)
        mh_log_event(MH_LOG_INFO, "restore setting=kernel.numa_balancing value=%" PRIu64 " reason=undo",
                     journal->old_balancing);
    journal->has_balancing = false;
    journal->is_unsaved = true;
    return is_ours;
}

/* A suspension is not 0, so that an administrator who switches balancing off meanwhile can be told from
 * memherd. */
static uint64_t balancing_for(enum mh_balancing_mode wish, uint64_t mode)
{
    if (wish == MH_BALANCING_LEAVE || !(mode & MH_BALANCING_NORMAL))
        return mode;
    return (mode & ~MH_BALANCING_NORMAL) | (wish == MH_BALANCING_AUTO ? MH_BALANCING_TIERING : 0);
}

void mh_actor_set_balancing(struct mh_actor *actor, enum mh_balancing_mode wish)
{
    struct mh_journal *journal = &actor->journal;
    bool suspends = wish == MH_BALANCING_AUTO;
    if (journal->has_balancing && balancing_for(wish, journal->old_balancing) != journal->new_balancing)
        undo_balancing(actor);
    /* If someone has switched it on again since, that stands. */
    uint64_t mode = 0;
    if (wish == MH_BALANCING_LEAVE || (suspends && actor->cannot_suspend) || journal->has_balancing ||
        mh_host_read_balancing(actor->root, &mode) < 0 || balancing_for(wish, mode) == mode)
        return;

    journal->old_balancing = mode;
    journal->new_balancing = balancing_for(wish, mode);
    journal->has_balancing = journal->is_unsaved = true;
    int r = save(actor);
    if (r == 0)
        r = mh_host_write_balancing(actor->root, journal->new_balancing);
    if (r == 0) {
        mh_log_event(MH_LOG_INFO, "set setting=kernel.numa_balancing value=%" PRIu64 " reason=%s",
                     journal->new_balancing, suspends ? "all_load_is_managed" : "kernel_balancing_disable");
        return;
    }
    journal->has_balancing = false;
    journal->is_unsaved = true;
    if (suspends && (r == -EINVAL || r == -EROFS || r == -EACCES))
        actor->cannot_suspend = true;
    else if (mh_report_is_news(actor, MH_NEWS_OF_BALANCING))
        mh_log_warn("cannot switch kernel balancing off: %s", strerror(-r));
}

static void index_cgroups(const struct mh_model *model, struct mh_cgroup_index *index)
{
    for (size_t i = 0; i < model->cgroups.count; i++)
        MH_PUSH(index->list, (struct mh_place_of_cgroup){ model->cgroups.items[i].id,
                                                          model->cgroups.items[i].path, (int)i });
    MH_SORT(index->list, mh_compare_u64);
}

/* Returns whether the record is done with. */
static bool count_undo(int result, size_t *count, int *error)
{
    if (result < 0)
        *error = result;
    else
        *count += (size_t)result;
    return result >= 0;
}

/* Undoes the masks, and finds the cgroups of the other records. */
static int take_stock(struct mh_actor *actor, struct mh_model *sketch, size_t *count)
{
    struct mh_journal *journal = &actor->journal;
    MH_AUTO(mh_array_freep) struct mh_cgroup_index index = { 0 };
    int error = mh_sketch_list(actor, sketch);
    index_cgroups(sketch, &index);
    bool knows_cgroups = error == 0;

    MH_AUTO(mh_array_freep) struct mh_pids recorded = { 0 };
    mh_list_recorded(journal, &recorded);
    size_t kept = 0;
    MH_EACH(record, journal->affinities) {
        const struct mh_place_of_cgroup *cgroup = mh_cgroup_index_find(&index, record->cgroup_id);
        int r = mh_affinity_undo(actor, record, &index, &recorded);
        if (r > 0 || knows_cgroups)
            mh_report_undo(cgroup, "affinity", r, "undo");
        if (count_undo(r, count, &error) && knows_cgroups)
            MH_CLEAR(record->threads);
        else
            journal->affinities.items[kept++] = *record;
    }
    journal->affinities.count = kept;
    if (!kept)
        unlinkat(actor->dir_fd, MH_NUDGE_FILE, 0);
    journal->is_unsaved = true;
    int r = knows_cgroups ? mh_protection_locate(actor, &index) : 0;
    return error ? error : r;
}

/* The last daemon may have died between the record and the write, which must not pass for another's choice.
 */
static void adopt_balancing(struct mh_actor *actor)
{
    uint64_t mode = 0;
    if (mh_host_read_balancing(actor->root, &mode) == 0 && mode != actor->journal.new_balancing)
        actor->journal.has_balancing = false;
}

int mh_actor_adopt(struct mh_actor *actor)
{
    size_t count = 0;
    MH_AUTO(mh_sketch_clear) struct mh_model sketch = { 0 };
    int error = take_stock(actor, &sketch, &count);
    adopt_balancing(actor);
    /* Before any value is put back that a standby has had to take. */
    error = error ? error : mh_sketch_inherit(actor, &sketch);
    MH_EACH(record, actor->journal.protections) {
        count_undo(mh_unit_undo(actor, record), &count, &error);
        /* systemd may have been reloaded while no daemon ran. */
        if (record->is_located)
            count_undo(mh_protection_hold(actor, record, record->held_bytes), &count, &error);
    }
    save(actor);
    return error;
}

int mh_actor_stand_in(struct mh_actor *actor, struct mh_model *sketch, const char **cause)
{
    actor->stands_in = true;
    int r = read_journal(actor, cause);
    if (r < 0)
        return r;
    MH_AUTO(mh_array_freep) struct mh_cgroup_index index = { 0 };
    r = mh_sketch_list(actor, sketch);
    index_cgroups(sketch, &index);
    if (r == 0)
        r = mh_protection_locate(actor, &index);
    if (r == 0)
        r = mh_sketch_inherit(actor, sketch);
    if (r == 0)
        r = mh_actor_start_guard(actor);
    *cause = strerror(-r);
    return r;
}

int mh_actor_undo_all(struct mh_actor *actor, size_t *count)
{
    struct mh_journal *journal = &actor->journal;
    MH_AUTO(mh_sketch_clear) struct mh_model sketch = { 0 };
    int error = take_stock(actor, &sketch, count);
    MH_EACH(record, journal->protections)
        if (record->is_located)
            count_undo(mh_protection_undo(actor, record), count, &error);
    mh_protection_drop_spent(actor);
    if (journal->has_balancing)
        count_undo(undo_balancing(actor), count, &error);
    int r = save(actor);
    return error ? error : r;
}

void mh_actor_claim(struct mh_actor *actor, struct mh_model *model)
{
    MH_AUTO(mh_array_freep) struct mh_cgroup_index index = { 0 };
    index_cgroups(model, &index);
    mh_shortage_claim(actor, model, &index);
    mh_protection_claim(actor, model, &index);
}

int mh_actor_check_process(const struct mh_actor *actor, const struct mh_model *model,
                           const struct mh_process *process)
{
    const struct mh_cgroup *cgroup = &model->cgroups.items[process->cgroup];
    int r = mh_cgroup_check_member(actor->root, actor->fs, cgroup->path, cgroup->id, process->pid);
    return r < 0 ? r : mh_task_check(actor->root, process->pid, process->start_ticks);
}

void mh_actor_apply_settings(struct mh_actor *actor, struct mh_model *model, struct mh_plan *plan)
{
    MH_EACH(action, plan->actions)
        if (action->kind == MH_ACTION_PROTECT && !action->dry_run)
            mh_protection_record(actor, model, action);
    mh_protection_record_floors(actor, model);
    int error = save(actor);
    mh_shortage_prepare(actor, model);

    MH_EACH(action, plan->actions) {
        if (action->dry_run || action->kind != MH_ACTION_PROTECT)
            continue;
        if (error && !mh_protection_give_up(model, action))
            action->error = error;
        else
            mh_protection_apply(actor, model, action);
    }
}
