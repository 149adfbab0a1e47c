#include "page.h"

#include "util.h"

enum {
    LINE_WORDS = 8,
    LINES = 32, /* that are visited; they fit behind the noise in the smallest page */
};

static uint64_t page_words(void)
{
    return page_bytes() / sizeof(uint64_t);
}

void page_fill(uint64_t *words, uint64_t number)
{
    uint64_t noise_words = page_words() / 4;
    for (uint64_t i = 0; i < noise_words; i++)
        words[i] = scramble(number * noise_words + i);
}

void page_read(const uint64_t *words, uint64_t salt)
{
    (void)*(const volatile uint64_t *)&words[salt % LINES * LINE_WORDS];
}

void page_write(uint64_t *words, uint64_t salt)
{
    __atomic_fetch_add(&words[page_words() / 4 + salt % LINES * LINE_WORDS], 1, __ATOMIC_RELAXED);
}

bool page_verify(const uint64_t *words, uint64_t number, uint64_t *writes)
{
    uint64_t all_words = page_words(), noise_words = all_words / 4, difference = 0, sum = 0;
    for (uint64_t i = 0; i < noise_words; i++)
        difference |= words[i] ^ scramble(number * noise_words + i);
    for (uint64_t i = noise_words; i < all_words; i++)
        sum += words[i];
    *writes += sum;
    return difference == 0;
}
