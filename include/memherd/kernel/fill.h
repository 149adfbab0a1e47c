/* How fast memory can fill up. */
#pragma once
#include <stdint.h>

/* The bytes a second that one CPU can have the kernel hand it, in huge pages where there are any. It is
 * measured, which takes a few milliseconds; 0 if that fails. */
uint64_t mh_fill_rate(void);
