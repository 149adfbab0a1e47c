/* How a job that spans nodes divides into teams of threads, each with the memory that only it uses.
 * Memory is named by object (a process's anonymous memory, or a file or segment) and page within it. */
#pragma once
#include "memherd/model/task.h"

struct mh_page_id {
    uint64_t object;
    uint64_t page;
};

/* A thread was seen to use a page. */
struct mh_touch {
    struct mh_page_id at;
    pid_t tid;
};

struct mh_touches {
    MH_ARRAY(struct mh_touch) list; /* by page */
};

struct mh_range {
    struct mh_page_id first;
    uint64_t end_page;
    int team;
};

struct mh_member {
    pid_t tid;
    int team;
};

struct mh_split {
    MH_ARRAY(struct mh_member) members; /* by tid */
    MH_ARRAY(struct mh_range) ranges;   /* by page, and apart */
    MH_ARRAY(int) team_nodes;           /* -1 for a team that has no node */
};

/* For MH_SORT and MH_FIND on anything that starts with a page id. */
int mh_compare_page_ids(const void *a, const void *b);

/* Each gives -1 for none. */
int mh_split_team_of_page(const struct mh_split *split, struct mh_page_id page);
int mh_split_team_of_thread(const struct mh_split *split, pid_t tid);
int mh_split_node_of_page(const struct mh_split *split, struct mh_page_id page);
int mh_split_node_of_thread(const struct mh_split *split, pid_t tid);

void mh_split_copy(struct mh_split *to, const struct mh_split *from);
void mh_split_clear(struct mh_split *split);
