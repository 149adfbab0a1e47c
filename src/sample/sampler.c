/* The sampler's life, and its reading of the host. */
#include "memherd/sample/sampler.h"
#include "discovery.h"
#include "leisure.h"
#include "load.h"
#include "memherd/base/clock.h"
#include "memherd/kernel/hardware.h"
#include "memherd/kernel/host.h"
#include "memherd/kernel/hugepages.h"
#include "memherd/kernel/lru_gen.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/meminfo.h"
#include "memherd/kernel/pagemap.h"
#include "memherd/kernel/topology.h"

#include <string.h>

int mh_sampler_open(struct mh_sampler *sampler, const struct mh_root *root, const struct mh_cgroupfs *fs)
{
    *sampler =
        (struct mh_sampler){ .root = root, .fs = fs, .watch.fd = -1, .model.page_bytes = mh_page_bytes() };
    sampler->model.huge_page_bytes = mh_hugepages_transparent_bytes(root);
    return mh_meter_open(&sampler->meter, root, fs, &sampler->model);
}

static void forget_nodes(struct mh_sampler *sampler)
{
    mh_groups_forget(sampler);
    mh_freep(&sampler->model.nodes);
    mh_freep(&sampler->cycle_clock.ticks);
    mh_freep(&sampler->poll_clock.ticks);
}

void mh_sampler_close(struct mh_sampler *sampler)
{
    if (!sampler->root)
        return;
    forget_nodes(sampler);
    mh_topology_clear(&sampler->model.topology);
    MH_CLEAR(sampler->model.busy_shares);
    mh_meter_close(&sampler->meter);
    mh_close_fd(&sampler->watch.fd);
    mh_tree_news_clear(&sampler->tree_news);
    *sampler = (struct mh_sampler){ 0 };
}

static bool same_nodes(const struct mh_topology *a, const struct mh_topology *b, bool *same_memory)
{
    *same_memory = a->count == b->count;
    for (int node = 0; a->count == b->count && node < a->count; node++) {
        if (a->nodes[node].id != b->nodes[node].id)
            return *same_memory = false;
        *same_memory &= a->nodes[node].memory_bytes == b->nodes[node].memory_bytes;
    }
    return a->count == b->count;
}

static bool same_cpus(const struct mh_topology *a, const struct mh_topology *b)
{
    for (int node = 0; node < a->count; node++)
        if (!mh_idset_equal(&a->nodes[node].cpus, &b->nodes[node].cpus))
            return false;
    return mh_idset_equal(&a->cpus, &b->cpus);
}

static int read_topology(struct mh_sampler *sampler, char **error)
{
    struct mh_model *model = &sampler->model;
    MH_AUTO(mh_topology_clear) struct mh_topology topology = { 0 };
    int r = mh_topology_read(sampler->root, &topology, error);
    if (r < 0)
        return r;

    bool same_memory;
    bool has_same_nodes = same_nodes(&topology, &model->topology, &same_memory);
    if (same_memory && same_cpus(&topology, &model->topology))
        return 0;
    r = mh_hardware_read(sampler->root, &topology);
    if (r < 0) {
        *error = mh_format("cannot read the host's cores, caches and tiers: %s", strerror(-r));
        return r;
    }
    if (!has_same_nodes) {
        /* Every node index in the model is void. */
        forget_nodes(sampler);
        model->nodes = MH_NEW(struct mh_node_state, (size_t)topology.count);
    }
    if (!mh_idset_equal(&topology.cpus, &model->topology.cpus))
        mh_sample_wake_all(sampler);
    sampler->knows_zones &= same_memory;
    mh_topology_clear(&model->topology);
    model->topology = topology;
    topology = (struct mh_topology){ 0 };
    return 0;
}

int mh_sample_node_memory(struct mh_sampler *sampler, int node)
{
    struct mh_node_memory *memory = &sampler->model.nodes[node].memory;
    *memory = (struct mh_node_memory){ 0 };
    return mh_failure(mh_meminfo_read_node(sampler->root, sampler->model.topology.nodes[node].id, memory));
}

static int read_nodes(struct mh_sampler *sampler)
{
    struct mh_model *model = &sampler->model;
    int failure = mh_failure(mh_host_read_isolated(sampler->root, &model->isolated_cpus));
    for (int node = 0; node < model->topology.count; node++) {
        struct mh_node_state *state = &model->nodes[node];
        mh_keep_failure(&failure, mh_sample_node_memory(sampler, node));
        state->cpus = model->topology.nodes[node].cpus;
        mh_idset_subtract(&state->cpus, &model->isolated_cpus);
        state->cpu_count = mh_idset_count(&state->cpus);
    }

    MH_AUTO(mh_freep) double *idle_cpus = MH_NEW(double, (size_t)model->topology.count);
    model->busy_shares.count = 0;
    for (size_t left = mh_topology_has_split_caches(&model->topology) ? model->topology.cpu_parts.count : 0;
         left; left--)
        MH_PUSH(model->busy_shares, 0);
    uint64_t elapsed_usec =
        (uint64_t)MH_TRY(mh_load_read(sampler, &sampler->cycle_clock, idle_cpus,
                                      model->busy_shares.count ? model->busy_shares.items : NULL));
    for (int node = 0; node < model->topology.count; node++)
        model->nodes[node].idle_cpus = idle_cpus[node];
    uint64_t cpu_usec = mh_process_cpu_usec();
    model->own_cpus = mh_share(mh_excess(cpu_usec, sampler->own_cpu_usec), elapsed_usec);
    sampler->own_cpu_usec = cpu_usec;
    return failure;
}

static int read_state(struct mh_sampler *sampler)
{
    struct mh_model *model = &sampler->model;
    MH_TRY(read_nodes(sampler));
    if (!sampler->knows_zones)
        MH_TRY(mh_zones_read(sampler->root, &sampler->meter.zones));
    sampler->knows_zones = true;

    uint64_t balancing = 0;
    MH_TRY(mh_host_read_balancing(sampler->root, &balancing));
    model->kernel_balancing = balancing & MH_BALANCING_NORMAL;
    struct mh_mount_options options = { 0 };
    if (sampler->fs)
        MH_TRY(mh_cgroupfs_read_options(sampler->root, &options));
    model->recursive_protection = options.protects_recursively;
    model->charges_hugetlb = options.charges_hugetlb;
    model->lacks_memory_reclaim = sampler->fs && MH_TRY(mh_memcg_can_reclaim(sampler->fs->fd)) == 0;
    model->has_no_swappiness = MH_TRY(mh_host_has_no_swappiness(sampler->root));
    model->has_mglru = MH_TRY(mh_lru_gen_is_on(sampler->root));
    model->misses_old_files = mh_lru_gen_misses_old_files();
    model->misses_later_nodes = MH_TRY(mh_lru_gen_misses_later_nodes(sampler->root));
    MH_TRY(mh_meter_check(&sampler->meter));
    return mh_meminfo_read_host(sampler->root, &model->memory);
}

int mh_sample_host(struct mh_sampler *sampler, char **error)
{
    sampler->model.now_usec = mh_now_usec();
    sampler->cycle++;
    mh_leisure_grant(sampler);
    int r = read_topology(sampler, error);
    if (r == 0 && (r = read_state(sampler)) < 0)
        *error = mh_format("cannot read the host's memory and load: %s", strerror(-r));
    return r;
}
