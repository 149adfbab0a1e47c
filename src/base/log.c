#include "memherd/base/log.h"
#include "memherd/base/clock.h"
#include "memherd/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#define WARNINGS_A_MINUTE 30

static const struct {
    const char *prefix;
    int priority;
} levels[] = {
    [MH_LOG_ERROR] = { "memherd: ", LOG_ERR },
    [MH_LOG_WARN] = { "memherd: warning: ", LOG_WARNING },
    [MH_LOG_INFO] = { "", LOG_INFO },
    [MH_LOG_DEBUG] = { "debug: ", LOG_DEBUG },
};

static enum mh_log_level shown = MH_LOG_INFO;
static bool uses_journal;
static bool limits_warnings;

void mh_log_verbose(void)
{
    shown = MH_LOG_DEBUG;
}

void mh_log_limit_warnings(void)
{
    limits_warnings = true;
}

void mh_log_prefer_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return;
    MH_AUTO(mh_freep) char *ours = mh_format("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    uses_journal = !strcmp(stream, ours);
}

struct entry {
    MH_ARRAY(struct iovec) fields;
};

/* Takes the text. */
static void add_field(struct entry *entry, char *text)
{
    MH_PUSH(entry->fields, (struct iovec){ .iov_base = text, .iov_len = strlen(text) });
}

static void add_event_fields(struct entry *entry, const char *line)
{
    int verb_length = (int)strcspn(line, " ");
    add_field(entry, mh_format("MEMHERD_EVENT=%.*s", verb_length, line));
    line += verb_length;
    for (char *field; (field = mh_text_next_field(&line)); free(field)) {
        for (char *at = field; *at != '='; at++)
            *at = (char)toupper((unsigned char)*at);
        add_field(entry, mh_format("MEMHERD_%s", field));
    }
}

static bool send_to_journal(enum mh_log_level level, bool is_event, const char *line)
{
    struct entry entry = { 0 };
    add_field(&entry, mh_format("MESSAGE=%s", line));
    add_field(&entry, mh_format("PRIORITY=%d", levels[level].priority));
    if (is_event)
        add_event_fields(&entry, line);
    int r = sd_journal_sendv(entry.fields.items, (int)entry.fields.count);
    MH_EACH(field, entry.fields)
        free(field->iov_base);
    MH_CLEAR(entry.fields);
    return r >= 0;
}

static void put_line(enum mh_log_level level, bool is_event, const char *line)
{
    if (!uses_journal || !send_to_journal(level, is_event, line))
        fprintf(stderr, "%s%s\n", levels[level].prefix, line);
}

static bool admit_warning(void)
{
    static _Atomic uint64_t began_usec;
    static atomic_uint count;
    if (!count || mh_now_usec() - began_usec >= 60 * MH_SEC) {
        began_usec = mh_now_usec();
        count = 0;
    }
    unsigned number = ++count;
    if (number == WARNINGS_A_MINUTE + 1)
        put_line(MH_LOG_WARN, false, "too many warnings; leaving out the rest for this minute");
    return number <= WARNINGS_A_MINUTE;
}

__attribute__((format(printf, 3, 0))) static void write_line(enum mh_log_level level, bool is_event,
                                                             const char *format, va_list args)
{
    char *formatted;
    if (level > shown || (level == MH_LOG_WARN && limits_warnings && !admit_warning()) ||
        vasprintf(&formatted, format, args) < 0)
        return;
    MH_AUTO(mh_freep) char *line = mh_text_printable(formatted);
    free(formatted);
    put_line(level, is_event, line);
}

void mh_log(enum mh_log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(level, false, format, args);
    va_end(args);
}

void mh_log_event(enum mh_log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(level, true, format, args);
    va_end(args);
}
