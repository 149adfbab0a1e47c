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
    if (binding->has_preference)
        return 0;
    policy[strcspn(policy, " \n")] = '\0';
    const char *list = strchr(policy, ':');
    struct mh_idset bound;
    if (list && mh_idset_parse(list + 1, &bound) == 0)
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

static void add_if_narrow(const struct mh_idset *ids, const struct mh_idset *all_ids,
                          struct mh_idset *bound_ids)
{
    if (!mh_idset_covers(ids, all_ids))
        mh_idset_or(bound_ids, ids);
}

/* Every CPU may be held meanwhile, and the kernel answers for all in the time that a few files take. */
void mh_bound_find_nodes(const struct mh_root *root, struct mh_idset *bound_ids)
{
    MH_AUTO(mh_array_freep) struct mh_pids pids = { 0 };
    struct mh_idset all_ids = { 0 };
    *bound_ids = all_ids;
    mh_read_idset(root->fd, "sys/devices/system/node/has_memory", &all_ids);
    MH_AUTO(mh_array_freep) struct mh_memory_policies policies = { 0 };
    if (mh_policies_read(0, MH_OF_HOST, &policies) < 0)
        mh_task_list_processes(root, &pids);
    MH_EACH(policy, policies.list) {
        struct mh_idset ids = nodes_of(policy);
        add_if_narrow(&ids, &all_ids, bound_ids);
    }
    MH_EACH(pid, pids.list) {
        struct mh_binding binding;
        if (mh_bound_read(root, *pid, &binding) == 0 && binding.resident_bytes)
            add_if_narrow(&binding.node_ids, &all_ids, bound_ids);
    }
}
