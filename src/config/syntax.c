/* inih parses the lines. Its reader does what inih cannot: inline comments that heed quotes, headings that
 * are long or have no keys, and values beyond its 200 bytes. Only Debian's build of inih has options at run
 * time, so none is used. */
#include "memherd/base/text.h"
#include "private.h"

#include <errno.h>
#include <ini.h>
#include <string.h>

struct scanner {
    struct mh_parser *parser;
    char *rest;
    char *text; /* the current line, without its comment and outer blanks */
    int result;
    char *cause;
};

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
}

/* Comments and quotes start only where a word does, so names can hold #, ; and '. */
static void cut_comment(char *text)
{
    bool in_value = false;
    bool starts_value = false;
    for (char *at = text; *at; at++) {
        bool starts_word = at == text || at[-1] == ' ';
        if (strchr("#;", *at) && (starts_word || (*text == '[' && at[-1] == ']'))) {
            *at = '\0';
            break;
        }
        char *closing = mh_is_quote(*at) && (starts_word || starts_value) ? strchr(at + 1, *at) : NULL;
        if (closing)
            at = closing;
        starts_value = !in_value && (*at == '=' || *at == ':');
        in_value |= starts_value;
    }
    trim_end(text);
}

static const char *find_fault(const char *text)
{
    MH_AUTO(mh_freep) char *printable = mh_text_printable(text);
    if (strcmp(printable, text) != 0)
        return "a control character or text that is not UTF-8; in a glob, write ? for it";
    if (strstr(text, "\u201c") || strstr(text, "\u2018"))
        return "a typographic quote; write \" or ' instead";
    const char *end = strchr(text, ']');
    if (*text == '[' && (!end || end[1]))
        return end ? "text after the ] of a section heading" : "the section heading has no closing ]";
    return NULL;
}

static char *read_line(char *buffer, int size, void *context)
{
    struct scanner *scanner = context;
    char *text = scanner->result < 0 ? NULL : strsep(&scanner->rest, "\n");
    if (!text)
        return NULL;
    scanner->parser->origin.line++;
    scanner->text = text += strspn(text, " ");
    cut_comment(text);
    const char *fault = find_fault(text);
    if (fault) {
        scanner->cause = mh_strdup(fault);
        scanner->result = -EINVAL;
    } else if (*text == '[') {
        text[strlen(text) - 1] = '\0';
        trim_end(text);
        scanner->result =
            mh_parser_open_section(scanner->parser, text + 1 + strspn(text + 1, " "), &scanner->cause);
    }
    /* One short of full, or inih would ask for the rest of the line. */
    snprintf(buffer, (size_t)size - 1, "%s", *text == '[' ? "" : text);
    return scanner->result < 0 ? NULL : buffer;
}

static int take_key(void *context, const char *section, const char *key, const char *shortened_value)
{
    (void)section;
    struct scanner *scanner = context;
    if (!shortened_value || !*key)
        return 0;
    const char *value = strpbrk(scanner->text, "=:") + 1;
    scanner->result = mh_parser_set_key(scanner->parser, key, value + strspn(value, " "), &scanner->cause);
    return 1;
}

static int parse(struct mh_config *config, const char *path, char *text, char **error)
{
    MH_PUSH(config->files, mh_strdup(path));
    struct mh_parser parser = { .config = config, .origin.file = *MH_LAST(config->files) };
    struct scanner scanner = { .parser = &parser, .rest = text };
    /* inih reads on after a line that it refuses, so that line comes before any other fault. */
    int refused_line = ini_parse_stream(read_line, &scanner, take_key, &scanner);
    MH_AUTO(mh_freep) char *cause = scanner.cause;
    if (refused_line)
        *error = mh_format("%s:%d: expected KEY = VALUE or a [section] heading", path, refused_line);
    else if (scanner.result < 0)
        *error = mh_format("%s:%d: %s", path, parser.origin.line, cause);
    return refused_line ? -EINVAL : scanner.result;
}

int mh_config_add_file(struct mh_config *config, const char *path, bool may_be_missing, char **copy,
                       char **error)
{
    MH_AUTO(mh_freep) char *text = NULL;
    int r = mh_config_read_file(path, &text, error);
    if (r == -ENOENT && may_be_missing) {
        mh_freep(error);
        return 0;
    }
    if (r == 0 && copy)
        *copy = mh_strdup(text);
    return r < 0 ? r : parse(config, path, text, error);
}
