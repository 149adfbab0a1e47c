/* Messages, one line each, to stderr. Control characters and invalid UTF-8 in them are escaped. */
#pragma once
#include "memherd/base/util.h"

enum mh_log_level {
    MH_LOG_ERROR,
    MH_LOG_WARN,
    MH_LOG_INFO,
    MH_LOG_DEBUG,
};

/* Shows debug lines too. Call it before any thread starts. */
void mh_log_verbose(void);
void mh_log(enum mh_log_level level, const char *format, ...) MH_PRINTF(2);

#define mh_log_error(...) mh_log(MH_LOG_ERROR, __VA_ARGS__)
#define mh_log_warn(...) mh_log(MH_LOG_WARN, __VA_ARGS__)
#define mh_log_info(...) mh_log(MH_LOG_INFO, __VA_ARGS__)
#define mh_log_debug(...) mh_log(MH_LOG_DEBUG, __VA_ARGS__)
