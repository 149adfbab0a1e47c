/* The daemon's state as JSON. */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/base/json.h"
#include "memherd/report/figures.h"

#include <time.h>
#include <unistd.h>

/* What memherd has set, or has found already set, of the kind that it uses. */
static uint64_t protected_bytes(const struct mh_model *model, const struct mh_group *group)
{
    const struct mh_protection_value *values = model->cgroups.items[group->cgroup].protection;
    return MH_MIN(group->protect.granted_bytes,
                  MH_MAX(values[MH_MEMORY_MIN].current_bytes, values[MH_MEMORY_LOW].current_bytes));
}

uint64_t mh_herd_stamp_group(const struct mh_herd *herd, const struct mh_group *group)
{
    uint64_t stamp = mh_hash(protected_bytes(&herd->sampler.model, group)) ^ group->is_paused;
    stamp = mh_hash(mh_hash(stamp) ^ group->read_at_usec) ^ group->reclaim.unswappable_bytes;
    for (enum mh_duty duty = 0; duty < MH_DUTIES; duty++)
        stamp = mh_hash(stamp) ^ (uintptr_t)group->holding[duty];
    return stamp;
}

struct json_object *mh_herd_describe_group(const struct mh_herd *herd, const struct mh_group *group)
{
    const struct mh_model *model = &herd->sampler.model;
    struct json_object *object = mh_json_new();
    mh_json_set_text(object, "cgroup", group->path);
    mh_json_set_u64(object, "id", group->id);
    mh_json_set_text(object, "section", group->section);
    mh_json_set_bool(object, "dry_run", group->settings.dry_run);
    mh_json_set_bool(object, "paused", group->is_paused);
    mh_figures_of_group(model, group, object);
    mh_json_set_u64(object, "cold_age_usec", group->reclaim.cold_age_usec);
    mh_json_set_u64(object, "moved_bytes", group->moved_bytes);
    mh_json_set_u64(object, "reclaimed_bytes", group->reclaimed_bytes);
    mh_json_set_u64(object, "protected_bytes", protected_bytes(model, group));
    mh_json_set_u64(object, "unswappable_cold_bytes", group->reclaim.unswappable_bytes);
    mh_json_set_figure(object, "refault_bytes", group->has_counters, group->refault_bytes);
    mh_json_set_figure(object, "stall_usec", group->has_stall, group->stall_usec);

    struct mh_idset home = { 0 };
    MH_EACH(set, group->sets)
        if (set->placement.home)
            mh_idset_or(&home, set->placement.home);
    MH_AUTO(mh_freep) char *nodes = mh_topology_format(&model->topology, &home);
    mh_json_set_text(object, "home_nodes", *nodes ? nodes : NULL);

    struct json_object *actions = mh_json_set_object(object, "actions");
    mh_json_set_bool(actions, "place", group->settings.place != MH_PLACE_OFF);
    mh_json_set_bool(actions, "reclaim", group->settings.reclaim != MH_RECLAIM_OFF);
    mh_json_set_bool(actions, "protect", group->settings.protect != MH_PROTECT_OFF);

    struct json_object *holding = mh_json_set_object(object, "holding");
    for (enum mh_duty duty = 0; duty < MH_DUTIES; duty++)
        mh_json_set_text(holding, mh_duty_names[duty], group->holding[duty]);
    mh_history_describe_last(&herd->history, group->id, object);
    return object;
}

struct json_object *mh_herd_describe(const struct mh_herd *herd)
{
    const struct mh_model *model = &herd->sampler.model;
    struct json_object *json = mh_json_new();
    mh_json_set_int(json, "version", 1);
    mh_json_set_text(json, "memherd_version", MH_VERSION);
    mh_json_set_int(json, "pid", getpid());
    mh_json_set_text(json, "config", mh_config_path(herd->config));
    mh_json_set_bool(json, "dry_run", herd->dry_run);
    mh_json_set_text(json, "metrics_file", mh_config_daemon(herd->config)->metrics_file);
    mh_json_set_bool(json, "paused", herd->is_paused);
    mh_json_set_bool(json, "reload_failed", herd->reload_error);
    mh_json_set_u64(json, "cpu_usec", mh_process_cpu_usec());
    mh_json_set_u64(json, "updated_usec", mh_now_usec());
    mh_json_set_int(json, "updated_epoch_seconds", time(NULL));
    mh_json_set_u64(json, "interval_usec", mh_config_daemon(herd->config)->interval_usec);
    mh_json_set_bool(json, "budget_limited", model->now_usec < herd->budget.limited_until_usec);

    struct json_object *warnings = mh_json_set_array(json, "warnings");
    for (int lack = 0; lack < MH_HOST_LACKS; lack++)
        if (mh_herd_lack(herd, lack))
            mh_json_append_text(warnings, mh_herd_lack(herd, lack));
    if (herd->last_error)
        mh_json_append_text(warnings, herd->last_error);
    if (herd->reload_error)
        mh_json_append_text(warnings, herd->reload_error);

    struct json_object *nodes = mh_json_set_array(json, "nodes");
    for (int node = 0; node < model->topology.count; node++) {
        struct json_object *entry = mh_json_append_object(nodes);
        mh_json_set_int(entry, "id", model->topology.nodes[node].id);
        mh_json_set_u64(entry, "memory_bytes", model->nodes[node].memory.total_bytes);
        mh_json_set_u64(entry, "free_bytes", model->nodes[node].memory.free_bytes);
    }
    return json;
}
