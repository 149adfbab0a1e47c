/* Start-up and shut-down. */
#include "memherd/daemon/daemon.h"
#include "herd.h"
#include "memherd/base/clock.h"
#include "memherd/base/json.h"
#include "memherd/base/log.h"
#include "memherd/base/text.h"
#include "memherd/report/office.h"
#include "memherd/report/rundir.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define SUCCESSION_USEC (100 * MH_MSEC)
/* Longer than a daemon takes to hand over. */
#define LINGER_USEC (7 * MH_SEC)

static void close_herd(struct mh_herd *herd)
{
    mh_fleet_close(&herd->fleet);
    mh_recorder_freep(&herd->recorder);
    mh_actor_clear(&herd->actor);
    mh_sampler_close(&herd->sampler);
    mh_config_free(herd->config);
    mh_cgroupfs_close(&herd->fs);
    mh_root_close(&herd->root);
    mh_close_fd(&herd->wake_fd);
    mh_close_fd(&herd->dir_fd);
    mh_close_fd(&herd->lock_fd);
    mh_close_fd(&herd->guard_office_fd);
    mh_status_clear(&herd->status);
    free(herd->summary);
    free(herd->last_error);
    free(herd->reload_error);
}

/* In a rolling update the new pod starts first, and the old one hands over because it is there. If this one
 * is stopped just then, nobody else would undo the settings, so it lingers. Returns -ECANCELED for a stop. */
static int succeed(struct mh_herd *herd)
{
    MH_AUTO(mh_close_fd) int heir_fd = mh_office_take(MH_OFFICE_HEIR);
    int r = heir_fd < 0 ? heir_fd : -EBUSY;
    mh_log_event(MH_LOG_INFO, "wait reason=another_daemon_is_running");
    for (uint64_t until_usec = UINT64_MAX; r == -EBUSY;) {
        if (heir_fd >= 0 && mh_herd_is_told_to_stop()) {
            mh_close_fd(&heir_fd);
            until_usec = mh_now_usec() + LINGER_USEC;
        }
        if (mh_now_usec() > until_usec)
            return -ECANCELED;
        usleep(SUCCESSION_USEC);
        r = mh_rundir_lock(&herd->dir_fd, &herd->lock_fd);
    }
    return r;
}

int mh_open_host(const char *command, struct mh_root *root, struct mh_cgroupfs *fs)
{
    if (geteuid() != 0) {
        mh_log_error("%s needs root, as it reads and changes other processes' memory and settings: use sudo",
                     command);
        return -EPERM;
    }
    int r = mh_root_open("/", root);
    if (r == 0)
        r = mh_cgroupfs_open(root, fs);
    if (r == -ENOMEDIUM)
        mh_log_error(
            "this host has no cgroup v2: boot with systemd.unified_cgroup_hierarchy=1, or mount cgroup2");
    else if (r < 0)
        mh_log_error("cannot open the cgroup v2 tree: %s", strerror(-r));
    return r;
}

static int take_host(struct mh_herd *herd, const char *command)
{
    int r = mh_open_host(command, &herd->root, &herd->fs);
    if (r < 0)
        return r;
    r = mh_rundir_lock(&herd->dir_fd, &herd->lock_fd);
    if (r == -EBUSY && herd->fleet.watch)
        r = succeed(herd);
    if (r == -EBUSY)
        mh_log_error("another memherd is already running and holds the lock in %s: stop it first",
                     mh_rundir_path());
    else if (r < 0 && r != -ECANCELED)
        mh_log_error("cannot lock %s: %s", mh_rundir_path(), strerror(-r));
    if (r < 0)
        return r;
    r = mh_actor_init(&herd->actor, &herd->root, &herd->fs, herd->dir_fd);
    if (r < 0)
        mh_log_error("cannot read the boot id, which tells whether the journal is in force: %s",
                     strerror(-r));
    return r;
}

void mh_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* One arena for all threads, and large blocks straight from the kernel and back to it. */
static void keep_heap_small(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 256 * 1024);
}

static int open_sampler(struct mh_herd *herd)
{
    int r = mh_sampler_open(&herd->sampler, &herd->root, &herd->fs);
    if (r < 0) {
        mh_log_error("cannot open the kernel's tables of pages: %s", strerror(-r));
        return r;
    }
    mh_cgroup_watch_open(&herd->root, &herd->fs, &herd->sampler.watch);
    herd->sampler.meter.pace = mh_budget_pace;
    herd->sampler.meter.pace_context = herd;
    return 0;
}

static int open_recording(struct mh_herd *herd, const char *path)
{
    int r = mh_recorder_new(path, MH_RECORD_MOST_BYTES, &herd->recorder);
    if (r < 0)
        mh_log_error("cannot record to %s: %s", path,
                     r == -EEXIST ? "it exists; move it away, or give another name" : strerror(-r));
    return r;
}

static struct mh_herd closed_herd(void)
{
    return (struct mh_herd){ .root.fd = -1,
                             .dir_fd = -1,
                             .lock_fd = -1,
                             .wake_fd = -1,
                             .guard_office_fd = -1,
                             .settings_lock = PTHREAD_MUTEX_INITIALIZER };
}

static int run(const struct mh_run_options *options)
{
    MH_AUTO(close_herd) struct mh_herd herd = closed_herd();
    bool dry_run = options->dry_run;
    herd.config_path = options->config_path;
    herd.dry_run = dry_run;
    mh_herd_take_signals();
    mh_raise_file_limit();
    keep_heap_small();

    MH_AUTO(mh_freep) char *error = NULL;
    int r = mh_config_load(herd.config_path, &herd.config, &error);
    if (r < 0) {
        mh_log_error("%s", error);
        return r;
    }
    r = options->node ? mh_fleet_open(&herd, options->node) : 0;
    mh_fleet_config_has_changed(&herd);
    if (r == 0)
        r = take_host(&herd, "run");
    if (r == -ECANCELED)
        return 0;
    if (r == 0 && options->record_path)
        r = open_recording(&herd, options->record_path);
    if (r == 0)
        r = dry_run ? mh_herd_decline_leftovers(&herd) : mh_herd_adopt_leftovers(&herd);
    if (r == 0)
        r = open_sampler(&herd);
    if (r < 0)
        return r;

    MH_AUTO(mh_freep) char *path = mh_text_field(mh_config_path(herd.config));
    mh_log_event(MH_LOG_INFO, "start version=%s config=%s%s", MH_VERSION, path,
                 dry_run ? " dry_run=yes" : "");
    mh_status_inherit(&herd.status, herd.dir_fd);
    herd.actor.retreat = dry_run ? NULL : mh_retreat_new(&herd.root, herd.dir_fd, &herd.actor.guard);
    herd.keeper = mh_keeper_new(&herd.actor);
    r = mh_herd_serve(&herd);
    mh_keeper_free(MH_TAKE(herd.keeper));
    int end_result = r == 0 && herd.hands_over ? mh_herd_hand_over(&herd) : mh_herd_stop(&herd);
    return r < 0 ? r : end_result;
}

int mh_daemon_run(const struct mh_run_options *options)
{
    int r = run(options);
    /* A pod has no unit that undoes what an earlier daemon has left. */
    MH_AUTO(mh_json_freep) struct json_object *status = NULL;
    bool is_alive = false;
    if (r < 0 && options->node && mh_rundir_read_status(&status, &is_alive) == 0 && !is_alive)
        mh_daemon_restore();
    return r;
}

int mh_daemon_restore(void)
{
    MH_AUTO(close_herd) struct mh_herd herd = closed_herd();
    size_t count = 0;
    int r = take_host(&herd, "restore");
    if (r == 0)
        r = mh_herd_undo_leftovers(&herd, &count);
    if (r < 0)
        return r;
    mh_heat_clear_leftovers(&herd.root);
    herd.actor.retreat = mh_retreat_new(&herd.root, herd.dir_fd, &herd.actor.guard);
    mh_retreat_end(herd.actor.retreat);
    mh_herd_drop_state(&herd);
    mh_status_inherit(&herd.status, herd.dir_fd);
    mh_status_withdraw(&herd.status, herd.dir_fd);
    if (count)
        printf("Restored %zu setting%s.\n", count, count == 1 ? "" : "s");
    else
        puts("Nothing to restore.");
    return 0;
}
