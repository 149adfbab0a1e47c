/* The commands, and what they share. */
#pragma once
#include "memherd/base/topology.h"
#include "memherd/kernel/cgroup.h"

#include <getopt.h>

struct json_object;

enum {
    MH_EXIT_OK,
    MH_EXIT_FAILURE,
    MH_EXIT_USAGE,
};

/* argv[0] is the command's name, and the result is the exit code. main answers --help before the call
 * and checks stdout after it. */
int mh_cli_advise(int argc, char **argv);
int mh_cli_check_config(int argc, char **argv);
int mh_cli_disable(int argc, char **argv);
int mh_cli_doctor(int argc, char **argv);
int mh_cli_enable(int argc, char **argv);
int mh_cli_explain(int argc, char **argv);
int mh_cli_inspect(int argc, char **argv);
int mh_cli_metrics(int argc, char **argv);
int mh_cli_pause(int argc, char **argv);
int mh_cli_replay(int argc, char **argv);
int mh_cli_restore(int argc, char **argv);
int mh_cli_standby(int argc, char **argv);
int mh_cli_resume(int argc, char **argv);
int mh_cli_run(int argc, char **argv);
int mh_cli_size(int argc, char **argv);
int mh_cli_status(int argc, char **argv);
int mh_cli_top(int argc, char **argv);
int mh_cli_topology(int argc, char **argv);
int mh_cli_warm(int argc, char **argv);

/* Says what is wrong and where the help is. `command` may be NULL. Returns MH_EXIT_USAGE. */
int mh_cli_usage_error(const char *command, const char *format, ...) MH_PRINTF(2);

/* No two of a command's options start with the same letter, and a name of one letter is a short option. Each
 * has one of the two pointers, which is set if it is given. */
struct mh_option_spec {
    const char *name;
    bool *is_given;
    const char **value;
};

/* Reads the options, which end with one that has no name. The arguments are then from `optind` on. Returns
 * whether all is well and there are no more than `most` of those; if not, it has said what is wrong. */
bool mh_cli_parse(int argc, char **argv, int most, const struct mh_option_spec *specs);

/* For a command without options, and for one whose only option is --json. */
bool mh_cli_takes_only(int argc, char **argv, int most);
bool mh_cli_takes_json(int argc, char **argv, int most, bool *as_json);

/* Opens a root, NULL for this host's, and reads its nodes. On failure it has said why, and returns a
 * negative errno. The root is the caller's to close either way. */
int mh_cli_read_machine(const char *sysroot, struct mh_root *root, struct mh_topology *topology);

/* Opens this host's cgroup v2 tree. A negative errno comes with the cause and its fix in *error, which
 * the caller frees. */
int mh_cli_open_cgroups(struct mh_cgroupfs *fs, char **error);

void mh_cli_print_json(struct json_object *json);
