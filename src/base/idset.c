#include "memherd/base/idset.h"
#include "memherd/base/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_BITS = 8 * sizeof(unsigned long),
    WORDS = MH_MAX_CPUS / WORD_BITS,
};

static bool in_range(int id)
{
    return id >= 0 && id < MH_MAX_CPUS;
}

/* Most of a set is empty on most hosts, and memcmp gets through that several times as fast as a loop. */
static bool is_empty_from(const struct mh_idset *set, int word)
{
    static const struct mh_idset empty;
    return memcmp(set->words + word, &empty, (size_t)(WORDS - word) * sizeof(unsigned long)) == 0;
}

/* A number of words that hold all of the set. */
static int extent(const struct mh_idset *set)
{
    int words = 4;
    while (words < WORDS && !is_empty_from(set, words))
        words *= 4;
    return MH_MIN(words, WORDS);
}

void mh_idset_add(struct mh_idset *set, int id)
{
    if (in_range(id))
        set->words[id / WORD_BITS] |= 1UL << (id % WORD_BITS);
}

void mh_idset_fill(struct mh_idset *set)
{
    memset(set, 0xff, sizeof(*set));
}

void mh_idset_and(struct mh_idset *set, const struct mh_idset *other)
{
    for (int i = 0, end = extent(set); i < end; i++)
        set->words[i] &= other->words[i];
}

void mh_idset_or(struct mh_idset *set, const struct mh_idset *other)
{
    for (int i = 0, end = extent(other); i < end; i++)
        set->words[i] |= other->words[i];
}

void mh_idset_subtract(struct mh_idset *set, const struct mh_idset *other)
{
    for (int i = 0, end = extent(other); i < end; i++)
        set->words[i] &= ~other->words[i];
}

int mh_idset_count(const struct mh_idset *set)
{
    int count = 0;
    for (int i = 0, end = set ? extent(set) : 0; i < end; i++)
        if (set->words[i])
            count += __builtin_popcountl(set->words[i]);
    return count;
}

bool mh_idset_is_empty(const struct mh_idset *set)
{
    return !set || (!set->words[0] && is_empty_from(set, 1));
}

bool mh_idset_equal(const struct mh_idset *a, const struct mh_idset *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

bool mh_idset_covers(const struct mh_idset *set, const struct mh_idset *subset)
{
    for (int i = 0, end = extent(subset); i < end; i++)
        if (subset->words[i] & ~set->words[i])
            return false;
    return true;
}

bool mh_idset_overlap(const struct mh_idset *a, const struct mh_idset *b)
{
    for (int i = 0, end = extent(a); i < end; i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}

int mh_idset_next(const struct mh_idset *set, int from)
{
    if (!set || !in_range(from))
        return -1;
    int i = from / WORD_BITS;
    unsigned long word = set->words[i] & ~0UL << (from % WORD_BITS);
    if (!word && is_empty_from(set, i + 1))
        return -1;
    while (!word)
        word = set->words[++i];
    return i * WORD_BITS + __builtin_ctzl(word);
}

static int parse_id(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return -EINVAL;
    char *end;
    unsigned long id = strtoul(*text, &end, 10);
    *text = end;
    return id < MH_MAX_CPUS ? (int)id : -ERANGE;
}

int mh_idset_parse(const char *text, struct mh_idset *set)
{
    struct mh_idset parsed = { 0 };
    text += strspn(text, " \t\n");
    for (bool more = *text; more;) {
        int first = parse_id(&text);
        int last = first;
        if (first >= 0 && *text == '-') {
            text++;
            last = parse_id(&text);
        }
        if (last < 0)
            return last;
        if (last < first)
            return -EINVAL;
        for (int id = first; id <= last; id++)
            mh_idset_add(&parsed, id);
        more = *text == ',';
        text += more;
    }
    if (text[strspn(text, " \t\n")])
        return -EINVAL;
    *set = parsed;
    return 0;
}

char *mh_idset_format(const struct mh_idset *set)
{
    size_t size = (size_t)mh_idset_count(set) * sizeof("8191") + 1;
    char *text = mh_alloc(size, 1);
    size_t length = 0;
    for (int first = mh_idset_next(set, 0); first >= 0;) {
        int last = first;
        while (mh_idset_has(set, last + 1))
            last++;
        length += (size_t)snprintf(text + length, size - length, "%s%d", length ? "," : "", first);
        if (last > first)
            length += (size_t)snprintf(text + length, size - length, "-%d", last);
        first = mh_idset_next(set, last + 1);
    }
    return text;
}
