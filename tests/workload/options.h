#pragma once
#include <stdbool.h>
#include <stdint.h>

enum start {
    START_INHERITED,
    START_NODE,
    START_INTERLEAVED,
    START_BLOCKS,
};

/* The command line. A time or a rate of 0 means that the option was not given. */
struct options {
    uint64_t size_bytes;
    uint64_t reserve_bytes;
    uint64_t run_pages;
    uint64_t greedy_bytes_per_sec;
    unsigned hot_pct;
    unsigned threads; /* in each process */
    unsigned busy_threads;
    unsigned processes;
    unsigned report_seconds;
    bool stalls;
    bool slices;
    bool read_only;
    bool skew;
    bool huge;
    bool random;
    bool locked;
    bool unmapped;
    const char *file;
    enum start start;
    unsigned start_node;
    uint64_t pace_usec;
    uint64_t swap_at_usec;
    uint64_t wake_at_usec;
    uint64_t burst_usec;
    uint64_t beat_usec;
    uint64_t move_at_usec;
    uint64_t sweep_usec;
    uint64_t duration_usec;
};

/* Exits with 0 after --help, and with 2 on wrong usage. */
struct options options_parse(int argc, char **argv);
