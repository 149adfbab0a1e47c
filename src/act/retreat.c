/* Keeps the ledger of moves, and has the guard watch the nodes in it. */
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/kernel/policies.h"
#include "memherd/kernel/room.h"
#include "memherd/kernel/task.h"
#include "shore.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define READING_LASTS_USEC (5 * MH_SEC)
/* Well within what systemd allows for a stop, and its watchdog for a cycle. */
#define LONGEST_END_USEC (30 * MH_SEC)

static void time_move(struct mh_retreat *retreat, uint64_t bytes, uint64_t took_usec)
{
    if (bytes >= MH_MIB) {
        retreat->timed_bytes = 0.9 * retreat->timed_bytes + (double)bytes;
        retreat->timed_usec = 0.9 * retreat->timed_usec + (double)took_usec;
    }
}

static uint64_t look(void *context, bool is_readable)
{
    (void)is_readable;
    struct mh_retreat *retreat = context;
    uint64_t due_usec = UINT64_MAX;
    uint64_t lacking_bytes = 0;
    double growth_bytes = (double)mh_guard_node_growth(retreat->guard, retreat->cpu_count);
    pthread_mutex_lock(&retreat->lock);
    uint64_t now_usec = mh_now_usec();
    uint64_t unused_bytes = retreat->ledger.accounts.count ? mh_room_host_unused() : 0;
    MH_EACH(shore, retreat->shores) {
        uint64_t bytes = 0;
        if (shore->tide.last.at_usec && unused_bytes >= shore->calm_bytes &&
            now_usec < shore->read_at_usec + READING_LASTS_USEC)
            mh_tide_stand(&shore->tide, now_usec);
        else
            bytes = mh_shore_read_lack(retreat, shore);
        /* A mover also has to find out that a race is lost. */
        if (bytes && (shore->tide.is_winning || mh_movers_can_relieve(retreat, shore)))
            lacking_bytes += bytes;
        if (shore->tide.last.at_usec)
            due_usec = MH_MIN(due_usec, mh_tide_due_usec(&shore->tide, growth_bytes));
    }
    mh_movers_judge(retreat);
    bool needs_bound = mh_shores_need_bound(retreat);
    pthread_mutex_unlock(&retreat->lock);
    if (!retreat->holders && due_usec != UINT64_MAX)
        retreat->holders = mh_holders_new(retreat);
    if (lacking_bytes || needs_bound || retreat->is_in_peril)
        mh_movers_send(retreat, lacking_bytes);
    return due_usec;
}

struct mh_retreat *mh_retreat_new(const struct mh_root *root, int dir_fd, struct mh_guard *guard)
{
    struct mh_retreat *retreat = MH_NEW(struct mh_retreat, 1);
    *retreat = (struct mh_retreat){
        .root = root,
        .guard = guard,
        .dir_fd = dir_fd,
        .cpu_count = (int)sysconf(_SC_NPROCESSORS_ONLN),
    };
    retreat->movers = MH_NEW(struct mh_mover, (size_t)mh_shores_mover_count(retreat));
    mh_guard_init_lock(&retreat->lock);
    MH_AUTO(mh_freep) char *text = NULL;
    mh_read_text(dir_fd, MH_LEDGER_FILE, &text);
    mh_ledger_parse(text, &retreat->ledger);
    MH_EACH(account, retreat->ledger.accounts)
        mh_shore_note_addition(retreat, mh_shore_of(retreat, account->node_id));
    mh_guard_add(guard, (struct mh_watcher){ look, retreat, -1 });
    return retreat;
}

void mh_retreat_free(struct mh_retreat *retreat)
{
    if (!retreat)
        return;
    retreat->must_stop = true;
    mh_movers_join(retreat);
    mh_holders_free(retreat->holders);
    free(retreat->movers);
    mh_ledger_clear(&retreat->ledger);
    MH_CLEAR(retreat->shores);
    free(retreat);
}

void mh_retreat_expect(struct mh_retreat *retreat, const struct mh_model *model,
                       const struct mh_parcel_item *items, size_t count)
{
    const struct mh_node *nodes = model->topology.nodes;
    pthread_mutex_lock(&retreat->lock);
    for (const struct mh_parcel_item *item = items; item < items + count; item++) {
        mh_shore_of(retreat, nodes[item->node].id)->arriving_bytes += item->pages * model->page_bytes;
        mh_shore_of(retreat, nodes[item->from_node].id)->leaving_bytes += item->pages * model->page_bytes;
    }
    pthread_mutex_unlock(&retreat->lock);
}

void mh_retreat_book(struct mh_retreat *retreat, const struct mh_model *model,
                     const struct mh_parcel_item *items, const int *statuses, size_t count,
                     uint64_t took_usec)
{
    const struct mh_process *process = items->process;
    int node_id = model->topology.nodes[items->node].id;
    uint64_t moved_bytes = 0;
    pthread_mutex_lock(&retreat->lock);
    for (size_t i = 0; i < count; i++) {
        int from_id = model->topology.nodes[items[i].from_node].id;
        uint64_t bytes = items[i].pages * model->page_bytes;
        mh_shore_of(retreat, node_id)->arriving_bytes -= bytes;
        mh_shore_of(retreat, from_id)->leaving_bytes -= bytes;
        if (statuses[i] != node_id)
            continue;
        moved_bytes += bytes;
        mh_shore_of(retreat, from_id)->departed_bytes += bytes;
        mh_ledger_account(&retreat->ledger, process->pid, process->start_ticks, from_id)->bytes -=
            (int64_t)bytes;
        struct mh_account *account =
            mh_ledger_account(&retreat->ledger, process->pid, process->start_ticks, node_id);
        account->bytes += (int64_t)bytes;
        account->was_searched = false;
        mh_account_cover(account, (struct mh_span){ items[i].page, items[i].page + items[i].pages });
    }
    time_move(retreat, moved_bytes, took_usec);
    if (moved_bytes)
        mh_shore_note_addition(retreat, mh_shore_of(retreat, node_id));
    pthread_mutex_unlock(&retreat->lock);
    mh_guard_wake(retreat->guard);
}

uint64_t mh_retreat_room(struct mh_retreat *retreat, int node_id, struct mh_node_memory memory)
{
    pthread_mutex_lock(&retreat->lock);
    const struct mh_shore *shore = mh_shore_of(retreat, node_id);
    bool is_barred = mh_now_usec() < shore->barred_until_usec;
    /* The CPUs' lists and the watermarks take a part of what looks free. */
    if (mh_now_usec() < shore->squeeze.until_usec) {
        memory.spare_cache_bytes = 0;
        memory.free_bytes = mh_excess(memory.free_bytes, mh_node_reserve(&memory));
    }
    pthread_mutex_unlock(&retreat->lock);
    return is_barred ? 0 : mh_node_room(&memory);
}

/* Returns whether there was anything to tell. */
static bool tell(struct mh_retreat *retreat, const char *reason)
{
    bool has_moved = false;
    for (size_t i = 0;; i++) {
        pthread_mutex_lock(&retreat->lock);
        struct mh_shore shore =
            i < retreat->shores.count ? retreat->shores.items[i] : (struct mh_shore){ .node_id = -1 };
        if (shore.untold_bytes)
            retreat->shores.items[i].untold_bytes = 0;
        pthread_mutex_unlock(&retreat->lock);
        if (shore.node_id < 0)
            return has_moved;
        if (shore.untold_bytes)
            mh_log_event(MH_LOG_INFO, "retreat node=%d moved_bytes=%" PRIu64 " reason=%s", shore.node_id,
                         shore.untold_bytes, reason);
        has_moved |= shore.untold_bytes > 0;
    }
}

void mh_retreat_end(struct mh_retreat *retreat)
{
    if (!retreat)
        return;
    pthread_mutex_lock(&retreat->lock);
    if (retreat->ledger.accounts.count) {
        mh_shores_find_bound(retreat, true);
        MH_EACH(shore, retreat->shores) {
            shore->is_given_up = mh_idset_has(&retreat->bound_ids, shore->node_id) &&
                                 mh_ledger_added_bytes(&retreat->ledger, shore->node_id) >= (int64_t)MH_MIB;
            /* It would fill another node, which nobody is going to watch. */
            shore->overshoot_bytes = 0;
        }
        /* There is time for a search, which leaves out the mappings that have a policy by now. */
        MH_EACH(account, retreat->ledger.accounts)
            mh_account_doubt(account);
        mh_movers_work(retreat, mh_now_usec() + LONGEST_END_USEC);
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
        MH_EACH(shore, retreat->shores) {
            shore->is_given_up = false;
            shore->calm_bytes = UINT64_MAX;
        }
        mh_ledger_clear(&retreat->ledger);
    }
    pthread_mutex_unlock(&retreat->lock);
    unlinkat(retreat->dir_fd, MH_LEDGER_FILE, 0);
    tell(retreat, "tasks_are_bound_there");
}

static bool is_alive(const struct mh_account *account, const void *root)
{
    return mh_task_is_same(root, account->pid, account->start_ticks);
}

void mh_retreat_follow(struct mh_retreat *retreat, struct mh_model *model)
{
    /* The samples do not know of a retreat. */
    if (tell(retreat, "node_is_running_out"))
        MH_EACH_GROUP(group, model)
            mh_group_wake(group);
    if (!model->groups.count)
        mh_retreat_end(retreat);
    pthread_mutex_lock(&retreat->lock);
    mh_ledger_follow(&retreat->ledger, model, is_alive, retreat->root);
    MH_EACH(shore, retreat->shores)
        if (!mh_ledger_next_to_leave(&retreat->ledger, shore->node_id))
            shore->overshoot_bytes = 0;
    bool has_changed = retreat->ledger.is_unsaved;
    MH_AUTO(mh_freep) char *text = has_changed ? mh_ledger_format(&retreat->ledger) : NULL;
    retreat->ledger.is_unsaved = false;
    bool has_accounts = retreat->ledger.accounts.count;
    pthread_mutex_unlock(&retreat->lock);
    if (has_accounts) {
        mh_guard_measure_growth(retreat->guard);
        mh_policies_prepare();
    }
    if (!has_changed)
        return;
    /* Without the file, only a later daemon is the worse off. */
    if (!*text || mh_replace_file(retreat->dir_fd, MH_LEDGER_FILE, text, false) < 0)
        unlinkat(retreat->dir_fd, MH_LEDGER_FILE, 0);
    mh_guard_wake(retreat->guard);
}
