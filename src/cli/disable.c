#include "memherd/cli/cli.h"
#include "opt.h"

int mh_cli_disable(int argc, char **argv)
{
    static const struct option options[] = {
        { "config", required_argument, NULL, 'c' },
        { "runtime", no_argument, NULL, 'r' },
        { 0 },
    };
    struct mh_opt_request request = { 0 };
    for (int option; (option = mh_cli_next_option(argc, argv, "", options)) != -1;) {
        if (option == 'c')
            request.config_path = optarg;
        else if (option == 'r')
            request.runtime = true;
        else
            return MH_EXIT_USAGE;
    }
    return mh_cli_opt(argc, argv, &request);
}
