/* Tables on stdout. On a terminal, text columns wrap to its width; in a pipe each row is one plain line. */
#pragma once
#include "memherd/base/util.h"

enum mh_column_kind {
    MH_COLUMN_TEXT,   /* on the left, and may wrap */
    MH_COLUMN_LABEL,  /* on the left, and always whole */
    MH_COLUMN_FIGURE, /* on the right, and always whole */
};

struct mh_column {
    const char *title;
    enum mh_column_kind kind;
};

struct mh_table;

/* Release it with MH_AUTO(mh_table_freep). */
struct mh_table *mh_table_new(const struct mh_column *columns, size_t count);
void mh_table_freep(struct mh_table **table);

/* Cells fill the rows from left to right. Their text is made printable, and "" is shown as "-". */
void mh_table_cell(struct mh_table *table, const char *format, ...) MH_PRINTF(2);
/* "1.2 GiB", or "-" unless `measured`. */
void mh_table_size(struct mh_table *table, bool measured, uint64_t bytes);

void mh_table_print(struct mh_table *table);
