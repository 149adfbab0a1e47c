#include "memherd/base/log.h"
#include "memherd/cli/cli.h"
#include "memherd/daemon/daemon.h"

int mh_cli_restore(int argc, char **argv)
{
    if (!mh_cli_takes_only(argc, argv, 0))
        return MH_EXIT_USAGE;
    mh_log_prefer_journal();
    return mh_daemon_restore() < 0 ? MH_EXIT_FAILURE : MH_EXIT_OK;
}
