#include "memherd/base/log.h"
#include "memherd/cli/cli.h"
#include "memherd/daemon/daemon.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* It is not restarted in an upgrade, and has to read the journal of the daemon that has just taken over. */
int mh_cli_standby(int argc, char **argv)
{
    if (!mh_cli_takes_only(argc, argv, 0))
        return MH_EXIT_USAGE;
    mh_log_prefer_journal();
    if (mh_daemon_stand_by() < 0)
        return MH_EXIT_FAILURE;
    execlp(program_invocation_name, program_invocation_name, "standby", NULL);
    mh_log_error("cannot run %s again: %s", program_invocation_name, strerror(errno));
    return MH_EXIT_FAILURE;
}
