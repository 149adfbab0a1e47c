/* Takes memory.min back before the kernel would have to kill. memory.low is always set beside it, and stays.
 * The guard sleeps for as long as the headroom would last if all CPUs did nothing but allocate. */
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/text.h"
#include "memherd/kernel/fill.h"
#include "memherd/kernel/writes.h"
#include "settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* More than this many fill a node no faster: its memory's bandwidth is the limit. */
#define FILLING_CPUS_A_NODE 32
#define PAUSE_INTERVALS 12
/* In multiples of the need: for hard protection to come back, to take a closer look, and to end that. */
#define RELIEF_NEEDS 1.5
#define SURVEY_NEEDS 2
#define ENOUGH_NEEDS 8
#define SURVEY_LASTS_USEC MH_SEC
#define LONGEST_SLEEP_USEC (5 * MH_SEC)
#define RETRY_USEC (100 * MH_MSEC)

static bool is_holder(uint64_t id, const void *context)
{
    const struct mh_scope *scope = context;
    return MH_FIND(scope->holders, &id, mh_compare_u64);
}

static void survey(const struct mh_actor *actor, struct mh_scope *scope, int fd)
{
    uint64_t enough_bytes = ENOUGH_NEEDS * mh_scope_need(scope);
    scope->uncached_bytes = scope->swappable_bytes = 0;
    MH_EACH(holder, scope->holders) {
        if (mh_scope_headroom(scope) >=
            MH_MIN(enough_bytes, scope->room.free_bytes + scope->room.cache_bytes))
            break;
        MH_AUTO(mh_close_fd) int holder_fd = mh_cgroup_open(actor->fs, holder->path, holder->id);
        uint64_t bytes = 0;
        mh_room_read_uncached(holder_fd, &bytes);
        scope->uncached_bytes += MH_MIN(bytes, holder->bytes);
    }
    struct mh_swap_search search = { mh_excess(enough_bytes, mh_scope_headroom(scope)), is_holder, scope };
    search.enough_bytes = MH_MIN(search.enough_bytes, scope->swap_room_bytes);
    if (search.enough_bytes)
        scope->swappable_bytes = mh_room_find_swappable(actor->root, fd, &search);
    scope->surveyed_at_usec = mh_now_usec();
}

/* What cannot be read counts as no room. */
static void measure(const struct mh_actor *actor, struct mh_scope *scope, uint64_t wanted_bytes)
{
    MH_AUTO(mh_close_fd) int fd = scope->id ? mh_cgroup_open(actor->fs, scope->path, scope->id) : -1;
    struct mh_room room = { .free_bytes = UINT64_MAX };
    uint64_t unused_bytes = scope->id ? 0 : mh_room_host_unused();
    int r = !scope->id     ? mh_room_read_host(actor->root, &room)
            : fd == -ESRCH ? 0
            : fd < 0       ? fd
                           : mh_room_read_cgroup(fd, scope->growth_bytes + wanted_bytes, &room);
    mh_scope_follow(scope, r < 0 ? &(struct mh_room){ 0 } : &room);
    scope->reserve_bytes = mh_excess(unused_bytes, scope->room.free_bytes);
    bool is_old = mh_now_usec() - scope->surveyed_at_usec > SURVEY_LASTS_USEC;
    if (is_old || r < 0)
        scope->uncached_bytes = scope->swappable_bytes = 0;
    if (r == 0 && mh_scope_headroom(scope) < (is_old ? SURVEY_NEEDS * mh_scope_need(scope) : wanted_bytes))
        survey(actor, scope, scope->id ? fd : actor->fs->fd);
}

static bool is_below(const char *path, const struct mh_scope *scope)
{
    size_t length = strlen(scope->path);
    return path && (!scope->id || (!strncmp(path, scope->path, length) && path[length] == '/'));
}

/* A cgroup's id is above its parent's, so the first writes void all the rest. */
static void soften(struct mh_actor *actor, struct mh_scope *scope)
{
    size_t count = 0;
    scope->due_usec = UINT64_MAX;
    MH_EACH(record, actor->journal.protections) {
        if (record->kind != MH_MEMORY_MIN || record->held_bytes == record->old_bytes ||
            !is_below(record->path, scope))
            continue;
        if (mh_protection_hold(actor, record, 0) < 0)
            scope->due_usec = mh_now_usec() + RETRY_USEC;
        else
            count++;
    }
    if (!count)
        return;
    MH_AUTO(mh_freep) char *path = mh_text_field(scope->id ? scope->path : "/");
    mh_log_event(MH_LOG_INFO,
                 "soften cgroup=%s count=%zu reason=memory_is_short headroom_bytes=%" PRIu64
                 " need_bytes=%" PRIu64,
                 path, count, mh_scope_headroom(scope), mh_scope_need(scope));
}

static void judge(struct mh_actor *actor, struct mh_scope *scope)
{
    uint64_t now_usec = mh_now_usec();
    uint64_t wanted_bytes = mh_scale(mh_scope_need(scope), scope->tight_until_usec ? RELIEF_NEEDS : 1);
    measure(actor, scope, wanted_bytes);
    if (mh_scope_headroom(scope) < wanted_bytes) {
        actor->shortage.is_news |= !scope->tight_until_usec;
        scope->tight_until_usec = now_usec + actor->shortage.pause_usec + 1;
    } else if (now_usec >= scope->tight_until_usec) {
        scope->tight_until_usec = 0;
    }

    uint64_t sleep_usec = mh_scope_sleep_usec(scope);
    if (scope->tight_until_usec)
        soften(actor, scope);
    else if (scope->room.free_bytes == UINT64_MAX && scope->watches[0] > 0 && scope->watches[1] > 0)
        scope->due_usec = UINT64_MAX;
    else
        scope->due_usec = now_usec + MH_MIN(sleep_usec, LONGEST_SLEEP_USEC);
}

/* While most of the host's headroom is free memory, one cheap call tells when to look again. */
static bool glance(struct mh_scope *scope, uint64_t now_usec)
{
    if (scope->id || scope->tight_until_usec)
        return false;
    struct mh_scope bare = { .growth_bytes = scope->growth_bytes,
                             .room.free_bytes = mh_excess(mh_room_host_unused(), scope->reserve_bytes) };
    if (bare.room.free_bytes < MH_MAX(SURVEY_NEEDS * mh_scope_need(scope), mh_scope_headroom(scope) / 2))
        return false;
    scope->due_usec = now_usec + MH_MIN(mh_scope_sleep_usec(&bare), LONGEST_SLEEP_USEC);
    return true;
}

uint64_t mh_shortage_look(void *context, bool is_readable)
{
    struct mh_actor *actor = context;
    struct mh_watch_numbers written = { 0 };
    bool is_whole = !is_readable || mh_writes_read(actor->shortage.writes_fd, &written);
    uint64_t due_usec = UINT64_MAX;
    pthread_mutex_lock(&actor->lock);
    uint64_t now_usec = mh_now_usec();
    MH_EACH(scope, actor->shortage.scopes) {
        if ((now_usec >= scope->due_usec && !glance(scope, now_usec)) || !is_whole ||
            mh_watch_numbers_have(&written, scope->watches[0]) ||
            mh_watch_numbers_have(&written, scope->watches[1]))
            judge(actor, scope);
        due_usec = MH_MIN(due_usec, scope->due_usec);
    }
    pthread_mutex_unlock(&actor->lock);
    MH_CLEAR(written.list);
    return due_usec;
}

static void forget_holders(struct mh_scope *scope)
{
    MH_EACH(holder, scope->holders)
        free(holder->path);
    MH_CLEAR(scope->holders);
}

static void drop_scope(const struct mh_shortage *shortage, struct mh_scope *scope)
{
    for (size_t i = 0; i < MH_COUNT(scope->watches); i++)
        mh_writes_remove(shortage->writes_fd, scope->watches[i]);
    forget_holders(scope);
    free(scope->path);
}

void mh_shortage_clear(struct mh_shortage *shortage)
{
    MH_EACH(scope, shortage->scopes)
        drop_scope(shortage, scope);
    MH_CLEAR(shortage->scopes);
    mh_close_fd(&shortage->writes_fd);
}

void mh_shortage_claim(struct mh_actor *actor, struct mh_model *model, const struct mh_cgroup_index *index)
{
    model->is_tight = false;
    MH_EACH(cgroup, model->cgroups)
        cgroup->is_tight = false;
    pthread_mutex_lock(&actor->lock);
    MH_EACH(scope, actor->shortage.scopes) {
        const struct mh_place_of_cgroup *place = mh_cgroup_index_find(index, scope->id);
        if (scope->tight_until_usec)
            judge(actor, scope);
        if (place || !scope->id)
            *(place ? &model->cgroups.items[place->index].is_tight : &model->is_tight) =
                scope->tight_until_usec;
    }
    actor->shortage.is_news = false;
    pthread_mutex_unlock(&actor->lock);
}

/* One for each of the model's cgroups, after one for the host; those that are needed have a path. */
static struct mh_scope *draft_scopes(const struct mh_model *model, uint64_t fill_bytes)
{
    const struct mh_cgroup *cgroups = model->cgroups.items;
    struct mh_scope *drafts = MH_NEW(struct mh_scope, model->cgroups.count + 1);
    MH_EACH(cgroup, model->cgroups) {
        struct mh_scope *draft = &drafts[cgroup->parent + 1];
        const struct mh_cgroup *parent = cgroup->parent < 0 ? NULL : &cgroups[cgroup->parent];
        draft->hard_bytes += cgroup->pledge.bytes;
        if (cgroup->pledge.is_ours && !draft->path) {
            int cpus = mh_idset_count(parent && parent->cpus ? parent->cpus : &model->topology.cpus);
            cpus = MH_MIN(MH_MAX(cpus, 1), FILLING_CPUS_A_NODE * model->topology.count);
            draft->id = parent ? parent->id : 0;
            draft->path = mh_strdup(parent ? parent->path : "");
            draft->growth_bytes = fill_bytes * (uint64_t)cpus;
            draft->swap_room_bytes = parent ? parent->swap_room_bytes : UINT64_MAX;
        }
        for (int above = cgroup->parent; cgroup->pledge.is_holder; above = cgroups[above].parent) {
            MH_PUSH(drafts[above + 1].holders,
                    (struct mh_holder){ cgroup->id, mh_strdup(cgroup->path), cgroup->pledge.own_bytes });
            if (above < 0 || cgroups[above].pledge.is_holder)
                break;
        }
    }
    return drafts;
}

static void watch_limits(const struct mh_actor *actor, struct mh_scope *scope)
{
    MH_AUTO(mh_close_fd) int fd = scope->id ? mh_cgroup_open(actor->fs, scope->path, scope->id) : -1;
    scope->watches[0] = mh_writes_add(actor->shortage.writes_fd, fd, "memory.max");
    scope->watches[1] = mh_writes_add(actor->shortage.writes_fd, fd, "memory.high");
}

/* Takes the draft. Returns whether the scope has been judged anew. */
static bool renew(struct mh_actor *actor, struct mh_scope *draft, struct mh_scope *old)
{
    bool is_harder = !old || draft->hard_bytes > old->hard_bytes || draft->growth_bytes > old->growth_bytes;
    MH_SORT(draft->holders, mh_compare_u64);
    if (old) {
        memcpy(draft->watches, old->watches, sizeof(draft->watches));
        memset(old->watches, 0, sizeof(old->watches));
        draft->room = old->room;
        draft->reserve_bytes = old->reserve_bytes;
        draft->due_usec = old->due_usec;
        draft->tight_until_usec = old->tight_until_usec;
    } else {
        watch_limits(actor, draft);
    }
    if (is_harder)
        judge(actor, draft);
    return is_harder;
}

void mh_shortage_prepare(struct mh_actor *actor, const struct mh_model *model)
{
    struct mh_shortage *shortage = &actor->shortage;
    MH_EACH(cgroup, model->cgroups)
        if (cgroup->pledge.is_ours && !shortage->fill_bytes) {
            shortage->fill_bytes = mh_fill_rate();
            mh_log_debug("guard fill_bytes_per_second=%" PRIu64, shortage->fill_bytes);
        }
    MH_AUTO(mh_freep) struct mh_scope *drafts = draft_scopes(model, shortage->fill_bytes);

    pthread_mutex_lock(&actor->lock);
    shortage->pause_usec = PAUSE_INTERVALS * model->settings.interval_usec;
    __typeof__(shortage->scopes) scopes = { 0 };
    bool has_changed = false;
    for (struct mh_scope *draft = drafts; draft <= drafts + model->cgroups.count; draft++) {
        if (!draft->path) {
            forget_holders(draft);
            continue;
        }
        has_changed |= renew(actor, draft, MH_FIND(shortage->scopes, &draft->id, mh_compare_u64));
        MH_PUSH(scopes, *draft);
    }
    MH_EACH(scope, shortage->scopes)
        drop_scope(shortage, scope);
    MH_CLEAR(shortage->scopes);
    MH_SORT(scopes, mh_compare_u64);
    shortage->scopes = scopes;
    pthread_mutex_unlock(&actor->lock);
    if (has_changed)
        mh_guard_wake(&actor->guard);
}
