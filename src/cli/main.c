#include "memherd/base/log.h"
#include "memherd/base/spelling.h"
#include "memherd/cli/cli.h"
#include "memherd/config/config.h"
#include "memherd/kernel/walk.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#define CGROUP_HELP                                                                   \
    "CGROUP is a path below the cgroup root, the name of a systemd unit, a VM or a\n" \
    "container, a container's short id, or NAMESPACE/POD[/CONTAINER].\n"
#define CONFIG_HELP "  --config FILE  the configuration, if no daemon is running\n"
#define JSON_HELP "  --json         print JSON, with sizes in bytes\n"
#define SYSROOT_HELP "  --sysroot DIR  read a copy of another machine's proc and sys folders\n"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *arguments;
    const char *summary;
    const char *details;
} commands[] = {
    { "run", mh_cli_run,
      " [--config FILE] [--dry-run] [--record FILE] [--verbose]\n"
      "                   [--kubernetes-node NAME]",
      "Run the daemon in the foreground",
      "SIGHUP reloads the configuration. SIGTERM undoes every setting and exits.\n"
      "SIGUSR2 exits, and leaves the settings and what was learned to the next daemon.\n\n"
      "  --config FILE  read FILE, not " MH_DEFAULT_CONFIG "\n"
      "  --dry-run      decide and report, but change nothing\n"
      "  --record FILE  write each cycle to this new file, up to 256 MiB, for replay\n"
      "  --verbose      log debug lines too\n"
      "  --kubernetes-node NAME\n"
      "                 from a pod, follow the annotations of that node's pods\n" },
    { "status", mh_cli_status, " [--json]", "Show each managed group and what the daemon did to it",
      "Exits with 1 if no daemon is running.\n\n" JSON_HELP },
    { "top", mh_cli_top, "", "Show the same live, with bars and the ages of memory",
      "The arrow keys choose a group, s changes the order, and q quits.\n"
      "In a pipe it prints one plain screen.\n" },
    { "explain", mh_cli_explain, " CGROUP", "Say what was done to a group, and why no more is", CGROUP_HELP },
    { "doctor", mh_cli_doctor, " [--json]", "Check what this host supports, and what conflicts",
      "Needs no root and changes nothing. Each finding comes with its fix.\n\n"
      "  --json         print JSON\n" },
    { "inspect", mh_cli_inspect, " PID|CGROUP [--seconds N] [--json]",
      "Measure where a job's memory is and how much of it is hot",
      "Needs no daemon and changes nothing.\n" CGROUP_HELP "\n"
      "  --seconds N    watch for this long\n" JSON_HELP },
    { "size", mh_cli_size, " [CGROUP] [--seconds N] [--json]", "Say how much memory a workload needs",
      "Takes the daemon's curve, or else measures by itself, and changes nothing.\n"
      "Without CGROUP it lists all managed groups.\n" CGROUP_HELP "\n"
      "  --seconds N    watch for this long, unless the daemon already does (60)\n" JSON_HELP },
    { "enable", mh_cli_enable, " CGROUP [--as GROUP] [--runtime] [--config FILE]", "Opt a cgroup in",
      CGROUP_HELP "The choice wins over globs, and outlasts a restart of the unit, VM or host.\n\n"
                  "  --as GROUP     use the settings of [group GROUP], not of the section that\n"
                  "                 matches it, or else of [group default]\n"
                  "  --runtime      only for as long as this cgroup exists\n" CONFIG_HELP },
    { "disable", mh_cli_disable, " CGROUP [--runtime] [--config FILE]", "Opt a cgroup out",
      CGROUP_HELP "The choice wins over globs, and outlasts a restart of the unit, VM or host.\n\n"
                  "  --runtime      only for as long as this cgroup exists\n" CONFIG_HELP },
    { "pause", mh_cli_pause, " [CGROUP]", "Hold all action, on one cgroup or on all",
      "Returns once the daemon has stopped acting. Its settings stay in force.\n" CGROUP_HELP },
    { "resume", mh_cli_resume, " [CGROUP]", "End a pause",
      "Ends only the pause that was given the same argument.\n" CGROUP_HELP },
    { "warm", mh_cli_warm, " [CGROUP]", "Bring memory back from the swap, for one cgroup or for all groups",
      "Returns when it is back. Reclaim then waits for one cold age.\n" CGROUP_HELP },
    { "check-config", mh_cli_check_config, " [FILE] [--matches] [--quiet]",
      "Check a configuration and print its effective settings",
      "Reads FILE (" MH_DEFAULT_CONFIG ") and conf.d/*.conf beside it.\n\n"
      "  --matches      list the cgroups that it takes, in place of the settings\n"
      "  --quiet        print only errors and warnings\n" },
    { "metrics", mh_cli_metrics, "", "Print the status in Prometheus's text format",
      "With no daemon it prints memherd_up 0.\n" },
    { "topology", mh_cli_topology, " [--sysroot DIR] [--json]",
      "Show the NUMA nodes with their CPUs, memory and distances", SYSROOT_HELP JSON_HELP },
    { "advise", mh_cli_advise, " -w NCPUS[:MB] [--sysroot DIR]", "Print the best nodes for a new job",
      "Needs no daemon. Called under the name numad, memherd runs this command.\n\n"
      "  -w NCPUS[:MB]  the job's CPUs, which may be a fraction, and memory in MiB\n" SYSROOT_HELP },
    { "replay", mh_cli_replay, " FILE [--json]", "Decide again from what run --record wrote",
      "Needs no root and reads nothing of this host. Exits with 3 if an action\n"
      "differs from the recorded one, and with 1 if the file is damaged.\n\n" JSON_HELP },
    { "restore", mh_cli_restore, "", "Undo the settings that a dead daemon left behind",
      "Reclaimed pages stay where they are, and so do moved ones, unless tasks are\n"
      "bound to their node.\n" },
    { "standby", mh_cli_standby, "", "Guard memory.min whenever no daemon runs",
      "Runs until it is stopped. The service and the Helm chart start it themselves.\n" },
};

static int print_overview(void)
{
    puts("Usage: memherd COMMAND [ARGUMENT...]\n\n"
         "Keeps the hot memory of chosen cgroups on the NUMA node that uses it, reclaims\n"
         "their cold memory and protects their working sets.\n");
    for (size_t i = 0; i < MH_COUNT(commands); i++)
        printf("  %-14s%s\n", commands[i].name, commands[i].summary);
    puts("\n  --help        Show this text; after a command, its options\n"
         "  --version     Show the version\n\n"
         "Exit status: 0 on success, 1 on failure, 2 for wrong usage.");
    return MH_EXIT_OK;
}

static int print_help(const struct command *command)
{
    printf("Usage: memherd %s%s\n\n%s.\n\n%s", command->name, command->arguments, command->summary,
           command->details);
    return MH_EXIT_OK;
}

static bool is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

/* NULL after a message. */
static const struct command *find_command(const char *name)
{
    struct mh_spelling spelling = { .typed = name };
    for (size_t i = 0; i < MH_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
        mh_spelling_offer(&spelling, commands[i].name);
    }
    if (*name == '-')
        mh_cli_usage_error(NULL, "a command must come before %s", name);
    else if (spelling.distance <= 2)
        mh_cli_usage_error(NULL, "unknown command \"%s\"; did you mean \"%s\"?", name, spelling.nearest);
    else
        mh_cli_usage_error(NULL, "unknown command \"%s\"", name);
    return NULL;
}

static int run_command(int argc, char **argv, bool help)
{
    const struct command *command = find_command(argv[0]);
    if (!command)
        return MH_EXIT_USAGE;
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        help |= is_help(argv[i]);
    return help ? print_help(command) : command->run(argc, argv);
}

static int dispatch(int argc, char **argv)
{
    static char advise[] = "advise";
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        puts("memherd " MH_VERSION);
        return MH_EXIT_OK;
    }
    if (argc > 0 && strcmp(program_invocation_short_name, "numad") == 0) {
        argv[0] = advise;
        return run_command(argc, argv, false);
    }
    if (argc < 2)
        return mh_cli_usage_error(NULL, "no command given");
    if (is_help(argv[1]) || strcmp(argv[1], "help") == 0)
        return argc == 2 ? print_overview() : run_command(argc - 2, argv + 2, true);
    return run_command(argc - 1, argv + 1, false);
}

int main(int argc, char **argv)
{
    /* For the width of characters in tables. Numbers and messages stay as in the C locale. */
    setlocale(LC_CTYPE, "");
    struct mh_daemon_settings defaults = { 0 };
    mh_config_defaults(&defaults, &(struct mh_group_settings){ 0 });
    mh_walk_set_limit(defaults.max_stall_usec);
    int status = dispatch(argc, argv);

    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    mh_log_error("cannot write to standard output: %s", strerror(errno ? errno : EIO));
    return MH_EXIT_FAILURE;
}
