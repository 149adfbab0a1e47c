/* What `enable` and `disable` share. */
#pragma once
#include <stdbool.h>

struct mh_opt_request {
    const char *name;        /* the CGROUP argument */
    const char *section;     /* NULL to opt out */
    const char *config_path; /* of --config, or NULL */
    bool runtime;
};

/* Takes the CGROUP argument that follows the options, and records the choice. Returns the exit code. */
int mh_cli_opt(int argc, char **argv, struct mh_opt_request *request);
