#include "curve.h"
#include "memherd/base/units.h"

#include <math.h>
#include <string.h>

#define BAR_COLUMNS 24
/* The bar is full at this many times the budget. */
#define BAR_BUDGETS 3

static double figure(struct json_object *object, const char *key)
{
    double value = 0;
    mh_json_get_double(object, key, &value);
    return value;
}

char *mh_curve_tell_loss(struct json_object *group)
{
    if (!mh_json_get(group, "lost_pct"))
        return NULL;
    return mh_format("%.2g%% of its time is lost, and %.2g%% predicted; max_pressure is %g%%",
                     figure(group, "lost_pct"), figure(group, "predicted_lost_pct"),
                     figure(group, "max_pressure_pct"));
}

char *mh_curve_draw_point(struct json_object *group, size_t index)
{
    struct json_object *curve = mh_json_get(group, "curve");
    struct json_object *point = mh_json_at(curve, index);
    uint64_t cold_seconds = mh_json_number_of(group, "cold_age_usec") / MH_SEC;
    uint64_t seconds = mh_json_number_of(point, "unused_seconds");
    bool is_chosen =
        seconds >= cold_seconds &&
        (!index || mh_json_number_of(mh_json_at(curve, index - 1), "unused_seconds") < cold_seconds);

    char bar[BAR_COLUMNS + 1] = "";
    double share = figure(point, "lost_pct") / (BAR_BUDGETS * figure(group, "max_pressure_pct") + 1e-9);
    memset(bar, ' ', BAR_COLUMNS);
    memset(bar, '#', (size_t)lround(BAR_COLUMNS * MH_MIN(MH_MAX(share, 0), 1)));
    bar[BAR_COLUMNS / BAR_BUDGETS] = '|';
    MH_AUTO(mh_freep) char *age = mh_format_duration(seconds * MH_SEC);
    MH_AUTO(mh_freep) char *size = mh_format_size(mh_json_number_of(point, "resident_bytes"));
    return mh_format("%c %10s %10s %7.2g%% %s", is_chosen ? '>' : ' ', age, size, figure(point, "lost_pct"),
                     bar);
}
