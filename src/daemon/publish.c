/* Tells the run folder and systemd how things stand. */
#include "herd.h"
#include "memherd/base/buffer.h"
#include "memherd/base/json.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/report/rundir.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static void clear_bulletins(struct mh_herd *herd)
{
    MH_EACH(bulletin, herd->bulletins)
        free(bulletin->text);
    MH_CLEAR(herd->bulletins);
}

static void update_bulletins(struct mh_herd *herd)
{
    __typeof__(herd->bulletins) bulletins = { 0 };
    MH_EACH_GROUP(group, &herd->sampler.model) {
        struct mh_bulletin bulletin = { .group_id = group->id, .stamp = mh_herd_stamp_group(herd, group) };
        struct mh_bulletin *known = MH_FIND(herd->bulletins, &group->id, mh_compare_u64);
        if (known && known->stamp == bulletin.stamp && group->is_stale) {
            bulletin.text = MH_TAKE(known->text);
        } else {
            if (known)
                mh_freep(&known->text);
            MH_AUTO(mh_json_freep) struct json_object *object = mh_herd_describe_group(herd, group);
            bulletin.text = mh_strdup(mh_json_spell(object));
            mh_budget_pace(herd);
        }
        MH_PUSH(bulletins, bulletin);
    }
    clear_bulletins(herd);
    herd->bulletins = bulletins;
}

static void write_status(struct mh_herd *herd, struct json_object *status)
{
    struct mh_buffer buffer;
    mh_json_put_start(mh_buffer_start(&buffer), status);
    MH_AUTO(mh_freep) char *start = mh_buffer_finish(&buffer);
    MH_ARRAY(const char *) parts = { 0 };
    MH_PUSH(parts, start);
    MH_PUSH(parts, "\"groups\":[");
    MH_EACH(bulletin, herd->bulletins) {
        MH_PUSH(parts, bulletin == herd->bulletins.items ? "" : ",");
        MH_PUSH(parts, bulletin->text);
    }
    MH_PUSH(parts, "]}\n");

    int r = herd->cannot_publish || !herd->summary ? mh_rundir_sign(herd->lock_fd) : 0;
    if (r == 0)
        r = mh_replace_with_parts(herd->dir_fd, MH_STATUS_FILE, parts.items, parts.count, false);
    MH_CLEAR(parts);
    if (r < 0 && !herd->cannot_publish)
        mh_log_warn("cannot write %s/%s: %s", mh_rundir_path(), MH_STATUS_FILE, strerror(-r));
    herd->cannot_publish = r < 0;
}

/* The service counts as started only once there is a status to show. */
static void notify(struct mh_herd *herd)
{
    size_t count = herd->sampler.model.groups.count;
    char *summary =
        mh_format("Managing %zu group%s%s", count, count == 1 ? "" : "s", herd->is_paused ? ", paused" : "");
    if ((!herd->summary || strcmp(summary, herd->summary) != 0) && !herd->must_stop)
        sd_notifyf(0, "READY=1\nSTATUS=%s", summary);
    free(herd->summary);
    herd->summary = summary;
}

void mh_herd_publish(struct mh_herd *herd)
{
    mh_history_publish(&herd->history, &herd->sampler.model, herd->dir_fd);
    update_bulletins(herd);
    MH_AUTO(mh_json_freep) struct json_object *status = mh_herd_describe(herd);
    write_status(herd, status);
    mh_herd_write_metrics(herd, status);
    notify(herd);
}

/* By the last word of the daemon that published before. The caller frees it. */
static char *published_metrics_path(void)
{
    MH_AUTO(mh_json_freep) struct json_object *status = NULL;
    bool is_alive = false;
    mh_rundir_read_status(&status, &is_alive);
    const char *path = mh_json_get_text(status, "metrics_file");
    return path ? mh_strdup(path) : NULL;
}

void mh_herd_inherit_published(struct mh_herd *herd)
{
    herd->metrics_path = published_metrics_path();
    mh_history_withdraw(herd->dir_fd);
}

void mh_herd_withdraw_status(const struct mh_herd *herd)
{
    /* `restore` reads no configuration. */
    MH_AUTO(mh_freep) char *last_path = herd->config ? NULL : published_metrics_path();
    const char *path = herd->config ? herd->metrics_path : last_path;
    if (path)
        mh_withdraw_metrics(path);
    unlinkat(herd->dir_fd, MH_STATUS_FILE, 0);
    mh_history_withdraw(herd->dir_fd);
}

void mh_herd_forget_published(struct mh_herd *herd)
{
    mh_history_clear(&herd->history);
    clear_bulletins(herd);
    mh_freep(&herd->summary);
    mh_freep(&herd->metrics_path);
}
