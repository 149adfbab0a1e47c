#pragma once
#include <stdint.h>
#include <time.h>

/* CLOCK_MONOTONIC, which a change of the date does not move. */
uint64_t mh_now_usec(void);
/* The CPU time of the calling thread, and of all threads. */
uint64_t mh_cpu_usec(void);
uint64_t mh_process_cpu_usec(void);

struct timespec mh_timespec(uint64_t usec);

/* Time since boot in the unit of a task's start time, and that unit's length. */
uint64_t mh_boot_ticks(void);
uint64_t mh_tick_usec(void);
