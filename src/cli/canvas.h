/* A screenful of styled text, which no line can overflow. */
#pragma once
#include "memherd/base/util.h"

enum mh_style {
    MH_STYLE_PLAIN,
    MH_STYLE_HEADING,
    MH_STYLE_CHOSEN,
    MH_STYLE_FAINT,
    MH_STYLE_HOT,
    MH_STYLE_COLD,
    MH_STYLE_ALERT,
    MH_STYLES,
};

struct mh_span {
    int row;
    int column;
    enum mh_style style;
    char *text;
};

/* Start with the first two set. Text goes at the cursor, from left to right. */
struct mh_canvas {
    int columns;
    bool has_unicode;
    int row;
    int column;
    MH_ARRAY(struct mh_span) spans;
};

void mh_canvas_clear(struct mh_canvas *canvas);
void mh_canvas_end_line(struct mh_canvas *canvas);

/* Text is made printable, and cut off at the edge. */
void mh_canvas_put(struct mh_canvas *canvas, enum mh_style style, const char *format, ...) MH_PRINTF(3);
void mh_canvas_repeat(struct mh_canvas *canvas, enum mh_style style, const char *character, int count);
/* Fills `width` columns. A name stands on the left and keeps its end; a figure stands on the right. */
void mh_canvas_put_name(struct mh_canvas *canvas, enum mh_style style, int width, const char *name);
void mh_canvas_put_figure(struct mh_canvas *canvas, enum mh_style style, int width, const char *figure);

/* Plain lines, to stdout. */
void mh_canvas_print(const struct mh_canvas *canvas);
