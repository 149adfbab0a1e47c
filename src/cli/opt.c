#include "opt.h"
#include "memherd/base/json.h"
#include "memherd/base/log.h"
#include "memherd/cli/cli.h"
#include "memherd/cli/resolve.h"
#include "memherd/daemon/choices.h"
#include "memherd/daemon/config.h"
#include "memherd/daemon/rundir.h"
#include "published.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The value to record: the section as the configuration spells it, or MH_OPT_OUT. */
static int find_section(const char *config_path, const char *wanted, char **section, char **error)
{
    if (!wanted) {
        if (config_path && access(config_path, F_OK) < 0) {
            int r = -errno;
            *error = mh_format("%s: %s", config_path, strerror(-r));
            return r;
        }
        *section = mh_strdup(MH_OPT_OUT);
        return 0;
    }
    struct mh_config *config = NULL;
    int r = mh_config_load(config_path, &config, error);
    if (r < 0)
        return r;
    const char *name = mh_config_section(config, wanted);
    if (name)
        *section = mh_strdup(name);
    else
        *error = mh_format("there is no [group %s] in %s or its conf.d", wanted, mh_config_path(config));
    mh_config_free(config);
    return *section ? 0 : -ENOENT;
}

static int write_attribute(const struct mh_cgroupfs *fs, const char *cgroup, const char *value, char **error)
{
    int r = mh_cgroup_write_attribute(fs, cgroup, value);
    if (r < 0)
        *error = mh_format("cannot change the trusted.memherd attribute of %s: %s%s", cgroup, strerror(-r),
                           r == -EPERM || r == -EACCES ? "; run this as root" : "");
    return r;
}

/* An earlier --runtime choice would hide the stored one, so it goes, and comes back if storing fails. */
static int store(const struct mh_cgroupfs *fs, const char *config_path, const char *cgroup,
                 const char *section, char **error)
{
    MH_AUTO(mh_freep) char *attribute = NULL;
    mh_cgroup_read_attribute(fs, cgroup, &attribute);
    int r = attribute ? write_attribute(fs, cgroup, NULL, error) : 0;
    if (r < 0)
        return r;
    r = mh_choices_store(config_path, cgroup, section, error);
    if (r < 0 && attribute)
        mh_cgroup_write_attribute(fs, cgroup, attribute);
    return r;
}

static int record(const struct mh_opt_request *request, const char *config_path, char **error)
{
    MH_AUTO(mh_freep) char *section = NULL;
    MH_AUTO(mh_cgroupfs_close) struct mh_cgroupfs fs = { 0 };
    /* A unit that opts itself in must start even while the configuration is broken. */
    if (request->runtime && request->section && !strcmp(request->section, MH_DEFAULT_SECTION))
        section = mh_strdup(MH_DEFAULT_SECTION);
    int r = section ? 0 : find_section(config_path, request->section, &section, error);
    if (r == 0)
        r = mh_cli_open_cgroups(&fs, error);
    if (r < 0)
        return r;

    /* A stored choice can be changed while its unit or VM is stopped. */
    MH_AUTO(mh_freep) char *cgroup = NULL;
    r = mh_cli_resolve_cgroup(&fs, request->name, &cgroup, error);
    if (r == -ESRCH && !request->runtime)
        cgroup = mh_choices_find(config_path, request->name);
    if (!cgroup)
        return r;
    mh_freep(error);

    r = request->runtime ? write_attribute(&fs, cgroup, section, error)
                         : store(&fs, config_path, cgroup, section, error);
    if (r < 0)
        return r;
    MH_AUTO(mh_freep) char *file = mh_choices_path(config_path);
    mh_log_info("%s %s%s%s, %s%s.", request->section ? "Enabled" : "Disabled", cgroup,
                request->section ? " as " : "", request->section ? section : "",
                request->runtime ? "for as long as the cgroup exists" : "in ", request->runtime ? "" : file);
    return 0;
}

static bool is_same_path(const char *a, const char *b)
{
    MH_AUTO(mh_freep) char *real_a = realpath(a, NULL);
    MH_AUTO(mh_freep) char *real_b = realpath(b, NULL);
    return strcmp(real_a ? real_a : a, real_b ? real_b : b) == 0;
}

int mh_cli_opt(int argc, char **argv, struct mh_opt_request *request)
{
    if (optind == argc)
        return mh_cli_usage_error(argv[0], "%s needs a cgroup or a unit", argv[0]);
    if (!mh_cli_arguments_fit(argc, argv, 1))
        return MH_EXIT_USAGE;
    request->name = argv[optind];

    MH_AUTO(mh_published_clear) struct mh_published published;
    mh_published_read(&published);
    const char *running = published.is_alive ? mh_json_get_text(published.status, "config") : NULL;
    if (running && request->config_path && !is_same_path(running, request->config_path))
        mh_log_warn("using %s, which the running daemon reads, and not %s", running, request->config_path);
    const char *config_path = running ? running : request->config_path;
    if (config_path && strcmp(config_path, MH_DEFAULT_CONFIG) == 0)
        config_path = NULL;

    MH_AUTO(mh_freep) char *error = NULL;
    if (record(request, config_path, &error) < 0) {
        mh_log_error("%s", error);
        return MH_EXIT_FAILURE;
    }
    mh_rundir_nudge();
    if (!running)
        mh_log_info("No daemon is running; this takes effect when one starts.");
    return MH_EXIT_OK;
}
