#include "memherd/base/log.h"
#include "memherd/base/text.h"

#include <stdarg.h>
#include <stdio.h>

static enum mh_log_level shown = MH_LOG_INFO;

void mh_log_verbose(void)
{
    shown = MH_LOG_DEBUG;
}

void mh_log(enum mh_log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {
        [MH_LOG_ERROR] = "memherd: ",
        [MH_LOG_WARN] = "memherd: warning: ",
        [MH_LOG_INFO] = "",
        [MH_LOG_DEBUG] = "debug: ",
    };
    if (level > shown)
        return;

    char *formatted;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&formatted, format, args);
    va_end(args);
    if (length < 0)
        return;

    MH_AUTO(mh_freep) char *line = mh_text_printable(formatted);
    mh_freep(&formatted);
    fprintf(stderr, "%s%s\n", prefixes[level], line);
}
