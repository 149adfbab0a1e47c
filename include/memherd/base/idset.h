/* A set of CPU numbers or of node numbers. All zeroes is the empty set, and so is NULL to the functions that
 * ask about one set. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define MH_MAX_CPUS 8192
#define MH_MAX_NODES 1024

/* Laid out as the kernel's affinity masks are. */
struct mh_idset {
    unsigned long words[MH_MAX_CPUS / (8 * sizeof(unsigned long))];
};

/* Ids outside 0..MH_MAX_CPUS-1 are in no set, and adding one does nothing. */
void mh_idset_add(struct mh_idset *set, int id);
void mh_idset_fill(struct mh_idset *set);

static inline bool mh_idset_has(const struct mh_idset *set, int id)
{
    size_t bits = 8 * sizeof(unsigned long);
    return set && id >= 0 && id < MH_MAX_CPUS && (set->words[(size_t)id / bits] >> ((size_t)id % bits) & 1);
}

void mh_idset_and(struct mh_idset *set, const struct mh_idset *other);
void mh_idset_or(struct mh_idset *set, const struct mh_idset *other);
void mh_idset_subtract(struct mh_idset *set, const struct mh_idset *other);

int mh_idset_count(const struct mh_idset *set);
bool mh_idset_is_empty(const struct mh_idset *set);
bool mh_idset_equal(const struct mh_idset *a, const struct mh_idset *b);
bool mh_idset_covers(const struct mh_idset *set, const struct mh_idset *subset);
bool mh_idset_overlap(const struct mh_idset *a, const struct mh_idset *b);

/* The lowest id that is at least `from`, or -1. */
int mh_idset_next(const struct mh_idset *set, int from);
#define MH_EACH_ID(id, set) \
    for (int(id) = mh_idset_next((set), 0); (id) >= 0; (id) = mh_idset_next((set), (id) + 1))

/* Parses the kernel's list form, "0-3,8"; blank text is the empty set. Returns 0, -EINVAL or -ERANGE. */
int mh_idset_parse(const char *text, struct mh_idset *set);
/* The list form. The caller frees it. */
char *mh_idset_format(const struct mh_idset *set);
