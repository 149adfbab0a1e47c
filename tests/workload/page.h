/*
 * What a page holds. Its first quarter is noise that follows from its number, and the rest is
 * counters that start at zero. So it compresses to between a quarter and a third, and both a wrong
 * page and a lost write can be detected.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* The page must be zeroed. */
void page_fill(uint64_t *words, uint64_t number);

/* Reads or writes one cache line, chosen by `salt`. */
void page_read(const uint64_t *words, uint64_t salt);
void page_write(uint64_t *words, uint64_t salt);

/* Says whether the noise is intact, and adds the writes that the page has taken to `writes`. */
bool page_verify(const uint64_t *words, uint64_t number, uint64_t *writes);
