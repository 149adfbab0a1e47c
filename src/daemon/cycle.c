/* The worker's loop: discover, sample, plan, act, publish. */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/base/text.h"
#include "memherd/daemon/pauses.h"
#include "memherd/policy/policy.h"
#include "memherd/sample/look.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* The sample's share of the CPU budget. What it leaves goes to the closer look. */
#define SAMPLE_SHARE 0.6
/* How much of the budget can be saved up. */
#define BURST_SECONDS 6.0
#define RETRY_CHOICES_USEC (60 * MH_SEC)

struct chooser {
    const struct mh_herd *herd;
    struct mh_group_settings settings;
};

static struct mh_choice choose(const char *path, bool below_opt_out, void *context)
{
    struct chooser *chooser = context;
    const struct mh_herd *herd = chooser->herd;
    MH_AUTO(mh_freep) char *attribute = NULL;
    mh_cgroup_read_attribute(&herd->fs, path, &attribute);
    struct mh_match match = mh_config_match(herd->config, path, attribute);
    if (match.kind != MH_MATCH_MANAGED || (below_opt_out && !match.chosen))
        return (struct mh_choice){ .opted_out = match.kind == MH_MATCH_OPTED_OUT };
    chooser->settings = *match.settings;
    chooser->settings.dry_run |= herd->dry_run;
    return (struct mh_choice){ .section = match.section, .settings = &chooser->settings };
}

static void reload_if_asked(struct mh_herd *herd)
{
    bool may_retry =
        !herd->reload_failed_at_usec || mh_now_usec() - herd->reload_failed_at_usec >= RETRY_CHOICES_USEC;
    if (!atomic_exchange(&herd->must_reload, false) &&
        !(may_retry && mh_config_choices_changed(herd->config)))
        return;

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
}

static double budget_usec_a_second(const struct mh_herd *herd)
{
    return mh_config_daemon(herd->config)->cpu_budget_pct / 100 * (double)MH_SEC;
}

static void refill_budget(struct mh_herd *herd)
{
    double rate = budget_usec_a_second(herd);
    double seconds = MH_MAX(BURST_SECONDS, mh_share(mh_config_daemon(herd->config)->interval_usec, MH_SEC));
    uint64_t now_usec = mh_now_usec();
    herd->look_allowance.level +=
        mh_bucket_fill(&herd->sample_allowance, now_usec, SAMPLE_SHARE * rate, SAMPLE_SHARE * rate * seconds);
    mh_bucket_fill(&herd->look_allowance, now_usec, (1 - SAMPLE_SHARE) * rate,
                   (1 - SAMPLE_SHARE) * rate * seconds);
}

/* When a cycle that overdrew the budget has been paid for. */
static uint64_t paid_at_usec(const struct mh_herd *herd)
{
    double seconds = -herd->sample_allowance.level / (SAMPLE_SHARE * budget_usec_a_second(herd));
    return herd->sample_allowance.filled_at_usec + mh_scale(MH_SEC, seconds);
}

/* Takes the text. Logs it once for as long as it lasts. */
static void note_error(struct mh_herd *herd, char *error)
{
    if (error && (!herd->last_error || strcmp(error, herd->last_error) != 0))
        mh_log_warn("%s; doing nothing until that passes", error);
    free(herd->last_error);
    herd->last_error = error;
}

/* Returns whether the model can be trusted. */
static bool sample(struct mh_herd *herd, uint64_t cpu_deadline_usec, bool *is_cut_short)
{
    struct mh_sampler *sampler = &herd->sampler;
    uint64_t started_ticks = mh_boot_ticks();
    uint64_t started_usec = mh_cpu_usec();
    sampler->model.settings = *mh_config_daemon(herd->config);
    char *error = NULL;
    int r = mh_sample_host(sampler, &error);
    if (r == 0) {
        r = mh_sample_groups(sampler, choose, &(struct chooser){ .herd = herd });
        error = r < 0 ? mh_format("cannot list the cgroups: %s", strerror(-r)) : NULL;
    }
    note_error(herd, error);
    if (r < 0)
        return false;
    mh_actor_claim(&herd->actor, &sampler->model, started_ticks);
    /* Where discovery alone uses up the budget, cycles stretch, and measuring still gets its time. */
    uint64_t discovered_usec = mh_cpu_usec();
    *is_cut_short = !mh_sample_memory(sampler, MH_MAX(cpu_deadline_usec, 2 * discovered_usec - started_usec));
    return true;
}

static void start_traces(struct mh_herd *herd, struct mh_plan *plan)
{
    MH_EACH(action, plan->actions)
        if (action->kind == MH_ACTION_TRACE && !action->dry_run)
            action->error = mh_look_for_owners(&herd->sampler, action->set, &action->stall_usec);
}

static void run_cycle(struct mh_herd *herd)
{
    struct mh_model *model = &herd->sampler.model;
    const struct mh_daemon_settings *settings = mh_config_daemon(herd->config);
    uint64_t started_usec = mh_cpu_usec();
    MH_AUTO(mh_plan_clear) struct mh_plan plan = { 0 };
    bool is_cut_short = false;
    bool is_sampled = sample(herd, started_usec + mh_scale(1, herd->sample_allowance.level), &is_cut_short);

    int acting_fd = mh_take_turn(herd->dir_fd, MH_ACTING_LOCK);
    mh_herd_read_pauses(herd);
    if (!herd->dry_run && !herd->is_paused)
        mh_actor_set_balancing(&herd->actor, settings->disable_kernel_balancing);
    if (is_sampled) {
        mh_policy_decide(model, &plan);
        mh_actor_apply_settings(&herd->actor, model, &plan);
        start_traces(herd, &plan);
    }

    uint64_t sampled_usec = mh_cpu_usec();
    herd->sample_allowance.level -= (double)(sampled_usec - started_usec);
    uint64_t deadline_usec =
        MH_MAX(model->now_usec + settings->interval_usec, mh_now_usec() + settings->interval_usec / 4);
    if (herd->look_allowance.level > 0)
        mh_herd_stream(herd, &plan, MH_MAX(deadline_usec, paid_at_usec(herd)));
    mh_close_fd(&acting_fd);

    uint64_t acted_usec = mh_cpu_usec();
    MH_EACH(action, plan.actions) {
        if (mh_actor_report(&herd->actor, model, action))
            mh_history_add(&herd->history, model, action);
        mh_policy_review(model, action);
    }
    if (is_cut_short || herd->look_allowance.level <= 0 || herd->sample_allowance.level <= 0)
        herd->budget_limited_until_usec =
            MH_MAX(model->now_usec, paid_at_usec(herd)) + 4 * settings->interval_usec;
    mh_herd_report_lacks(herd);
    mh_herd_publish(herd);
    herd->sample_allowance.level -= (double)(mh_cpu_usec() - acted_usec);
    mh_log_debug("cycle groups=%zu actions=%zu sampling_usec=%" PRIu64 " acting_usec=%" PRIu64,
                 model->groups.count, plan.actions.count, sampled_usec - started_usec,
                 acted_usec - sampled_usec);
}

void mh_herd_sleep(const struct mh_herd *herd, uint64_t until_usec)
{
    uint64_t usec = mh_excess(until_usec, mh_now_usec());
    if (!usec || mh_herd_is_wanted(herd))
        return;
    struct pollfd wake = { .fd = herd->wake_fd, .events = POLLIN };
    struct timespec timeout = { .tv_sec = (time_t)(usec / MH_SEC), .tv_nsec = (long)(usec % MH_SEC * 1000) };
    eventfd_t count;
    if (ppoll(&wake, 1, &timeout, NULL) > 0)
        eventfd_read(herd->wake_fd, &count);
}

void mh_herd_work(struct mh_herd *herd)
{
    uint64_t last_usec = 0;
    while (!herd->must_stop) {
        reload_if_asked(herd);
        if (atomic_exchange(&herd->must_read_pauses, false) && last_usec) {
            mh_herd_read_pauses(herd);
            mh_herd_publish(herd);
        }
        refill_budget(herd);
        uint64_t now_usec = mh_now_usec();
        uint64_t due_usec = last_usec ? last_usec + mh_config_daemon(herd->config)->interval_usec : 0;
        if (herd->sample_allowance.level < 0)
            due_usec = MH_MAX(due_usec, paid_at_usec(herd));
        if (due_usec > now_usec) {
            mh_herd_sleep(herd, due_usec);
            continue;
        }
        last_usec = now_usec;
        run_cycle(herd);
    }
}
