/* The threads that take memherd's additions off a node. */
#include "memherd/base/clock.h"
#include "memherd/kernel/bound.h"
#include "memherd/kernel/maps.h"
#include "memherd/kernel/meminfo.h"
#include "memherd/kernel/pagemap.h"
#include "memherd/kernel/pages.h"
#include "memherd/kernel/task.h"
#include "memherd/kernel/walk.h"
#include "shore.h"

#include <sys/resource.h>
#include <unistd.h>

#define STEP_PAGES 2048
/* Each call begins with a wait for all CPUs, which is long while they are held. So then a mover takes its
 * share at once. */
#define PERIL_STEP_PAGES 65536
/* The CPUs are held for the first while it is found out whether a task is bound, and then for the second from
 * the start of each errand, unless the one before was in vain. */
#define FIRST_HOLD_USEC (200 * MH_MSEC)
#define ERRAND_HOLD_USEC (3 * MH_SEC)
/* A node is barred for the first, twice as long if that happens again within the last. */
#define LEAST_BAR_USEC (15 * MH_SEC)
#define MOST_BAR_USEC (960 * MH_SEC)

/* One step of a mover. */
struct errand {
    struct mh_account account; /* without its extents */
    struct mh_span extent;     /* empty if the pages have to be searched for */
    int to_node_id;
    uint64_t bytes; /* the most that it can be */
};

/* A node that the process's pages came from, or else any, that can take them without running short itself. */
static int find_refuge(struct mh_retreat *retreat, const struct mh_account *account)
{
    int best_id = -1;
    double best_bytes = 0;
    MH_EACH(shore, retreat->shores) {
        struct mh_node_memory memory;
        if (shore->node_id == account->node_id || shore->is_given_up ||
            mh_meminfo_read_node(retreat->root, shore->node_id, &memory) < 0)
            continue;
        const struct mh_account *there = mh_ledger_find(&retreat->ledger, account->pid, shore->node_id);
        uint64_t room_bytes = mh_excess(mh_node_room(&memory), shore->arriving_bytes);
        double bytes = (double)room_bytes * (there && there->bytes < 0 ? 1024 : 1);
        if (room_bytes >= MH_MIB && bytes > best_bytes) {
            best_id = shore->node_id;
            best_bytes = bytes;
        }
    }
    return best_id;
}

static bool plan_errand(struct mh_retreat *retreat, int node_id, uint64_t most_pages, struct errand *errand)
{
    struct mh_account *largest = mh_ledger_next_to_leave(&retreat->ledger, node_id);
    uint64_t bytes =
        largest ? (uint64_t)MH_MAX(largest->bytes, 0) + mh_shore_of(retreat, node_id)->overshoot_bytes : 0;
    errand->to_node_id = bytes ? find_refuge(retreat, largest) : -1;
    if (errand->to_node_id < 0)
        return false;
    errand->account = *largest;
    largest->was_searched |= !largest->extents.count;
    errand->extent = mh_account_take(largest, MH_MIN(bytes / mh_page_bytes() + 1, most_pages));
    errand->bytes = (errand->extent.end - errand->extent.first) * mh_page_bytes();
    return true;
}

static void bar(struct mh_shore *shore)
{
    uint64_t now_usec = mh_now_usec();
    if (now_usec >= shore->barred_until_usec) {
        bool is_repeated = shore->bar_usec && now_usec < shore->barred_until_usec + MOST_BAR_USEC;
        shore->bar_usec = is_repeated ? MH_MIN(2 * shore->bar_usec, MOST_BAR_USEC) : LEAST_BAR_USEC;
    }
    shore->barred_until_usec = now_usec + shore->bar_usec;
}

static bool take_errand(struct mh_retreat *retreat, bool is_in_peril, struct errand *errand)
{
    MH_EACH(shore, retreat->shores) {
        uint64_t lacking_bytes = mh_shore_read_lack(retreat, shore);
        uint64_t share_pages = (lacking_bytes + shore->leaving_bytes) / mh_page_bytes() /
                               (uint64_t)mh_shores_mover_count(retreat);
        uint64_t pages = is_in_peril ? MH_CLAMP(share_pages, STEP_PAGES, PERIL_STEP_PAGES) : STEP_PAGES;
        if (lacking_bytes && plan_errand(retreat, shore->node_id, pages, errand)) {
            bar(shore);
            shore->leaving_bytes += errand->bytes;
            mh_shore_of(retreat, errand->to_node_id)->arriving_bytes += errand->bytes;
            return true;
        }
    }
    return false;
}

/* Returns the bytes that it has moved. */
static uint64_t run_errand(const struct mh_retreat *retreat, const struct errand *errand)
{
    const struct mh_account *account = &errand->account;
    size_t count = (size_t)(errand->extent.end - errand->extent.first);
    MH_AUTO(mh_freep) void **addresses = MH_NEW(void *, count);
    MH_AUTO(mh_freep) int *statuses = MH_NEW(int, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = mh_address((errand->extent.first + i) * mh_page_bytes());
    /* move_pages heeds no memory policy, and the process may have bound itself since. */
    struct mh_binding binding = { 0 };
    if (mh_bound_read(retreat->root, account->live_tid, &binding) < 0 ||
        !mh_idset_has(&binding.node_ids, errand->to_node_id) ||
        !mh_task_is_same(retreat->root, account->pid, account->start_ticks) ||
        mh_pages_locate(account->live_tid, count, addresses, statuses) < 0)
        return 0;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (statuses[i] == account->node_id)
            addresses[kept++] = addresses[i];
    if (!kept)
        return 0;
    /* A fork may have made them shared since. */
    mh_pages_move(account->live_tid, kept, addresses, errand->to_node_id, true, statuses);
    /* A huge page moves with its first page, and the statuses of the others say nothing. */
    mh_pages_locate(account->live_tid, kept, addresses, statuses);
    uint64_t bytes = 0;
    for (size_t i = 0; i < kept; i++)
        bytes += statuses[i] == errand->to_node_id ? mh_page_bytes() : 0;
    return bytes;
}

static void book_errand(struct mh_retreat *retreat, const struct errand *errand, uint64_t bytes)
{
    const struct mh_account *account = &errand->account;
    mh_shore_of(retreat, errand->to_node_id)->arriving_bytes -= errand->bytes;
    struct mh_shore *shore = mh_shore_of(retreat, account->node_id);
    shore->leaving_bytes -= errand->bytes;
    shore->untold_bytes += bytes;
    retreat->was_vain = errand->bytes && !bytes;
    shore->squeeze.owed_bytes = mh_excess(shore->squeeze.owed_bytes, bytes);
    uint64_t added_bytes = (uint64_t)MH_MAX(mh_ledger_added_bytes(&retreat->ledger, account->node_id), 0);
    shore->overshoot_bytes = mh_excess(shore->overshoot_bytes, mh_excess(bytes, added_bytes));
    mh_ledger_account(&retreat->ledger, account->pid, account->start_ticks, account->node_id)->bytes -=
        (int64_t)bytes;
    struct mh_account *there =
        mh_ledger_account(&retreat->ledger, account->pid, account->start_ticks, errand->to_node_id);
    there->bytes += (int64_t)bytes;
    if (bytes && there->bytes > 0)
        mh_account_cover(there, errand->extent);
}

static bool may_have_pages_on(const struct mh_mapping *mapping, bool is_counted, int node_id)
{
    MH_EACH(node, mapping->nodes)
        if (node->node_id == node_id)
            return node->bytes >= MH_MIB && !mapping->is_hugetlb;
    return !is_counted && mapping->is_accessible && !mh_mapping_has_file(mapping) &&
           mapping->end - mapping->start >= MH_MIB;
}

/* What was moved has other addresses now, or has been replaced. Any of its pages on the node will do instead.
 */
static void search(struct mh_retreat *retreat, const struct mh_account *wanted)
{
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    bool is_counted = mh_walk_fits(retreat->root, wanted->live_tid) > 0;
    /* An OOM kill is worse than a policy that goes unseen. */
    bool knows_policies =
        mh_maps_read_policies(retreat->root, wanted->pid, wanted->live_tid, is_counted, &maps) > 0;
    pthread_mutex_lock(&retreat->lock);
    struct mh_account *account = mh_ledger_find(&retreat->ledger, wanted->pid, wanted->node_id);
    MH_EACH(mapping, maps.list)
        if (account && !(knows_policies && mapping->has_policy) && !mapping->is_executable &&
            may_have_pages_on(mapping, is_counted, account->node_id))
            mh_account_cover(account, (struct mh_span){ mapping->start / mh_page_bytes(),
                                                        mapping->end / mh_page_bytes() });
    pthread_mutex_unlock(&retreat->lock);
}

static void rank(pid_t tid, bool is_urgent)
{
    sched_setscheduler(tid, is_urgent ? SCHED_FIFO : SCHED_OTHER,
                       &(struct sched_param){ is_urgent ? MH_MOVER_PRIORITY : 0 });
}

static bool is_moving(const struct mh_retreat *retreat)
{
    MH_EACH(shore, retreat->shores)
        if (shore->leaving_bytes)
            return true;
    return false;
}

bool mh_movers_can_relieve(struct mh_retreat *retreat, const struct mh_shore *shore)
{
    const struct mh_account *account = mh_ledger_next_to_leave(&retreat->ledger, shore->node_id);
    return account && find_refuge(retreat, account) >= 0;
}

static bool can_move(struct mh_retreat *retreat)
{
    MH_EACH(shore, retreat->shores)
        if (shore->tide.is_winning && mh_movers_can_relieve(retreat, shore))
            return true;
    return is_moving(retreat);
}

bool mh_movers_judge(struct mh_retreat *retreat)
{
    bool is_in_peril = mh_shores_are_in_peril(retreat) && can_move(retreat);
    if (is_in_peril && !retreat->is_in_peril) {
        bool is_known = mh_now_usec() < retreat->bound_until_usec && retreat->bound_until_usec != UINT64_MAX;
        retreat->held_until_usec = mh_now_usec() + (is_known ? ERRAND_HOLD_USEC : FIRST_HOLD_USEC);
        retreat->was_vain = false;
    }
    retreat->is_in_peril = is_in_peril;
    return is_in_peril;
}

/* A hold is of no use where nothing can move. */
static void give_up(struct mh_retreat *retreat)
{
    retreat->held_until_usec = 0;
    MH_EACH(shore, retreat->shores)
        shore->tide.is_winning = false;
}

void mh_movers_work(struct mh_retreat *retreat, uint64_t deadline_usec)
{
    for (struct errand errand; !retreat->must_stop && mh_now_usec() < deadline_usec;) {
        bool is_in_peril = mh_movers_judge(retreat);
        if (mh_shores_need_bound(retreat)) {
            mh_shores_find_bound(retreat, false);
            retreat->held_until_usec = mh_now_usec() + ERRAND_HOLD_USEC;
            continue;
        }
        if (!take_errand(retreat, is_in_peril, &errand)) {
            if (!is_moving(retreat))
                give_up(retreat);
            break;
        }
        if (is_in_peril && !retreat->was_vain && retreat->bound_until_usec != UINT64_MAX)
            retreat->held_until_usec = mh_now_usec() + ERRAND_HOLD_USEC;
        pthread_mutex_unlock(&retreat->lock);
        rank(0, is_in_peril);
        if (!errand.bytes)
            search(retreat, &errand.account);
        uint64_t bytes = errand.bytes ? run_errand(retreat, &errand) : 0;
        pthread_mutex_lock(&retreat->lock);
        book_errand(retreat, &errand, bytes);
    }
}

static void *move_away(void *context)
{
    struct mh_mover *mover = context;
    struct mh_retreat *retreat = mover->retreat;
    mover->tid = gettid();
    setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
    pthread_mutex_lock(&retreat->lock);
    mh_movers_work(retreat, UINT64_MAX);
    pthread_mutex_unlock(&retreat->lock);
    mover->tid = 0;
    mover->is_busy = false;
    return NULL;
}

static void join(struct mh_mover *mover)
{
    if (mover->is_started)
        pthread_join(mover->thread, NULL);
    mover->is_started = false;
}

static void start(struct mh_retreat *retreat, struct mh_mover *mover)
{
    join(mover);
    mover->retreat = retreat;
    mover->is_busy = true;
    mover->is_started = pthread_create(&mover->thread, NULL, move_away, mover) == 0;
    if (!mover->is_started)
        mover->is_busy = false;
}

void mh_movers_send(struct mh_retreat *retreat, uint64_t lacking_bytes)
{
    uint64_t count = lacking_bytes / (STEP_PAGES * mh_page_bytes()) + 1;
    if (retreat->is_in_peril && retreat->holders)
        mh_holders_call(retreat->holders);
    for (int i = 0; i < mh_shores_mover_count(retreat); i++) {
        struct mh_mover *mover = &retreat->movers[i];
        pid_t tid = mover->tid;
        if (tid && retreat->is_in_peril)
            rank(tid, true);
        else if (!mover->is_busy && (uint64_t)i < count)
            start(retreat, mover);
    }
}

void mh_movers_join(struct mh_retreat *retreat)
{
    for (int i = 0; i < mh_shores_mover_count(retreat); i++)
        join(&retreat->movers[i]);
}
