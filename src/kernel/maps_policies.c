/* Which of a process's mappings have a memory policy. */
#include "memherd/kernel/maps.h"
#include "memherd/kernel/policies.h"

/* Smaller files are not worth the question. */
#define LEAST_SHARED_BYTES (4 * MH_MIB)

int mh_maps_ask_policies(pid_t pid, pid_t live_tid, struct mh_maps *maps)
{
    MH_AUTO(mh_array_freep) struct mh_memory_policies of_threads = { 0 };
    MH_AUTO(mh_array_freep) struct mh_memory_policies of_mappings = { 0 };
    if (MH_TRY(mh_policies_read(pid, MH_OF_ALL_THREADS, &of_threads)) < 0 ||
        MH_TRY(mh_policies_read(live_tid, MH_OF_MAPPINGS, &of_mappings)) < 0)
        return false;
    MH_EACH(mapping, maps->list)
        mapping->has_policy |=
            of_threads.list.count || MH_FIND(of_mappings.list, &mapping->start, mh_compare_u64);
    return true;
}

/* numa_maps shows the policy of a mapping's first page. Others may have put one on the rest of a file in
 * tmpfs, which is among the file systems whose major number is 0. */
static bool may_hide_policy(const struct mh_maps *maps)
{
    MH_EACH(mapping, maps->list)
        if (mh_mapping_has_file(mapping) && !(mapping->device >> 32) && !mapping->has_policy &&
            !mapping->is_hugetlb && (mapping->is_shared || !mapping->is_executable) &&
            mapping->resident_bytes >= LEAST_SHARED_BYTES)
            return true;
    return false;
}

int mh_maps_read_policies(const struct mh_root *root, pid_t pid, pid_t live_tid, bool may_walk,
                          struct mh_maps *maps)
{
    int r = may_walk ? mh_maps_read(root, live_tid, maps) : mh_maps_read_layout(root, live_tid, maps);
    if (r < 0)
        return r;
    if (may_walk && !may_hide_policy(maps))
        return true;
    if (MH_TRY(mh_maps_ask_policies(pid, live_tid, maps)) || may_walk)
        return true;
    MH_EACH(mapping, maps->list)
        mapping->has_policy = true;
    return false;
}
