#include "memherd/base/glob.h"

#include <string.h>

static bool is_any_text(const char *at)
{
    return at[0] == '*' && at[1] == '*';
}

/* The length of the character at `text`. A byte that starts no UTF-8 sequence is one character. */
static size_t character_length(const char *text, size_t available)
{
    size_t length = 1;
    if ((unsigned char)*text >= 0xc0)
        while (length < available && length < 4 && ((unsigned char)text[length] & 0xc0) == 0x80)
            length++;
    return length;
}

/* reached[i] says that the first i bytes of the glob can match the path so far. It is false outside
 * low..high. */
struct states {
    bool reached[MH_MAX_GLOB_BYTES + 1];
    size_t low;
    size_t high;
};

/* A star may match nothing. Whatever an earlier state could still match, a `**` can too, so reaching
 * one drops them. */
static void pass_stars(struct states *states, const char *glob)
{
    for (size_t i = states->low; i <= states->high; i++) {
        if (!states->reached[i] || glob[i] != '*')
            continue;
        if (is_any_text(glob + i))
            states->low = i;
        states->reached[i + 1] = true;
        states->high += i == states->high;
    }
}

/* Returns false once no state is left. */
static bool take_character(struct states *states, const char *glob, const char *text, size_t length)
{
    size_t low = MH_MAX_GLOB_BYTES + 1;
    size_t high = 0;
    for (size_t i = states->high + 1; i-- > states->low;) {
        if (!states->reached[i])
            continue;
        states->reached[i] = false;
        size_t next;
        if (glob[i] == '*' && (*text != '/' || is_any_text(glob + i)))
            next = i;
        else if (glob[i] == '?' && *text != '/')
            next = i + 1;
        else if (glob[i] == *text && strncmp(glob + i, text, length) == 0)
            next = i + length;
        else
            continue;
        states->reached[next] = true;
        low = next < low ? next : low;
        high = next > high ? next : high;
    }
    states->low = low;
    states->high = high;
    return low <= high;
}

/* With `as_start` it is enough that a longer path could match. */
static bool match(const char *glob, const char *path, size_t length, bool as_start)
{
    /* Most paths differ from a glob before its first wildcard. */
    for (; *glob != '*' && *glob != '?'; glob++, path++, length--) {
        if (!*glob || !length)
            return !length && (as_start || !*glob);
        if (*glob != *path)
            return false;
    }
    size_t glob_length = strlen(glob);
    if (glob_length > MH_MAX_GLOB_BYTES)
        return false;

    struct states states;
    memset(states.reached, 0, glob_length + 1);
    states.reached[0] = true;
    states.low = states.high = 0;
    pass_stars(&states, glob);
    for (size_t step; length; path += step, length -= step) {
        step = character_length(path, length);
        if (!take_character(&states, glob, path, step))
            return false;
        pass_stars(&states, glob);
    }
    return as_start || states.reached[glob_length];
}

bool mh_glob_match(const char *glob, const char *path, size_t length)
{
    return match(glob, path, length, false);
}

bool mh_glob_may_start_with(const char *glob, const char *start)
{
    return match(glob, start, strlen(start), true);
}
