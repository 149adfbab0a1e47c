/* What a process maps. A small one is counted through numa_maps, and a large one is probed. */
#pragma once
#include "memherd/base/qemu.h"
#include "memherd/heat/heat.h"
#include "memherd/kernel/faults.h"
#include "memherd/kernel/maps.h"

/* Less than this is not worth placing, and joins no processes. */
#define MH_LEAST_SET_BYTES (8 * MH_MIB)
/* With no sign of a change, a process spends at most one part in this many of its time being read again. */
#define MH_ROUTINE_FACTOR 200

/* A stretch of a process's address space that holds pages of one object. */
struct mh_area {
    struct mh_page_id first;
    uint64_t end_page;
    uint64_t shift; /* added to a page of the object, gives the page in the address space */
    uint64_t resident_pages;
    bool is_anonymous;
    bool is_shared_data; /* processes that map the same work together, which a library does not show */
    bool has_policy;
    bool is_unchecked; /* it may have one */
};

/* A mapping of a large process, when its policies were last read. */
struct mh_checked_mapping {
    uint64_t start;
    uint64_t end;
    bool has_policy;
};

/* The memory behind one NUMA node of a QEMU guest. */
struct mh_guest_node {
    struct mh_idset vcpus;
    struct mh_range memory;
};

struct mh_thread_log {
    pid_t tid;
    struct mh_fault_log *log;
};

/* A trace of a set, which may take several cycles. Its oldest process keeps this. */
struct mh_trace {
    uint64_t began_at_usec;   /* 0 between traces */
    uint64_t touched_at_usec; /* when its last bounce ended */
    bool went_on;             /* in the last cycle */
    struct mh_touches touches;
    uint64_t enough_touches;
    uint64_t draw;
    size_t thread_count; /* whose faults are logged */
    unsigned empty_batches;
    double usec_a_page; /* of a move; 0 until one has been timed */
};

struct mh_layout {
    uint64_t taken_at_usec;
    uint64_t cost_usec;
    uint64_t resident_bytes; /* the process's own counts then */
    uint64_t virtual_bytes;
    bool is_large;
    bool is_doubted;     /* many of its sampled pages have gone */
    bool is_provisional; /* it was still starting */

    MH_ARRAY(struct mh_area) areas; /* by address */
    uint64_t policy_bytes;
    uint64_t unchecked_bytes;
    /* By node. */
    bool *may_use; /* by its cpuset */
    uint64_t *mapped_bytes;
    uint64_t *hugetlb_bytes;
    uint64_t *anchored_bytes;
    uint64_t hugetlb_object; /* a shared segment in huge pages, or 0 */
    bool has_hugetlb;
    bool is_pinned_for_device;

    bool is_vm;
    int vcpu_count;
    MH_ARRAY(struct mh_guest_node) guest_nodes;

    /* These outlast the next reading. */
    MH_ARRAY(struct mh_checked_mapping) checked; /* by address */
    uint64_t checked_at_usec;
    uint64_t check_cost_usec;
    uint64_t asked_at_usec;                     /* when no new policy was last found without a walk */
    MH_ARRAY(struct mh_checked_mapping) fenced; /* those with a policy, by address, as a move last saw them */
    uint64_t fences_due_usec;
    int pagemap_fd;  /* open only while its group's pages are read */
    pid_t fork_twin; /* another process that holds some of the same anonymous frames */
    uint64_t fork_shared_pages;
    uint64_t flushed_at_usec; /* the last TLB flush that is old enough to have shown what is in use */
    uint64_t next_flush_usec; /* a later one, which is not yet */
    struct mh_trace trace;
    MH_ARRAY(struct mh_thread_log) logs;
};

/* process_madvise reaches a process only through its first thread. */
static inline bool mh_takes_advice(const struct mh_process *process)
{
    return process->live_tid == process->pid;
}

/* Drops all but what outlasts the next reading. */
void mh_layout_clear(struct mh_layout *layout);
void mh_layout_free(struct mh_layout *layout);

/* Returns the process's pagemap, or a negative errno. It stays open until it is closed for the group. */
int mh_layout_pagemap(const struct mh_meter *meter, struct mh_process *process);
void mh_layout_close_pagemaps(const struct mh_group *group);
void mh_layout_close_logs(struct mh_layout *layout);

/* The whole of a mapping as an area. */
struct mh_area mh_area_of(const struct mh_process *process, const struct mh_mapping *mapping,
                          uint64_t page_bytes);
