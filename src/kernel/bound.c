#include "memherd/kernel/bound.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/meminfo.h"
#include "memherd/kernel/policies.h"
#include "memherd/kernel/walk.h"

#include <fcntl.h>
#include <numaif.h>
#include <string.h>
#include <unistd.h>

static struct mh_idset nodes_of(const struct mh_memory_policy *policy)
{
    struct mh_idset ids = { 0 };
    for (int word = 0; word < MH_MAX_NODES / 64; word++)
        for (uint64_t bits = policy->node_words[word]; bits; bits &= bits - 1)
            mh_idset_add(&ids, word * 64 + __builtin_ctzll(bits));
    return ids;
}

/* Where the kernel cannot tell, it may have any preference. */
static int ask_for_policy(pid_t pid, struct mh_binding *binding)
{
    MH_AUTO(mh_array_freep) struct mh_memory_policies policies = { 0 };
    binding->has_preference = MH_TRY(mh_policies_read(pid, MH_OF_THREAD, &policies)) < 0;
    MH_EACH(policy, policies.list) {
        binding->has_preference = policy->mode != MPOL_BIND;
        struct mh_idset bound = nodes_of(policy);
        if (!binding->has_preference)
            mh_idset_and(&binding->node_ids, &bound);
    }
    return 0;
}

/* From a policy in numa_maps, such as "bind=static:0-1". */
static bool parse_binding(const char *policy, struct mh_idset *ids)
{
    MH_AUTO(mh_freep) char *word = mh_format("%.*s", (int)strcspn(policy, " \n"), policy);
    const char *list = strchr(word, ':');
    return mh_starts_with(word, "bind") && list && mh_idset_parse(list + 1, ids) == 0;
}

/* A mapping without a policy of its own, as the first one is, shows the process's. */
static int apply_policy(const struct mh_root *root, pid_t pid, struct mh_binding *binding)
{
    char line[128] = "";
    if (!MH_TRY(mh_walk_head_fits(root, pid, sizeof(line))))
        return ask_for_policy(pid, binding);
    MH_AUTO(mh_close_fd) int fd = mh_task_open(root, pid, "numa_maps", O_RDONLY);
    if (fd < 0 || read(fd, line, sizeof(line) - 1) < 0)
        return mh_failure(fd);
    char *policy = strchr(line, ' ');
    if (!policy || !strncmp(++policy, "default", strlen("default")))
        return 0;
    binding->has_preference = strncmp(policy, "bind", strlen("bind")) != 0;
    struct mh_idset bound;
    if (parse_binding(policy, &bound))
        mh_idset_and(&binding->node_ids, &bound);
    return 0;
}

int mh_bound_read_usage(const struct mh_root *root, pid_t pid, struct mh_binding *binding)
{
    MH_AUTO(mh_freep) char *status = NULL;
    int r = mh_task_read(root, pid, "status", &status);
    if (r < 0)
        return r;
    *binding = (struct mh_binding){
        .resident_bytes = mh_key_or_zero(status, "RssAnon") + mh_key_or_zero(status, "RssShmem"),
        .hugetlb_bytes = mh_key_or_zero(status, "HugetlbPages"),
        .swapped_bytes = mh_key_or_zero(status, "VmSwap"),
    };
    return 0;
}

int mh_bound_read(const struct mh_root *root, pid_t pid, struct mh_binding *binding)
{
    int r = mh_bound_read_usage(root, pid, binding);
    if (r < 0)
        return r;
    if (MH_TRY(mh_task_read_mems(root, pid, &binding->node_ids)) < 0)
        mh_idset_fill(&binding->node_ids);
    return apply_policy(root, pid, binding);
}

void mh_bound_read_ceilings(const struct mh_root *root, const struct mh_topology *topology, pid_t pid,
                            uint64_t *bytes)
{
    MH_AUTO(mh_close_fd) int fd = mh_memcg_open_for(root, pid, "memory.numa_stat");
    bool has_cgroup = mh_memcg_read_nodes(fd, topology, bytes) == 0;
    for (int n = 0; n < topology->count; n++) {
        struct mh_node_memory memory = { 0 };
        mh_meminfo_read_node(root, topology->nodes[n].id, &memory);
        uint64_t used_bytes = mh_excess(memory.total_bytes, memory.free_bytes + memory.cache_bytes);
        bytes[n] = has_cgroup ? MH_MIN(bytes[n], used_bytes) : used_bytes;
    }
}

struct search {
    const struct mh_root *root;
    bool is_thorough;
    struct mh_idset all_ids;
    struct mh_idset bound_ids;
};

static void note_nodes(struct search *search, const struct mh_idset *ids)
{
    if (!mh_idset_covers(ids, &search->all_ids))
        mh_idset_or(&search->bound_ids, ids);
}

static void note_policies(struct search *search, const struct mh_memory_policies *policies)
{
    MH_EACH(policy, policies->list) {
        struct mh_idset ids = nodes_of(policy);
        if (policy->mode == MPOL_BIND)
            note_nodes(search, &ids);
    }
}

/* Returns whether the kernel can tell. */
static bool ask_kernel(struct search *search)
{
    MH_AUTO(mh_array_freep) struct mh_memory_policies of_threads = { 0 };
    MH_AUTO(mh_array_freep) struct mh_memory_policies of_mappings = { 0 };
    if (mh_policies_read(0, MH_OF_HOST, &of_threads) < 0 ||
        (search->is_thorough && mh_policies_read(0, MH_OF_MAPPINGS, &of_mappings) < 0))
        return false;
    MH_AUTO(mh_array_freep) struct mh_pids asked = { 0 };
    MH_EACH(thread, of_threads.list) {
        pid_t pid = (pid_t)thread->pid;
        if (search->is_thorough || !pid || MH_FIND(asked.list, &pid, mh_compare_ints))
            continue;
        MH_INSERT(asked.list, &pid, mh_compare_ints);
        mh_policies_read((pid_t)thread->tid, MH_OF_MAPPINGS, &of_mappings);
    }
    note_policies(search, &of_threads);
    note_policies(search, &of_mappings);
    return true;
}

static void read_mappings(struct search *search, pid_t tid)
{
    MH_AUTO(mh_freep) char *text = NULL;
    if (mh_walk_fits(search->root, tid) > 0)
        mh_task_read(search->root, tid, "numa_maps", &text);
    struct mh_idset ids;
    for (const char *policy = text; policy && (policy = strstr(policy, " bind"));)
        if (parse_binding(++policy, &ids))
            note_nodes(search, &ids);
}

/* Returns whether it has memory, which a first thread that has exited has not. */
static bool read_thread(struct search *search, pid_t tid)
{
    struct mh_binding binding;
    if (mh_bound_read(search->root, tid, &binding) < 0 || !binding.resident_bytes)
        return false;
    note_nodes(search, &binding.node_ids);
    return true;
}

static void read_process(struct search *search, pid_t pid)
{
    MH_AUTO(mh_array_freep) struct mh_pids tids = { 0 };
    pid_t live_tid = read_thread(search, pid) ? pid : 0;
    if (search->is_thorough || !live_tid)
        mh_task_list_threads(search->root, pid, &tids);
    MH_EACH(tid, tids.list)
        if (*tid != pid && (search->is_thorough || !live_tid) && read_thread(search, *tid))
            live_tid = *tid;
    if (search->is_thorough && live_tid)
        read_mappings(search, live_tid);
}

void mh_bound_find_nodes(const struct mh_root *root, bool is_thorough, struct mh_idset *bound_ids)
{
    struct search search = { .root = root, .is_thorough = is_thorough };
    mh_read_idset(root->fd, "sys/devices/system/node/has_memory", &search.all_ids);
    MH_AUTO(mh_array_freep) struct mh_pids pids = { 0 };
    if (!ask_kernel(&search))
        mh_task_list_processes(root, &pids);
    MH_EACH(pid, pids.list)
        read_process(&search, *pid);
    *bound_ids = search.bound_ids;
}
