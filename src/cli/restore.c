#include "memherd/cli/cli.h"
#include "memherd/daemon/daemon.h"

int mh_cli_restore(int argc, char **argv)
{
    static const struct option options[] = { { 0 } };
    if (mh_cli_next_option(argc, argv, "", options) != -1 || !mh_cli_arguments_fit(argc, argv, 0))
        return MH_EXIT_USAGE;
    return mh_daemon_restore() < 0 ? MH_EXIT_FAILURE : MH_EXIT_OK;
}
