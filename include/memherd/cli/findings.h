/* The doctor's judgement of a host. Pure. */
#pragma once
#include "memherd/base/memory.h"
#include "memherd/kernel/features.h"

/* Protection that is worth less than it says, because an ancestor has less. */
struct mh_void_protection {
    char *path;
    char *ancestor;
    enum mh_protection kind;
    uint64_t bytes;
    uint64_t ancestor_bytes;
};

struct mh_host_facts {
    struct mh_features features;
    struct mh_host_memory memory;
    int node_count;
    bool cpus_overlap;

    bool has_cgroup2;
    bool has_memory_controller;
    bool has_recursive_protection;
    bool is_host_namespace;
    bool can_reclaim;
    int aim_error; /* from mh_memcg_check_aim */
    MH_ARRAY(struct mh_void_protection) void_protections;

    char *config_error; /* or NULL */
    bool daemon_runs;
    bool daemon_died; /* and left its status */
};

enum mh_verdict {
    MH_VERDICT_OK,
    MH_VERDICT_NOTE,    /* memherd does less, or less exactly */
    MH_VERDICT_WARNING, /* an action cannot work, or something works against it */
    MH_VERDICT_FAILURE, /* the daemon cannot run */
};

struct mh_finding {
    const char *check;
    enum mh_verdict verdict;
    char *text;
    const char *consequence; /* both are NULL where all is well */
    char *fix;
};

struct mh_findings {
    MH_ARRAY(struct mh_finding) list;
};

void mh_findings_judge(const struct mh_host_facts *facts, struct mh_findings *findings);
void mh_findings_clear(struct mh_findings *findings);
