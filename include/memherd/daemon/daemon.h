#pragma once
#include <stdbool.h>

struct mh_run_options {
    const char *config_path; /* NULL for the default file */
    const char *record_path; /* NULL for no recording */
    const char *node;        /* Kubernetes's name for this host, or NULL */
    bool dry_run;
};

/* Runs the daemon until SIGTERM or SIGINT. Returns 0, or a negative errno after it has said what went wrong.
 */
int mh_daemon_run(const struct mh_run_options *options);

/* Undoes what a dead daemon left behind. Returns as mh_daemon_run does. */
int mh_daemon_restore(void);

/* Waits until no daemon guards the protection, and does so itself until one does. Returns likewise. */
int mh_daemon_stand_by(void);
