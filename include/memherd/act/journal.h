/* The undo journal: every setting that memherd has changed, written down before the change.
 * docs/contributing.md gives the file's format. */
#pragma once
#include "memherd/base/idpool.h"
#include "memherd/base/memory.h"

#include <sys/types.h>

#define MH_JOURNAL_FILE "journal"
#define MH_JOURNAL_VERSION 1

struct mh_task_id {
    pid_t tid;
    uint64_t start_ticks;
};

/* Threads of one cgroup that went from one mask to another. Any thread of that cgroup that was born since
 * `since_ticks` and has the new mask may have inherited it. */
struct mh_affinity_record {
    uint64_t cgroup_id;
    uint64_t group_id;
    const struct mh_idset *old_mask; /* full where it covered the cpuset, so that a later cpuset applies */
    const struct mh_idset *new_mask;
    uint64_t since_ticks;
    MH_ARRAY(struct mh_task_id) threads;
};

/* The same protection as a drop-in of the cgroup's systemd unit, which version 0.1 made. */
struct mh_unit_record {
    char *name; /* NULL for none */
    uint64_t old_bytes;
    uint64_t previous_bytes;
    uint64_t new_bytes;
    bool had_drop_in; /* the administrator's, which has to stay */
};

/* The file holds the new value, or the previous one if memherd died just before it wrote. */
struct mh_protection_record {
    uint64_t cgroup_id;
    enum mh_protection kind;
    uint64_t old_bytes;
    uint64_t previous_bytes;
    uint64_t new_bytes;
    struct mh_unit_record unit;
    uint64_t floor_bytes; /* a standby reclaims nothing below it; 0 if it is not known */

    /* The rest is not stored. */
    char *path; /* of the cgroup; NULL if it had gone when the journal was read */
    bool is_located;
    uint64_t held_bytes;   /* what the file holds, unless someone has just written it */
    uint64_t lifted_bytes; /* what it is to hold again once a limit above it has been written; or 0 */
    int watch;             /* what stands for the file among the writes that the guard hears of */
    unsigned override_count;
    uint64_t overridden_at_usec; /* the first of those */
    uint64_t contested_until_usec;
    bool is_unsaved;
    bool is_spent;
};

struct mh_journal {
    MH_ARRAY(struct mh_affinity_record) affinities;
    MH_ARRAY(struct mh_protection_record) protections;
    struct mh_idpool masks; /* the records' */
    bool has_balancing;
    uint64_t old_balancing;
    uint64_t new_balancing;
    bool is_unsaved;
};

/* The caller frees the text. */
char *mh_journal_format(const struct mh_journal *journal, const char *boot_id);
/* Returns 0; -ESTALE for another boot's journal; or -EBADMSG or -EPROTONOSUPPORT. On failure *cause says
 * why and the journal is left empty. */
int mh_journal_parse(const char *text, const char *boot_id, struct mh_journal *journal, const char **cause);

bool mh_journal_is_empty(const struct mh_journal *journal);
void mh_journal_clear(struct mh_journal *journal);
