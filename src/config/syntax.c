/* Lines, comments and quotes. inih finds the keys. It would cut long lines and headings, take an
 * indented key for a continuation and miss # comments, so it is fed by a reader that sees to those. */
#include "memherd/base/text.h"
#include "private.h"

#include <errno.h>
#include <ini.h>
#include <string.h>

#define BLANKS " \t"

struct scanner {
    const struct mh_syntax_handler *handler;
    const char *rest;
    char text[MH_CONFIG_MAX_LINE_BYTES + 1]; /* the current line, without its comment and outer blanks */
    int line;
    bool awaits_key; /* inih has this line and has not called back */
    int result;
    char *cause;
};

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
}

/* Comments and quotes start only where a word does, so names can hold #, ; and '. */
static void cut_comment(char *text)
{
    bool in_value = false;
    bool starts_value = false;
    for (char *at = text; *at; at++) {
        bool starts_word = at == text || strchr(BLANKS, at[-1]);
        bool follows_heading = !starts_word && *text == '[' && at[-1] == ']';
        if ((*at == '#' || *at == ';') && (starts_word || follows_heading)) {
            *at = '\0';
            break;
        }
        char *closing = is_quote(*at) && (starts_word || starts_value) ? strchr(at + 1, *at) : NULL;
        if (closing)
            at = closing;
        starts_value = !in_value && (*at == '=' || *at == ':');
        in_value |= starts_value;
    }
    trim_end(text);
}

static void fail(struct scanner *scanner, const char *cause)
{
    scanner->cause = mh_strdup(cause);
    scanner->result = -EINVAL;
}

static void take_line(struct scanner *scanner)
{
    const char *start = scanner->rest + strspn(scanner->rest, BLANKS);
    size_t length = strcspn(start, "\n");
    scanner->rest = start + length + (start[length] == '\n');
    scanner->line++;
    snprintf(scanner->text, sizeof(scanner->text), "%.*s", (int)length, start);
    for (char *tab = scanner->text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    cut_comment(scanner->text);

    MH_AUTO(mh_freep) char *printable = mh_text_printable(scanner->text);
    if (strcmp(printable, scanner->text) != 0)
        fail(scanner, "a control character or text that is not UTF-8; in a glob, write ? for it");
    else if (strstr(scanner->text, "\u201c") || strstr(scanner->text, "\u2018"))
        fail(scanner, "a typographic quote; write \" or ' instead");
}

static void take_heading(struct scanner *scanner)
{
    char *end = strchr(scanner->text, ']');
    if (!end || end[1]) {
        fail(scanner, end ? "text after the ] of a section heading" : "the section heading has no closing ]");
        return;
    }
    *end = '\0';
    char *heading = scanner->text + 1;
    trim_end(heading);
    scanner->result = scanner->handler->heading(scanner->handler->context, heading + strspn(heading, BLANKS),
                                                &scanner->cause);
}

static char *feed_inih(char *buffer, int size, void *context)
{
    struct scanner *scanner = context;
    if (scanner->awaits_key)
        fail(scanner, "expected KEY = VALUE or a [section] heading");
    while (scanner->result == 0 && *scanner->rest) {
        take_line(scanner);
        if (scanner->result < 0 || !scanner->text[0])
            continue;
        if (scanner->text[0] == '[') {
            take_heading(scanner);
            continue;
        }
        /* One short of full, or inih would ask for the rest of the line. */
        snprintf(buffer, (size_t)size, "%.*s", size - 2, scanner->text);
        scanner->awaits_key = true;
        return buffer;
    }
    scanner->awaits_key = false;
    return NULL;
}

static int take_key(void *context, const char *section, const char *key, const char *shortened_value)
{
    (void)section;
    struct scanner *scanner = context;
    if (!shortened_value || !*key)
        return 0;
    const char *value = scanner->text + strcspn(scanner->text, "=:") + 1;
    scanner->awaits_key = false;
    scanner->result = scanner->handler->key(scanner->handler->context, key, value + strspn(value, BLANKS),
                                            scanner->line, &scanner->cause);
    return 1;
}

int mh_config_scan(const char *path, const char *text, const struct mh_syntax_handler *handler, char **error)
{
    struct scanner scanner = { .handler = handler, .rest = text };
    if (ini_parse_stream(feed_inih, &scanner, take_key, &scanner) != 0 && scanner.result == 0)
        fail(&scanner, "expected KEY = VALUE or a [section] heading");
    if (scanner.result < 0)
        *error = mh_format("%s:%d: %s", path, scanner.line, scanner.cause);
    mh_freep(&scanner.cause);
    return scanner.result;
}

int mh_config_next_word(const char **value, char **word, char **cause)
{
    const char *start = *value + strspn(*value, BLANKS);
    if (!*start)
        return 0;
    bool quoted = is_quote(*start);
    const char *end = quoted ? strchr(start + 1, *start) : start + strcspn(start, BLANKS);
    if (!end || (quoted && end[1] && !strchr(BLANKS, end[1]))) {
        *cause = end ? mh_format("a space must follow the closing %c", *start)
                     : mh_format("the quote %c is not closed", *start);
        return -EINVAL;
    }
    *word = mh_format("%.*s", (int)(end - start) - quoted, start + quoted);
    *value = end + quoted;
    return 1;
}

char *mh_config_unquote(const char *value)
{
    size_t length = strlen(value);
    if (is_quote(*value) && strchr(value + 1, *value) == value + length - 1)
        return mh_format("%.*s", (int)length - 2, value + 1);
    return mh_strdup(value);
}
