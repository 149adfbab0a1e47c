/* The file for node_exporter's textfile collector. */
#include "herd.h"
#include "memherd/base/json.h"
#include "memherd/base/log.h"
#include "memherd/base/replace.h"
#include "memherd/report/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int write_file(const char *path, const char *text)
{
    const char *name = strrchr(path, '/');
    if (!name++)
        return -EINVAL;
    MH_AUTO(mh_freep) char *folder = mh_format("%.*s", (int)(name - path), path);
    MH_AUTO(mh_close_fd) int dir_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return dir_fd < 0 ? -errno : mh_replace_file(dir_fd, name, text, false);
}

static char *format(struct mh_herd *herd, struct json_object *status)
{
    struct mh_metrics *metrics = mh_metrics_start();
    MH_EACH(bulletin, herd->bulletins) {
        MH_AUTO(mh_json_freep) struct json_object *group = mh_json_parse(bulletin->text);
        mh_metrics_add_group(metrics, group);
        mh_budget_pace(herd);
    }
    return mh_metrics_finish(metrics, status);
}

void mh_herd_write_metrics(struct mh_herd *herd, struct json_object *status)
{
    const char *path = mh_config_daemon(herd->config)->metrics_file;
    /* A collector would go on serving the file of an earlier configuration. */
    if (herd->metrics_path && (!path || strcmp(path, herd->metrics_path) != 0)) {
        unlink(herd->metrics_path);
        mh_freep(&herd->metrics_path);
    }
    MH_AUTO(mh_freep) char *text = path ? format(herd, status) : NULL;
    int r = path ? write_file(path, text) : 0;
    if (r < 0 && !herd->cannot_write_metrics)
        mh_log_warn("cannot write metrics_file %s: %s", path, strerror(-r));
    herd->cannot_write_metrics = r < 0;
    if (path && r == 0 && !herd->metrics_path)
        herd->metrics_path = mh_strdup(path);
}

void mh_withdraw_metrics(const char *path)
{
    MH_AUTO(mh_freep) char *text = mh_metrics_format(NULL);
    write_file(path, text);
}
