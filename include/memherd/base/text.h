/* Untrusted names, made safe to show. The caller frees each result. */
#pragma once

/* Valid UTF-8 that cannot steer a terminal or break a line: each byte of a control character, a
 * bidirectional override or an invalid sequence becomes \xNN. Backslashes stay as they are. */
char *mh_text_printable(const char *text);

/* A value for a key=value log field: printable, and in double quotes with " and \ escaped where it
 * is empty or holds a space, a quote or an equals sign. */
char *mh_text_field(const char *text);

/* Reads the next such field from *line, and gives "key=value" without the quoting. NULL after the last. */
char *mh_text_next_field(const char **line);
