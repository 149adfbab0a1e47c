#include "memherd/act/retreat.h"
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/kernel/maps.h"
#include "memherd/kernel/meminfo.h"
#include "memherd/kernel/pages.h"
#include "memherd/kernel/room.h"
#include "memherd/kernel/task.h"
#include "memherd/model/ledger.h"
#include "memherd/model/tide.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define MOST_MOVERS 8
#define STEP_PAGES 2048
/* Until a move has been timed. */
#define GUESSED_BYTES_A_SECOND (256.0 * MH_MIB)
/* A node that fills more than this many times faster than pages can leave it is lost, however soon that is
 * seen. */
#define FILL_FACTOR 4
/* While the host's free memory has not fallen by this share of a node's, a reading of that node lasts. */
#define CALM_SHARE 0.0625
#define READING_LASTS_USEC (5 * MH_SEC)
/* A node is barred for the first, twice as long if that happens again within the last. */
#define LEAST_BAR_USEC (15 * MH_SEC)
#define MOST_BAR_USEC (960 * MH_SEC)

struct shore {
    int node_id;
    struct mh_tide tide;
    uint64_t read_at_usec;
    uint64_t calm_bytes; /* free on the host, at the least, for the reading to stand */
    uint64_t arriving_bytes;
    uint64_t leaving_bytes;
    uint64_t barred_until_usec;
    uint64_t bar_usec;
    uint64_t untold_bytes; /* taken back, and not yet logged */
};

struct mover {
    struct mh_retreat *retreat;
    pthread_t thread;
    bool is_started;
    atomic_bool is_busy;
};

struct mh_retreat {
    const struct mh_root *root;
    const struct mh_guard *guard;
    int dir_fd;
    uint64_t page_bytes;
    int cpu_count;
    struct mover movers[MOST_MOVERS];
    atomic_bool must_stop;

    pthread_mutex_t lock; /* for the rest */
    struct mh_ledger ledger;
    MH_ARRAY(struct shore) shores;
    double timed_bytes; /* of recent moves */
    double timed_usec;
};

/* One step of a mover. */
struct errand {
    struct mh_account account; /* without its extents */
    struct mh_extent extent;   /* empty if the pages have to be searched for */
    int to_node_id;
    uint64_t bytes; /* the most that it can be */
};

/* Makes pointers to other shores void. */
static struct shore *shore_of(struct mh_retreat *retreat, int node_id)
{
    MH_EACH(shore, retreat->shores)
        if (shore->node_id == node_id)
            return shore;
    MH_PUSH(retreat->shores, (struct shore){ .node_id = node_id, .tide.left_bytes = UINT64_MAX });
    return MH_LAST(retreat->shores);
}

static int mover_count(const struct mh_retreat *retreat)
{
    return MH_MIN(MH_MAX(retreat->cpu_count / 2, 1), MOST_MOVERS);
}

/* Threads that move pages get in each other's way. */
static double moved_bytes_a_second(const struct mh_retreat *retreat)
{
    double alone = retreat->timed_bytes > (double)MH_MIB
                       ? retreat->timed_bytes / (retreat->timed_usec + 1) * MH_SEC
                       : GUESSED_BYTES_A_SECOND;
    return alone * (mover_count(retreat) + 1) / 2;
}

static void time_move(struct mh_retreat *retreat, uint64_t bytes, uint64_t took_usec)
{
    if (bytes >= MH_MIB) {
        retreat->timed_bytes = 0.9 * retreat->timed_bytes + (double)bytes;
        retreat->timed_usec = 0.9 * retreat->timed_usec + (double)took_usec;
    }
}

static bool is_watched(const struct mh_retreat *retreat, const struct shore *shore)
{
    return mh_ledger_added_bytes(&retreat->ledger, shore->node_id) >= (int64_t)MH_MIB;
}

static uint64_t read_lack(struct mh_retreat *retreat, struct shore *shore)
{
    struct mh_node_memory memory;
    if (!is_watched(retreat, shore) || mh_meminfo_read_node(retreat->root, shore->node_id, &memory) < 0) {
        shore->tide = (struct mh_tide){ .left_bytes = UINT64_MAX };
        return 0;
    }
    struct mh_tide_reading reading = {
        .at_usec = mh_now_usec(),
        .headroom_bytes = memory.free_bytes + memory.cache_bytes,
        .reserve_bytes = mh_node_reserve(&memory),
        .added_bytes = mh_ledger_added_bytes(&retreat->ledger, shore->node_id),
        .arriving_bytes = shore->arriving_bytes,
        .leaving_bytes = shore->leaving_bytes,
    };
    uint64_t lacking_bytes = mh_tide_read(&shore->tide, reading, moved_bytes_a_second(retreat));
    /* Page cache gives way without a change in what is free. */
    bool is_calm =
        !lacking_bytes && memory.free_bytes > MH_MAX(memory.cache_bytes, 4 * reading.reserve_bytes);
    shore->read_at_usec = reading.at_usec;
    shore->calm_bytes =
        is_calm ? mh_excess(mh_room_host_unused(), mh_scale(memory.free_bytes, CALM_SHARE)) : UINT64_MAX;
    return lacking_bytes;
}

/* A node that the process's pages came from, or else any, that can take them without running short itself. */
static int find_refuge(struct mh_retreat *retreat, const struct mh_account *account)
{
    int best_id = -1;
    double best_bytes = 0;
    MH_EACH(shore, retreat->shores) {
        struct mh_node_memory memory;
        if (shore->node_id == account->node_id ||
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

static bool plan_errand(struct mh_retreat *retreat, int node_id, struct errand *errand)
{
    struct mh_account *largest = NULL;
    MH_EACH(account, retreat->ledger.accounts)
        if (account->node_id == node_id && (account->extents.count || !account->was_searched) &&
            account->bytes > (largest ? largest->bytes : 0))
            largest = account;
    errand->to_node_id = largest ? find_refuge(retreat, largest) : -1;
    if (errand->to_node_id < 0)
        return false;
    errand->account = *largest;
    largest->was_searched |= !largest->extents.count;
    errand->extent = mh_account_take(largest, STEP_PAGES);
    errand->bytes = (errand->extent.end - errand->extent.first) * retreat->page_bytes;
    return true;
}

static void bar(struct shore *shore)
{
    uint64_t now_usec = mh_now_usec();
    if (now_usec >= shore->barred_until_usec) {
        bool is_repeated = shore->bar_usec && now_usec < shore->barred_until_usec + MOST_BAR_USEC;
        shore->bar_usec = is_repeated ? MH_MIN(2 * shore->bar_usec, MOST_BAR_USEC) : LEAST_BAR_USEC;
    }
    shore->barred_until_usec = now_usec + shore->bar_usec;
}

static bool take_errand(struct mh_retreat *retreat, struct errand *errand)
{
    MH_EACH(shore, retreat->shores) {
        if (read_lack(retreat, shore) && plan_errand(retreat, shore->node_id, errand)) {
            bar(shore);
            shore->leaving_bytes += errand->bytes;
            shore_of(retreat, errand->to_node_id)->arriving_bytes += errand->bytes;
            return true;
        }
    }
    return false;
}

/* Returns the bytes that it has moved. */
static uint64_t run_errand(const struct mh_retreat *retreat, const struct errand *errand)
{
    const struct mh_account *account = &errand->account;
    void *addresses[STEP_PAGES];
    int statuses[STEP_PAGES];
    size_t count = (size_t)(errand->extent.end - errand->extent.first);
    for (size_t i = 0; i < count; i++)
        addresses[i] = mh_address((errand->extent.first + i) * retreat->page_bytes);
    if (!mh_task_is_same(retreat->root, account->pid, account->start_ticks) ||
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
        bytes += statuses[i] == errand->to_node_id ? retreat->page_bytes : 0;
    return bytes;
}

static void book_errand(struct mh_retreat *retreat, const struct errand *errand, uint64_t bytes)
{
    const struct mh_account *account = &errand->account;
    shore_of(retreat, errand->to_node_id)->arriving_bytes -= errand->bytes;
    struct shore *shore = shore_of(retreat, account->node_id);
    shore->leaving_bytes -= errand->bytes;
    shore->untold_bytes += bytes;
    mh_ledger_account(&retreat->ledger, account->pid, account->start_ticks, account->node_id)->bytes -=
        (int64_t)bytes;
    struct mh_account *there =
        mh_ledger_account(&retreat->ledger, account->pid, account->start_ticks, errand->to_node_id);
    there->bytes += (int64_t)bytes;
    if (bytes && there->bytes > 0)
        mh_account_cover(there, errand->extent);
}

/* What was moved has other addresses now, or has been replaced. Any of its pages on the node will do instead.
 */
static void search(struct mh_retreat *retreat, const struct mh_account *wanted)
{
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    mh_maps_read(retreat->root, wanted->live_tid, &maps);
    pthread_mutex_lock(&retreat->lock);
    struct mh_account *account = mh_ledger_find(&retreat->ledger, wanted->pid, wanted->node_id);
    MH_EACH(mapping, maps.list)
        MH_EACH(node, mapping->nodes)
            if (account && node->node_id == account->node_id && node->bytes >= MH_MIB &&
                !mapping->has_policy && !mapping->is_executable && !mapping->is_hugetlb)
                mh_account_cover(account, (struct mh_extent){ mapping->start / retreat->page_bytes,
                                                              mapping->end / retreat->page_bytes });
    pthread_mutex_unlock(&retreat->lock);
}

static void *move_away(void *context)
{
    struct mover *mover = context;
    struct mh_retreat *retreat = mover->retreat;
    /* It has the guard's policy, under which it would shut the jobs out. */
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){ 0 });
    setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
    pthread_mutex_lock(&retreat->lock);
    for (struct errand errand; !retreat->must_stop && take_errand(retreat, &errand);) {
        pthread_mutex_unlock(&retreat->lock);
        if (!errand.bytes)
            search(retreat, &errand.account);
        uint64_t bytes = errand.bytes ? run_errand(retreat, &errand) : 0;
        pthread_mutex_lock(&retreat->lock);
        book_errand(retreat, &errand, bytes);
    }
    pthread_mutex_unlock(&retreat->lock);
    mover->is_busy = false;
    return NULL;
}

static void join(struct mover *mover)
{
    if (mover->is_started)
        pthread_join(mover->thread, NULL);
    mover->is_started = false;
}

static void send_movers(struct mh_retreat *retreat, uint64_t lacking_bytes)
{
    uint64_t count =
        MH_MIN(lacking_bytes / (STEP_PAGES * retreat->page_bytes) + 1, (uint64_t)mover_count(retreat));
    for (struct mover *mover = retreat->movers; mover < retreat->movers + count; mover++) {
        if (mover->is_busy)
            continue;
        join(mover);
        mover->retreat = retreat;
        mover->is_busy = true;
        mover->is_started = pthread_create(&mover->thread, NULL, move_away, mover) == 0;
        if (!mover->is_started)
            mover->is_busy = false;
    }
}

static uint64_t look(void *context, bool is_readable)
{
    (void)is_readable;
    struct mh_retreat *retreat = context;
    uint64_t due_usec = UINT64_MAX;
    uint64_t lacking_bytes = 0;
    pthread_mutex_lock(&retreat->lock);
    uint64_t now_usec = mh_now_usec();
    uint64_t unused_bytes = retreat->ledger.accounts.count ? mh_room_host_unused() : 0;
    MH_EACH(shore, retreat->shores) {
        if (shore->tide.last.at_usec && unused_bytes >= shore->calm_bytes &&
            now_usec < shore->read_at_usec + READING_LASTS_USEC)
            mh_tide_stand(&shore->tide, now_usec);
        else
            lacking_bytes += read_lack(retreat, shore);
        if (shore->tide.last.at_usec)
            due_usec =
                MH_MIN(due_usec, mh_tide_due_usec(&shore->tide, FILL_FACTOR * moved_bytes_a_second(retreat)));
    }
    pthread_mutex_unlock(&retreat->lock);
    if (lacking_bytes)
        send_movers(retreat, lacking_bytes);
    return due_usec;
}

struct mh_retreat *mh_retreat_new(const struct mh_root *root, int dir_fd, struct mh_guard *guard)
{
    struct mh_retreat *retreat = MH_NEW(struct mh_retreat, 1);
    *retreat = (struct mh_retreat){
        .root = root,
        .guard = guard,
        .dir_fd = dir_fd,
        .page_bytes = (uint64_t)sysconf(_SC_PAGESIZE),
        .cpu_count = (int)sysconf(_SC_NPROCESSORS_ONLN),
    };
    mh_guard_init_lock(&retreat->lock);
    MH_AUTO(mh_freep) char *text = NULL;
    mh_read_text(dir_fd, MH_LEDGER_FILE, &text);
    mh_ledger_parse(text, &retreat->ledger);
    MH_EACH(account, retreat->ledger.accounts)
        shore_of(retreat, account->node_id);
    mh_guard_add(guard, (struct mh_watcher){ look, retreat, -1 });
    return retreat;
}

void mh_retreat_free(struct mh_retreat *retreat)
{
    if (!retreat)
        return;
    retreat->must_stop = true;
    for (size_t i = 0; i < MOST_MOVERS; i++)
        join(&retreat->movers[i]);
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
        shore_of(retreat, nodes[item->node].id)->arriving_bytes += item->pages * model->page_bytes;
        shore_of(retreat, nodes[item->from_node].id)->leaving_bytes += item->pages * model->page_bytes;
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
        shore_of(retreat, node_id)->arriving_bytes -= bytes;
        shore_of(retreat, from_id)->leaving_bytes -= bytes;
        if (statuses[i] != node_id)
            continue;
        moved_bytes += bytes;
        mh_ledger_account(&retreat->ledger, process->pid, process->start_ticks, from_id)->bytes -=
            (int64_t)bytes;
        struct mh_account *account =
            mh_ledger_account(&retreat->ledger, process->pid, process->start_ticks, node_id);
        account->bytes += (int64_t)bytes;
        account->was_searched = false;
        mh_account_cover(account, (struct mh_extent){ items[i].page, items[i].page + items[i].pages });
    }
    time_move(retreat, moved_bytes, took_usec);
    if (moved_bytes)
        shore_of(retreat, node_id)->tide.left_bytes = shore_of(retreat, node_id)->calm_bytes = UINT64_MAX;
    pthread_mutex_unlock(&retreat->lock);
    mh_guard_wake(retreat->guard);
}

bool mh_retreat_bars(struct mh_retreat *retreat, int node_id)
{
    pthread_mutex_lock(&retreat->lock);
    bool bars = mh_now_usec() < shore_of(retreat, node_id)->barred_until_usec;
    pthread_mutex_unlock(&retreat->lock);
    return bars;
}

/* The samples do not know of a retreat. */
static void tell(struct mh_retreat *retreat, struct mh_model *model, int node_id)
{
    pthread_mutex_lock(&retreat->lock);
    struct shore *shore = shore_of(retreat, node_id);
    uint64_t bytes = shore->untold_bytes;
    shore->untold_bytes = 0;
    pthread_mutex_unlock(&retreat->lock);
    if (!bytes)
        return;
    mh_log_event(MH_LOG_INFO, "retreat node=%d moved_bytes=%" PRIu64 " reason=node_is_running_out", node_id,
                 bytes);
    MH_EACH_GROUP(group, model)
        mh_group_stir(group);
}

static bool is_alive(const struct mh_account *account, const void *root)
{
    return mh_task_is_same(root, account->pid, account->start_ticks);
}

void mh_retreat_follow(struct mh_retreat *retreat, struct mh_model *model)
{
    for (int node = 0; node < model->topology.count; node++)
        tell(retreat, model, model->topology.nodes[node].id);
    pthread_mutex_lock(&retreat->lock);
    mh_ledger_follow(&retreat->ledger, model, is_alive, retreat->root);
    bool has_changed = retreat->ledger.is_unsaved;
    MH_AUTO(mh_freep) char *text = has_changed ? mh_ledger_format(&retreat->ledger) : NULL;
    retreat->ledger.is_unsaved = false;
    pthread_mutex_unlock(&retreat->lock);
    if (!has_changed)
        return;
    /* Without the file, only a later daemon is the worse off. */
    if (!*text || mh_replace_file(retreat->dir_fd, MH_LEDGER_FILE, text, false) < 0)
        unlinkat(retreat->dir_fd, MH_LEDGER_FILE, 0);
    mh_guard_wake(retreat->guard);
}
