/* Publishes the daemon's state. */
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/base/json.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/daemon/figures.h"
#include "memherd/daemon/metrics.h"
#include "memherd/daemon/rundir.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <time.h>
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
        mh_idset_or(&home, &set->placement.home);
    MH_AUTO(mh_freep) char *nodes = mh_topology_format(&model->topology, &home);
    mh_json_set_text(object, "home_nodes", *nodes ? nodes : NULL);

    struct json_object *actions = mh_json_set_object(object, "actions");
    mh_json_set_bool(actions, "place", group->settings.place != MH_PLACE_OFF);
    mh_json_set_bool(actions, "reclaim", group->settings.reclaim != MH_RECLAIM_OFF);
    mh_json_set_bool(actions, "protect", group->settings.protect != MH_PROTECT_OFF);

    struct json_object *holding = mh_json_set_object(object, "holding");
    for (enum mh_duty duty = 0; duty < MH_DUTIES; duty++)
        mh_json_set_text(holding, mh_duty_names[duty], group->holding[duty]);
}

static struct json_object *describe(const struct mh_herd *herd)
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
    mh_json_set_bool(json, "budget_limited", model->now_usec < herd->budget_limited_until_usec);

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

    struct json_object *groups = mh_json_set_array(json, "groups");
    MH_EACH_GROUP(group, model) {
        struct json_object *object = mh_json_append_object(groups);
        add_group(model, group, object);
        mh_history_describe_last(&herd->history, group->id, object);
    }
    return json;
}

/* `path` is absolute, and `status` NULL once the daemon has gone. */
static int write_metrics(const char *path, struct json_object *status)
{
    const char *name = strrchr(path, '/');
    if (!name++)
        return -EINVAL;
    MH_AUTO(mh_freep) char *folder = mh_format("%.*s", (int)(name - path), path);
    MH_AUTO(mh_close_fd) int dir_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return -errno;
    MH_AUTO(mh_freep) char *text = mh_metrics_format(status);
    return mh_replace_file(dir_fd, name, text, false);
}

static void publish_metrics(struct mh_herd *herd, struct json_object *status)
{
    const char *path = mh_config_daemon(herd->config)->metrics_file;
    /* A collector would go on serving the file of an earlier configuration. */
    if (herd->metrics_path && (!path || strcmp(path, herd->metrics_path) != 0)) {
        unlink(herd->metrics_path);
        mh_freep(&herd->metrics_path);
    }
    int r = path ? write_metrics(path, status) : 0;
    if (r < 0 && !herd->cannot_write_metrics)
        mh_log_warn("cannot write metrics_file %s: %s", path, strerror(-r));
    herd->cannot_write_metrics = r < 0;
    if (path && r == 0 && !herd->metrics_path)
        herd->metrics_path = mh_strdup(path);
}

void mh_herd_publish(struct mh_herd *herd)
{
    const struct mh_model *model = &herd->sampler.model;
    mh_history_publish(&herd->history, model, herd->dir_fd);
    MH_AUTO(mh_json_freep) struct json_object *json = describe(herd);
    MH_AUTO(mh_freep) char *text = mh_json_format(json);
    int r = mh_rundir_publish(herd->dir_fd, MH_STATUS_FILE, text);
    if (r < 0 && !herd->cannot_publish)
        mh_log_warn("cannot write %s/%s: %s", mh_rundir_path(), MH_STATUS_FILE, strerror(-r));
    herd->cannot_publish = r < 0;
    publish_metrics(herd, json);

    /* The service counts as started only once there is a status to show. */
    size_t summary = 2 * model->groups.count + herd->is_paused + 1;
    if (summary != herd->notified_summary && !herd->must_stop)
        sd_notifyf(0, "READY=1\nSTATUS=Managing %zu group%s%s", model->groups.count,
                   model->groups.count == 1 ? "" : "s", herd->is_paused ? ", paused" : "");
    herd->notified_summary = summary;
}

void mh_herd_withdraw_status(const struct mh_herd *herd)
{
    /* `restore` reads no configuration, so it goes by the dead daemon's last word. */
    MH_AUTO(mh_json_freep) struct json_object *status = NULL;
    bool is_alive = false;
    mh_rundir_read_status(&status, &is_alive);
    const char *path = herd->metrics_path ? herd->metrics_path : mh_json_get_text(status, "metrics_file");
    if (path)
        write_metrics(path, NULL);
    unlinkat(herd->dir_fd, MH_STATUS_FILE, 0);
    mh_history_withdraw(herd->dir_fd);
}
