#include "memherd/base/clock.h"
#include "memherd/base/util.h"

#include <unistd.h>

static uint64_t read_usec(clockid_t clock)
{
    struct timespec time = { 0 };
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * MH_SEC + (uint64_t)time.tv_nsec / 1000;
}

uint64_t mh_now_usec(void)
{
    return read_usec(CLOCK_MONOTONIC);
}

uint64_t mh_cpu_usec(void)
{
    return read_usec(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t mh_process_cpu_usec(void)
{
    return read_usec(CLOCK_PROCESS_CPUTIME_ID);
}

struct timespec mh_timespec(uint64_t usec)
{
    return (struct timespec){ .tv_sec = (time_t)(usec / MH_SEC), .tv_nsec = (long)(usec % MH_SEC * 1000) };
}

uint64_t mh_tick_usec(void)
{
    return MH_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
}

uint64_t mh_boot_ticks(void)
{
    return read_usec(CLOCK_BOOTTIME) / mh_tick_usec();
}
