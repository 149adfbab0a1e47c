/* One cycle: discover, sample, plan, act, publish. */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/daemon/pauses.h"
#include "memherd/heat/select.h"
#include "memherd/kernel/walk.h"
#include "memherd/policy/policy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Takes the text. Logs it once for as long as it lasts. */
static void note_error(struct mh_herd *herd, char *error)
{
    if (error && (!herd->last_error || strcmp(error, herd->last_error) != 0))
        mh_log_warn("%s; doing nothing until that passes", error);
    free(herd->last_error);
    herd->last_error = error;
}

/* Returns whether the model can be trusted. */
static bool sample(struct mh_herd *herd)
{
    struct mh_sampler *sampler = &herd->sampler;
    mh_budget_charge(herd);
    uint64_t started_usec = mh_cpu_usec();
    uint64_t deadline_usec = started_usec + mh_budget_for_sampling(herd);
    sampler->model.settings = *mh_config_daemon(herd->config);
    mh_walk_set_limit(sampler->model.settings.max_stall_usec);
    char *error = NULL;
    int r = mh_sample_host(sampler, &error);
    if (r == 0) {
        r = mh_herd_sample_cgroups(herd);
        error = r < 0 ? mh_format("cannot read the cgroups: %s", strerror(-r)) : NULL;
    }
    note_error(herd, error);
    if (r < 0)
        return false;
    mh_herd_recall_state(herd);
    /* Where the cycle's fixed work uses up the budget, cycles stretch, and the groups still get as much. */
    uint64_t fixed_usec = mh_cpu_usec() - started_usec + herd->budget.closing_usec;
    deadline_usec = MH_MAX(mh_excess(deadline_usec, herd->budget.closing_usec), mh_cpu_usec() + fixed_usec);
    mh_budget_note_sampling(herd, mh_sample_groups(sampler, deadline_usec));
    return true;
}

static bool keeps_to_policies(struct mh_action *action, void *context)
{
    struct mh_herd *herd = context;
    bool places =
        action->kind == MH_ACTION_CONFINE || mh_action_moves(action) || action->kind == MH_ACTION_TRACE;
    return !places || mh_heat_check_policies(&herd->sampler.meter, action->group, action->set);
}

/* Once the daemon is stopping, its main thread may be undoing the settings. */
static bool lock_settings(struct mh_herd *herd)
{
    pthread_mutex_lock(&herd->settings_lock);
    if (!herd->must_stop)
        return true;
    pthread_mutex_unlock(&herd->settings_lock);
    return false;
}

static void decide(struct mh_herd *herd, struct mh_plan *plan)
{
    if (!lock_settings(herd))
        return;
    mh_actor_claim(&herd->actor, &herd->sampler.model);
    pthread_mutex_unlock(&herd->settings_lock);
    mh_keeper_report(herd->keeper, &herd->sampler.model);
    mh_ahead_report(herd->ahead, &herd->sampler.model);
    mh_recorder_decide(herd->recorder, &herd->sampler.model, plan);
    mh_ahead_follow(&herd->ahead, &herd->root, &herd->fs, &herd->sampler.model);
}

static void change_settings(struct mh_herd *herd, struct mh_plan *plan, bool is_sampled)
{
    if (!lock_settings(herd)) {
        mh_plan_clear(plan);
        return;
    }
    enum mh_balancing_mode balancing = mh_config_daemon(herd->config)->balancing;
    if (balancing == MH_BALANCING_AUTO && !(is_sampled && herd->sampler.model.suspension.is_wanted))
        balancing = MH_BALANCING_LEAVE;
    if (!herd->dry_run && (!herd->is_paused || balancing == MH_BALANCING_LEAVE))
        mh_actor_set_balancing(&herd->actor, balancing);
    if (is_sampled)
        mh_actor_apply_settings(&herd->actor, &herd->sampler.model, plan);
    pthread_mutex_unlock(&herd->settings_lock);
}

void mh_herd_protect_again(struct mh_herd *herd)
{
    struct mh_model *model = &herd->sampler.model;
    MH_AUTO(mh_plan_clear) struct mh_plan plan = { 0 };
    herd->actor.shortage.has_call = false;
    mh_budget_charge(herd);
    mh_actor_make_amends(&herd->actor, model);
    /* Before the first cycle the model has no groups, and all would be undone. */
    if (!model->groups.count || herd->last_error || !lock_settings(herd))
        return;
    mh_actor_claim(&herd->actor, model);
    mh_policy_plan_protection(model, &plan);
    mh_actor_apply_settings(&herd->actor, model, &plan);
    pthread_mutex_unlock(&herd->settings_lock);
    MH_EACH(action, plan.actions)
        if (mh_actor_report(&herd->actor, model, action))
            mh_history_add(&herd->status.history, model, action);
    mh_budget_forgive(herd);
}

uint64_t mh_herd_interval_usec(const struct mh_herd *herd)
{
    const struct mh_daemon_settings *settings = mh_config_daemon(herd->config);
    return herd->sampler.model.is_hurried && !herd->last_error ? mh_short_interval_usec(settings)
                                                               : settings->interval_usec;
}

/* Returns what planning has cost. */
static uint64_t plan_and_act(struct mh_herd *herd, struct mh_plan *plan, bool is_sampled,
                             uint64_t sampling_usec)
{
    MH_AUTO(mh_close_fd) int acting_fd = mh_take_turn(herd->dir_fd, MH_ACTING_LOCK);
    uint64_t started_usec = mh_cpu_usec();
    mh_herd_read_pauses(herd);
    if (is_sampled)
        decide(herd, plan);
    uint64_t planning_usec = mh_cpu_usec() - started_usec;

    mh_plan_filter(plan, keeps_to_policies, herd);
    change_settings(herd, plan, is_sampled);
    if (is_sampled)
        mh_keeper_follow(herd->keeper, &herd->sampler.model, plan);
    MH_EACH(action, plan->actions)
        if (action->kind == MH_ACTION_TRACE && !action->dry_run)
            action->error = mh_trace_open(&herd->sampler.meter, action);

    mh_budget_charge(herd);
    uint64_t interval_usec = mh_herd_interval_usec(herd);
    uint64_t deadline_usec =
        MH_MAX(herd->sampler.model.now_usec + interval_usec, mh_now_usec() + interval_usec / 4);
    mh_herd_stream(herd, plan,
                   MH_MAX(deadline_usec, mh_budget_ready_usec(
                                             herd, mh_budget_for_selecting(sampling_usec + planning_usec))));
    mh_heat_flush_tlbs(&herd->sampler.meter);
    return planning_usec;
}

bool mh_herd_cycle(struct mh_herd *herd)
{
    struct mh_model *model = &herd->sampler.model;
    uint64_t started_usec = mh_cpu_usec();
    bool is_sampled = sample(herd);
    uint64_t sampled_usec = mh_cpu_usec();
    MH_AUTO(mh_plan_clear) struct mh_plan plan = { 0 };
    uint64_t planning_usec = plan_and_act(herd, &plan, is_sampled, sampled_usec - started_usec);

    uint64_t acted_usec = mh_cpu_usec();
    bool has_acted = false;
    MH_EACH(action, plan.actions) {
        if (mh_actor_report(&herd->actor, model, action))
            mh_history_add(&herd->status.history, model, action);
        mh_policy_review(model, action);
        has_acted |= !action->dry_run;
    }
    mh_recorder_end_cycle(&herd->recorder, model, &plan);
    if (is_sampled && herd->actor.retreat)
        mh_retreat_follow(herd->actor.retreat, model);
    mh_report_lacks(&herd->sampler, &herd->warned);
    bool owes_state = mh_herd_keep_state(herd);
    mh_herd_publish(herd);
    herd->budget.closing_usec = planning_usec + mh_cpu_usec() - acted_usec;

    size_t read_count = 0;
    MH_EACH_GROUP(group, model)
        read_count += !group->is_stale;
    mh_log_debug("cycle groups=%zu read=%zu actions=%zu sampling_usec=%" PRIu64 " acting_usec=%" PRIu64
                 " closing_usec=%" PRIu64,
                 model->groups.count, read_count, plan.actions.count, sampled_usec - started_usec,
                 acted_usec - sampled_usec - planning_usec, herd->budget.closing_usec);
    return !is_sampled || has_acted || model->is_hurried || herd->actor.journal.is_unsaved ||
           herd->status.cannot_write || owes_state;
}
