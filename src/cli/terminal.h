/* Text on stdout that suits a terminal, and stays plain in a pipe. */
#pragma once
#include "memherd/base/util.h"

/* 0 unless stdout is a terminal. */
int mh_terminal_columns(void);
/* False in a pipe, on a dumb terminal, and with NO_COLOR. */
bool mh_terminal_has_colour(void);

/* How many columns printable text takes, and how many bytes of it fit into `columns`. */
int mh_terminal_width(const char *text);
size_t mh_terminal_fit(const char *text, int columns);

/* One paragraph, made printable. On a terminal it wraps between words, and stays clear of the label's width.
 */
void mh_terminal_print(const char *label, const char *format, ...) MH_PRINTF(2);
/* The same, where the caller has printed a label of `indent` columns. */
void mh_terminal_go_on(int indent, const char *text);

/* As mh_text_printable, and each byte of a character that the locale lacks becomes \xNN too. */
char *mh_terminal_spell(const char *text);
