/* Sizes, durations and percentages as people write them. Units are read in either case, with or
 * without a space. Parsers return 0, -EINVAL, -ERANGE, or -ENODATA for a number that needs a unit.
 * The caller frees what is formatted. */
#pragma once
#include <stdint.h>

/* "4096", "512M", "512 MiB", "1.5G". Every unit is a power of 1024. */
int mh_parse_size(const char *text, uint64_t *bytes);
/* "20ms", "90s", "2 min", "1h30min". Only 0 needs no unit. */
int mh_parse_duration(const char *text, uint64_t *usec);
/* "5%", "0.1 %", from 0 to 100. Only 0 needs no sign. */
int mh_parse_percent(const char *text, double *pct);

/* Rounded, for people: "1.2 GiB". */
char *mh_format_size(uint64_t bytes);

/* These read back as the same value: "1536M", "1h30min", "0.1%". */
char *mh_format_size_exact(uint64_t bytes);
char *mh_format_duration(uint64_t usec);
char *mh_format_percent(double pct);

/* Rounded down to its largest unit: "3min". */
char *mh_format_age(uint64_t usec);
