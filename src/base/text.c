#include "memherd/base/text.h"
#include "memherd/base/util.h"

#include <stdio.h>
#include <string.h>

/* The length of the UTF-8 sequence at `text` if it is valid and harmless, else 0. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;

    size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    uint32_t code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool invalid = code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff);
    bool steers = code < 0xa0 || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return invalid || steers ? 0 : length;
}

static char *escape(const char *text, bool quoted)
{
    char *result = mh_alloc(4 * strlen(text) + sizeof("\"\""), 1);
    char *out = result;
    if (quoted)
        *out++ = '"';
    for (const unsigned char *in = (const unsigned char *)text; *in;) {
        size_t length = printable_length(in);
        if (!length) {
            out += snprintf(out, sizeof("\\xNN"), "\\x%02x", *in++);
            continue;
        }
        if (quoted && (*in == '"' || *in == '\\'))
            *out++ = '\\';
        out = mempcpy(out, in, length);
        in += length;
    }
    if (quoted)
        *out = '"';
    return result;
}

char *mh_text_printable(const char *text)
{
    return escape(text, false);
}

char *mh_text_field(const char *text)
{
    return escape(text, !*text || strpbrk(text, " \"="));
}

char *mh_text_next_field(const char **line)
{
    const char *in = *line + strspn(*line, " ");
    size_t key_length = strcspn(in, " =");
    if (in[key_length] != '=')
        return NULL;
    char *field = mh_alloc(strlen(in) + 1, 1);
    char *out = mempcpy(field, in, key_length + 1);
    in += key_length + 1;
    bool quoted = *in == '"';
    for (in += quoted; *in && *in != (quoted ? '"' : ' '); in++) {
        in += quoted && *in == '\\' && (in[1] == '"' || in[1] == '\\');
        *out++ = *in;
    }
    *line = in + (*in != '\0');
    return field;
}
