#include "memherd/base/spelling.h"
#include "memherd/base/util.h"

#include <ctype.h>
#include <string.h>

/* Levenshtein's distance, one row at a time. */
static size_t distance(const char *typed, const char *word)
{
    size_t length = strlen(word);
    MH_AUTO(mh_freep) size_t *row = MH_NEW(size_t, length + 1);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed =
                diagonal + (tolower((unsigned char)*typed) != tolower((unsigned char)word[i - 1]));
            size_t added = MH_MIN(row[i], row[i - 1]) + 1;
            diagonal = row[i];
            row[i] = MH_MIN(changed, added);
        }
    }
    return row[length];
}

void mh_spelling_offer(struct mh_spelling *spelling, const char *word)
{
    size_t found = distance(spelling->typed, word);
    if (!spelling->nearest || found < spelling->distance) {
        spelling->nearest = word;
        spelling->distance = found;
    }
}
