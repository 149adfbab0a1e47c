/* Finding the word that was probably meant. */
#pragma once
#include <stddef.h>

/* Start with only `typed` set, and offer each known word. */
struct mh_spelling {
    const char *typed;
    const char *nearest; /* the first of the nearest so far */
    size_t distance;     /* in characters added, dropped or changed; case does not count */
};

void mh_spelling_offer(struct mh_spelling *spelling, const char *word);
