#include "memherd/cli/cli.h"
#include "memherd/config/config.h"
#include "opt.h"

int mh_cli_enable(int argc, char **argv)
{
    static const struct option options[] = {
        { "as", required_argument, NULL, 'a' },
        { "config", required_argument, NULL, 'c' },
        { "runtime", no_argument, NULL, 'r' },
        { 0 },
    };
    struct mh_opt_request request = { .section = MH_BY_MATCH };
    for (int option; (option = mh_cli_next_option(argc, argv, "", options)) != -1;) {
        if (option == 'a')
            request.section = optarg;
        else if (option == 'c')
            request.config_path = optarg;
        else if (option == 'r')
            request.runtime = true;
        else
            return MH_EXIT_USAGE;
    }
    return mh_cli_opt(argc, argv, &request);
}
