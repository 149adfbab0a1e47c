/* What `top` shows, laid out for a screen of any size. */
#pragma once
#include "canvas.h"
#include "published.h"

enum mh_top_order {
    MH_ORDER_BY_SIZE,
    MH_ORDER_BY_COLD,
    MH_ORDER_BY_LOCALITY,
    MH_ORDER_BY_NAME,
    MH_TOP_ORDERS,
};

/* What lasts from one screen to the next. */
struct mh_top_view {
    enum mh_top_order order;
    uint64_t chosen_id; /* the choice stays with its group as the order changes */
    int steps;          /* by which the next screen moves the choice down */
    int first;          /* the first group on the screen */
    int page;           /* how many fit */
};

/* With 0 rows it has every group, and neither a choice nor the keys. */
void mh_top_draw(const struct mh_published *published, struct mh_top_view *view, int rows,
                 struct mh_canvas *canvas);
