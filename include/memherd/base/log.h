/* Messages, one line each, to stderr or the journal. Control characters and invalid UTF-8 in them are
 * escaped. */
#pragma once
#include "memherd/base/util.h"

enum mh_log_level {
    MH_LOG_ERROR,
    MH_LOG_WARN,
    MH_LOG_INFO,
    MH_LOG_DEBUG,
};

/* Call these before any thread starts. The first shows debug lines too. The second talks to systemd's
 * journal directly, if that is where stderr leads. The third keeps a fault from flooding the log. */
void mh_log_verbose(void);
void mh_log_prefer_journal(void);
void mh_log_limit_warnings(void);

void mh_log(enum mh_log_level level, const char *format, ...) MH_PRINTF(2);
/* A verb, then key=value fields as mh_text_field writes them. The journal gets each as a field of its own. */
void mh_log_event(enum mh_log_level level, const char *format, ...) MH_PRINTF(2);

#define mh_log_error(...) mh_log(MH_LOG_ERROR, __VA_ARGS__)
#define mh_log_warn(...) mh_log(MH_LOG_WARN, __VA_ARGS__)
#define mh_log_info(...) mh_log(MH_LOG_INFO, __VA_ARGS__)
#define mh_log_debug(...) mh_log(MH_LOG_DEBUG, __VA_ARGS__)
