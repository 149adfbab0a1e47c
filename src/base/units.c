#include "memherd/base/units.h"
#include "memherd/base/util.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define PERCENT_STEPS 1000000

struct unit {
    const char *names; /* separated by spaces; the first is the one written */
    uint64_t factor;
};

/* Each table has its largest unit first and ends in an empty entry. */
static const struct unit size_units[] = {
    { "P PB PiB Pi", 1024 * (1024 * MH_GIB) },
    { "T TB TiB Ti", 1024 * MH_GIB },
    { "G GB GiB Gi", MH_GIB },
    { "M MB MiB Mi", MH_MIB },
    { "K KB KiB Ki", MH_KIB },
    { "B byte bytes", 1 },
    { 0 },
};

static const struct unit duration_units[] = {
    { "d day days", 86400 * MH_SEC },
    { "h hr hrs hour hours", 3600 * MH_SEC },
    { "min m mins minute minutes", 60 * MH_SEC },
    { "s sec secs second seconds", MH_SEC },
    { "ms msec millisecond milliseconds", MH_MSEC },
    { "us usec microsecond microseconds", 1 },
    { 0 },
};

static const struct unit percent_units[] = { { "% percent", PERCENT_STEPS }, { 0 } };

static uint64_t find_factor(const struct unit *units, const char *name, size_t length)
{
    for (; units->names; units++) {
        for (const char *known = units->names; *known; known += strspn(known, " ")) {
            size_t known_length = strcspn(known, " ");
            if (known_length == length && strncasecmp(known, name, length) == 0)
                return units->factor;
            known += known_length;
        }
    }
    return 0;
}

/* Reads a number and its unit, and moves *text past them. Decimal digits are taken one by one, as
 * strtod would round large sizes, follow the locale and accept "nan" and "0x10". */
static int parse_term(const char **text, const struct unit *units, uint64_t *value, bool *has_unit)
{
    static const char digits[] = "0123456789";
    const char *whole = *text + strspn(*text, BLANKS);
    size_t whole_length = strspn(whole, digits);
    const char *fraction = whole + whole_length + (whole[whole_length] == '.');
    size_t fraction_length = strspn(fraction, digits);
    if (!whole_length && !fraction_length)
        return -EINVAL;

    const char *name = fraction + fraction_length;
    name += strspn(name, BLANKS);
    size_t name_length = strcspn(name, BLANKS "0123456789");
    uint64_t factor = name_length ? find_factor(units, name, name_length) : 1;
    if (!factor)
        return -EINVAL;

    uint64_t part = 0;
    for (size_t i = fraction_length; i-- > 0;)
        part = (part + (uint64_t)(fraction[i] - '0') * factor) / 10;
    uint64_t total = 0;
    for (size_t i = 0; i < whole_length; i++)
        if (__builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, whole[i] - '0', &total))
            return -ERANGE;
    if (__builtin_mul_overflow(total, factor, &total) || __builtin_add_overflow(total, part, &total))
        return -ERANGE;
    if (factor == 1 && strspn(fraction, "0") < fraction_length)
        return name_length ? -EINVAL : -ENODATA;

    *text = name + name_length + strspn(name + name_length, BLANKS);
    *value = total;
    *has_unit = name_length;
    return 0;
}

int mh_parse_size(const char *text, uint64_t *bytes)
{
    uint64_t value = 0;
    bool has_unit;
    int r = parse_term(&text, size_units, &value, &has_unit);
    if (r < 0)
        return r;
    if (*text)
        return -EINVAL;
    *bytes = value;
    return 0;
}

int mh_parse_duration(const char *text, uint64_t *usec)
{
    uint64_t total = 0;
    do {
        uint64_t value = 0;
        bool has_unit = false;
        int r = parse_term(&text, duration_units, &value, &has_unit);
        if (r < 0)
            return r;
        if (!has_unit && *text)
            return -EINVAL;
        if (!has_unit && value)
            return -ENODATA;
        if (__builtin_add_overflow(total, value, &total))
            return -ERANGE;
    } while (*text);
    *usec = total;
    return 0;
}

int mh_parse_percent(const char *text, double *pct)
{
    uint64_t steps = 0;
    bool has_unit = false;
    int r = parse_term(&text, percent_units, &steps, &has_unit);
    if (r < 0)
        return r;
    if (*text)
        return -EINVAL;
    if (!has_unit && steps)
        return -ENODATA;
    if (steps > UINT64_C(100) * PERCENT_STEPS)
        return -ERANGE;
    *pct = (double)steps / PERCENT_STEPS;
    return 0;
}

char *mh_format_size(uint64_t bytes)
{
    if (bytes < MH_KIB)
        return mh_format("%" PRIu64 " B", bytes);
    const char *prefix = "KMGTPE";
    double value = (double)bytes / 1024;
    for (; value >= 1023.5; prefix++)
        value /= 1024;
    return mh_format("%.*f %ciB", value < 99.95, value, *prefix);
}

char *mh_format_size_exact(uint64_t bytes)
{
    const struct unit *unit = size_units;
    while (bytes % unit->factor)
        unit++;
    if (!bytes || unit->factor == 1)
        return mh_format("%" PRIu64, bytes);
    return mh_format("%" PRIu64 "%c", bytes / unit->factor, unit->names[0]);
}

char *mh_format_duration(uint64_t usec)
{
    char text[64] = "0s";
    size_t length = 0;
    for (const struct unit *unit = duration_units; unit->names; unit++) {
        if (usec >= unit->factor)
            length += (size_t)snprintf(text + length, sizeof(text) - length, "%" PRIu64 "%.*s",
                                       usec / unit->factor, (int)strcspn(unit->names, " "), unit->names);
        usec %= unit->factor;
    }
    return mh_strdup(text);
}

char *mh_format_percent(double pct)
{
    MH_AUTO(mh_freep) char *digits = mh_format("%.6f", pct);
    int length = (int)strlen(digits);
    while (digits[length - 1] == '0')
        length--;
    return mh_format("%.*s%%", length - (digits[length - 1] == '.'), digits);
}

char *mh_format_age(uint64_t usec)
{
    const struct unit *unit = duration_units;
    while (unit->factor > MH_SEC && usec < unit->factor)
        unit++;
    return mh_format_duration(usec / unit->factor * unit->factor);
}
