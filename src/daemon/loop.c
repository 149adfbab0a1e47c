/* The worker's loop. At most once in an interval it polls, and runs a cycle if that calls for one.
 */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/text.h"

#include <malloc.h>

#define RETRY_CHOICES_USEC (60 * MH_SEC)
/* The status is never older than this, or than an interval, so that a stuck daemon shows. */
#define HEARTBEAT_USEC (60 * MH_SEC)
/* A reload that follows another within this time waits for the next cycle. */
#define RELOAD_PAUSE_USEC (10 * MH_SEC)
/* Whatever a cycle uses while a burst has every CPU is taken from a job. It waits for this many intervals. */
#define YIELDED_INTERVALS 2
#define TRIM_USEC (10 * MH_SEC)

static void reload(struct mh_herd *herd)
{
    if (atomic_exchange(&herd->must_reload, false))
        herd->heeds_reload_at_usec = mh_now_usec() + RELOAD_PAUSE_USEC;
    struct mh_config *fresh = NULL;
    MH_AUTO(mh_freep) char *error = NULL;
    mh_freep(&herd->reload_error);
    if (mh_config_load(herd->config_path, &fresh, &error) < 0) {
        herd->reload_error = mh_format("%s; keeping the old settings", error);
        mh_log_error("%s", herd->reload_error);
        herd->reload_failed_at_usec = mh_now_usec();
        return;
    }
    mh_config_free(herd->config);
    herd->config = fresh;
    herd->reload_failed_at_usec = 0;
    MH_AUTO(mh_freep) char *path = mh_text_field(mh_config_path(fresh));
    mh_log_event(MH_LOG_INFO, "reload config=%s", path);
    mh_sample_wake_all(&herd->sampler);
}

static void reload_if_asked(struct mh_herd *herd)
{
    bool may_retry =
        !herd->reload_failed_at_usec || mh_now_usec() - herd->reload_failed_at_usec >= RETRY_CHOICES_USEC;
    if (mh_fleet_config_has_changed(herd) || herd->must_reload ||
        (may_retry && mh_config_choices_changed(herd->config)))
        reload(herd);
}

struct clock {
    uint64_t polled_at_usec; /* 0 before the first */
    uint64_t cycled_at_usec;
    uint64_t trimmed_at_usec;
    bool owes_cycle;
    unsigned yielded_intervals;
};

/* Returns false if a flag has cut the wait short. */
static bool await_poll(struct mh_herd *herd, const struct clock *clock)
{
    uint64_t soonest_usec = clock->polled_at_usec ? clock->polled_at_usec + mh_herd_interval_usec(herd) : 0;
    uint64_t due_usec =
        clock->owes_cycle || mh_herd_has_news(herd)
            ? 0
            : MH_MIN(mh_sample_poll_due_usec(&herd->sampler), clock->cycled_at_usec + HEARTBEAT_USEC);
    mh_budget_charge(herd);
    soonest_usec = MH_MAX(soonest_usec, mh_budget_ready_usec(herd, 0));
    if (due_usec > soonest_usec && !mh_herd_await(herd, due_usec, herd->sampler.watch.fd) &&
        mh_now_usec() < due_usec)
        return false;
    mh_herd_sleep(herd, soonest_usec);
    return !mh_herd_is_wanted(herd) && mh_now_usec() >= soonest_usec;
}

static void poll_and_cycle(struct mh_herd *herd, struct clock *clock)
{
    clock->polled_at_usec = mh_now_usec();
    bool is_called_for = mh_sample_poll(&herd->sampler);
    if (!is_called_for && !clock->owes_cycle && !mh_herd_has_news(herd) &&
        clock->polled_at_usec < clock->cycled_at_usec + HEARTBEAT_USEC)
        return;
    bool has_news = mh_herd_has_news(herd) || !herd->sampler.discovered_at_usec;
    if (!has_news && clock->yielded_intervals < YIELDED_INTERVALS && mh_keeper_sees_burst(herd->keeper)) {
        clock->yielded_intervals++;
        clock->owes_cycle = true;
        return;
    }
    clock->yielded_intervals = 0;
    reload_if_asked(herd);
    clock->cycled_at_usec = clock->polled_at_usec;
    clock->owes_cycle = mh_herd_cycle(herd);
    if (clock->cycled_at_usec >= clock->trimmed_at_usec + TRIM_USEC) {
        malloc_trim(0);
        clock->trimmed_at_usec = clock->cycled_at_usec;
    }
}

/* The command waits for the status to show what it has changed. */
static void answer_command(struct mh_herd *herd, const struct clock *clock)
{
    uint64_t started_usec = mh_cpu_usec();
    herd->has_command = false;
    if (herd->must_reload || mh_config_choices_changed(herd->config))
        reload(herd);
    if (clock->polled_at_usec) {
        mh_herd_find_groups(herd);
        mh_herd_read_pauses(herd);
        if (!herd->last_error) {
            mh_keeper_follow(herd->keeper, &herd->sampler.model, NULL);
            mh_ahead_follow(&herd->ahead, &herd->root, &herd->fs, &herd->sampler.model);
        }
        mh_herd_publish(herd);
    }
    herd->heeds_command_at_usec = mh_budget_book_command(herd, mh_cpu_usec() - started_usec);
}

void mh_herd_work(struct mh_herd *herd)
{
    struct clock clock = { .owes_cycle = true };
    while (!herd->must_stop) {
        if (mh_herd_is_wanted(herd)) {
            if (herd->actor.shortage.has_call)
                mh_herd_protect_again(herd);
            else if (herd->has_command)
                answer_command(herd, &clock);
            else
                reload_if_asked(herd);
            clock.owes_cycle = true;
        }
        if (await_poll(herd, &clock))
            poll_and_cycle(herd, &clock);
    }
    mh_ahead_freep(&herd->ahead);
    mh_lender_freep(&herd->lender);
}
