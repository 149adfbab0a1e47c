/* Publishes the daemon's state. */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/base/json.h"
#include "memherd/base/log.h"
#include "memherd/daemon/figures.h"
#include "memherd/daemon/rundir.h"

#include <string.h>
#include <unistd.h>

/* What memherd has set, or has found already set, of the kind that it uses. */
static uint64_t protected_bytes(const struct mh_model *model, const struct mh_group *group)
{
    const struct mh_protection_value *values = model->cgroups.items[group->cgroup].protection;
    return MH_MIN(group->protect.granted_bytes,
                  MH_MAX(values[MH_MEMORY_MIN].current_bytes, values[MH_MEMORY_LOW].current_bytes));
}

static void add_group(const struct mh_model *model, const struct mh_group *group, struct json_object *object)
{
    mh_json_set_text(object, "cgroup", group->path);
    mh_json_set_text(object, "section", group->section);
    mh_json_set_bool(object, "dry_run", group->settings.dry_run);
    mh_figures_of_group(model, group, object);
    mh_json_set_u64(object, "cold_age_usec", group->reclaim.cold_age_usec);
    mh_json_set_u64(object, "moved_bytes", group->moved_bytes);
    mh_json_set_u64(object, "reclaimed_bytes", group->reclaimed_bytes);
    mh_json_set_u64(object, "protected_bytes", protected_bytes(model, group));

    struct mh_idset home = { 0 };
    MH_EACH(set, group->sets)
        mh_idset_or(&home, &set->placement.home);
    MH_AUTO(mh_freep) char *nodes = mh_topology_format(&model->topology, &home);
    mh_json_set_text(object, "home_nodes", *nodes ? nodes : NULL);

    struct json_object *holding = mh_json_set_object(object, "holding");
    mh_json_set_text(holding, "place", group->holding[MH_DUTY_PLACE]);
    mh_json_set_text(holding, "reclaim", group->holding[MH_DUTY_RECLAIM]);
    mh_json_set_text(holding, "protect", group->holding[MH_DUTY_PROTECT]);
}

void mh_herd_publish(struct mh_herd *herd)
{
    const struct mh_model *model = &herd->sampler.model;
    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_new();
    mh_json_set_int(json, "version", 1);
    mh_json_set_int(json, "pid", getpid());
    mh_json_set_text(json, "config", mh_config_path(herd->config));
    mh_json_set_bool(json, "dry_run", herd->dry_run);
    mh_json_set_u64(json, "updated_usec", mh_now_usec());
    mh_json_set_u64(json, "interval_usec", mh_config_daemon(herd->config)->interval_usec);
    mh_json_set_bool(json, "budget_limited", model->now_usec < herd->budget_limited_until_usec);

    struct json_object *warnings = mh_json_set_array(json, "warnings");
    for (int lack = 0; lack < MH_HOST_LACKS; lack++)
        if (mh_herd_lack(herd, lack))
            mh_json_append_text(warnings, mh_herd_lack(herd, lack));
    if (herd->last_error)
        mh_json_append_text(warnings, herd->last_error);

    struct json_object *nodes = mh_json_set_array(json, "nodes");
    for (int node = 0; node < model->topology.count; node++) {
        struct json_object *entry = mh_json_append_object(nodes);
        mh_json_set_int(entry, "id", model->topology.nodes[node].id);
        mh_json_set_u64(entry, "memory_bytes", model->nodes[node].memory.total_bytes);
        mh_json_set_u64(entry, "free_bytes", model->nodes[node].memory.free_bytes);
    }

    struct json_object *groups = mh_json_set_array(json, "groups");
    MH_EACH_GROUP(group, model)
        add_group(model, group, mh_json_append_object(groups));

    MH_AUTO(mh_freep) char *text = mh_json_format(json);
    int r = mh_rundir_publish(herd->dir_fd, MH_STATUS_FILE, text);
    if (r < 0 && !herd->cannot_publish)
        mh_log_warn("cannot write %s/%s: %s", mh_rundir_path(), MH_STATUS_FILE, strerror(-r));
    herd->cannot_publish = r < 0;
}

void mh_herd_withdraw_status(const struct mh_herd *herd)
{
    unlinkat(herd->dir_fd, MH_STATUS_FILE, 0);
}
