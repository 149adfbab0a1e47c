#include "memherd/report/metrics.h"
#include "memherd/cli/cli.h"
#include "published.h"

#include <errno.h>
#include <stdio.h>

int mh_cli_metrics(int argc, char **argv)
{
    if (!mh_cli_takes_only(argc, argv, 0))
        return MH_EXIT_USAGE;
    MH_AUTO(mh_published_clear) struct mh_published published;
    int r = mh_published_read(&published);
    if (r < 0 && r != -ENOENT)
        return mh_published_verdict(&published);
    /* That no daemon runs is itself a result, which a collector must get. */
    MH_AUTO(mh_freep) char *text = mh_metrics_format(published.is_alive ? published.status : NULL);
    fputs(text, stdout);
    return MH_EXIT_OK;
}
