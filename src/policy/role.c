#include "place.h"

/* A set with less hot memory than this has nothing to gain. */
#define LEAST_HOT_BYTES (4 * MH_MIB)
/* The share of the peak demand that is kept from one cycle to the next. */
#define PEAK_MEMORY 0.9
#define MOST_GENERATIONS 16

void mh_set_usable_cpus(const struct mh_model *model, const struct mh_set *set, struct mh_idset *cpus)
{
    *cpus = model->topology.cpus;
    mh_idset_subtract(cpus, &model->isolated_cpus);
    MH_EACH(process, set->processes)
        mh_idset_and(cpus, model->cgroups.items[(*process)->cgroup].cpus);
}

static bool is_mature(const struct mh_model *model, const struct mh_process *process)
{
    return process->age_usec >= MH_MATURE_INTERVALS * model->settings.interval_usec;
}

static double process_demand(const struct mh_process *process)
{
    double cpus = 0;
    MH_EACH(thread, process->threads)
        cpus += thread->demand_cpus;
    return cpus;
}

/* Short-lived children inherit a set's affinity and are not placed themselves, so their demand is the
 * set's. Of those that have already gone only the time on a CPU is known, not the time spent waiting. */
static void count_children(const struct mh_model *model, const struct mh_group *group, double *cpus)
{
    MH_EACH(slot, group->processes) {
        const struct mh_process *process = *slot;
        const struct mh_process *ancestor = process;
        for (int steps = 0; ancestor && steps < MOST_GENERATIONS && !is_mature(model, ancestor); steps++)
            ancestor = mh_group_find_process(group, ancestor->parent);
        if (!ancestor || ancestor->set < 0)
            continue;
        if (process->set != ancestor->set)
            cpus[ancestor->set] += process_demand(process);
        cpus[ancestor->set] += 2 * MH_MIN(process->children_cpus, group->unseen_cpus);
    }
}

/* A pinned helper thread that hardly runs does not make a pinned set. Once it has, the set stays one for as
 * long as the pin does, so that its role does not change with its load. */
static bool is_pinned(const struct mh_set *set, double demand_cpus)
{
    double pinned_cpus = 0;
    size_t pinned_count = 0;
    size_t count = 0;
    MH_EACH_THREAD(thread, set) {
        count++;
        if (thread->owner != MH_MASK_PIN)
            continue;
        if (thread->vcpu >= 0 || set->placement.role == MH_ROLE_FOLLOW)
            return true;
        pinned_count++;
        pinned_cpus += thread->demand_cpus;
    }
    return 2 * pinned_count > count || pinned_cpus >= MH_MAX(demand_cpus / 10, MH_BUSY_CPUS);
}

static const char *host_obstacle(const struct mh_model *model)
{
    int node_count = 0;
    for (int node = 0; node < model->topology.count; node++)
        node_count += model->topology.nodes[node].memory_bytes || model->nodes[node].cpu_count;
    if (node_count < 2)
        return "this host has one NUMA node";
    return model->topology.cpus_overlap ? "the firmware lists a CPU in more than one node" : NULL;
}

static enum mh_role choose_role(const struct mh_model *model, struct mh_group *group,
                                const struct mh_set *set, double demand_cpus)
{
    if (set->policy_bytes > set->resident_bytes / 2) {
        group->holding[MH_DUTY_PLACE] = "a process has a memory policy of its own";
        return MH_ROLE_NONE;
    }
    if (set->placement.role == MH_ROLE_NONE) {
        const struct mh_process *oldest = set->processes.items[0];
        uint64_t bytes = mh_set_hot_bytes(set);
        for (int node = 0; node < model->topology.count; node++)
            bytes += set->anchored_bytes[node];
        if (!is_mature(model, oldest) || !oldest->has_demand || !set->is_measured || bytes < LEAST_HOT_BYTES)
            return MH_ROLE_NONE;
    }

    struct mh_idset cpus;
    mh_set_usable_cpus(model, set, &cpus);
    bool is_free =
        group->settings.place == MH_PLACE_ON && !is_pinned(set, demand_cpus) && !mh_idset_is_empty(&cpus);
    return is_free ? MH_ROLE_STEER : MH_ROLE_FOLLOW;
}

void mh_assign_roles(struct mh_model *model, struct mh_group *group)
{
    bool is_off = group->settings.place == MH_PLACE_OFF;
    if (!is_off)
        group->holding[MH_DUTY_PLACE] = host_obstacle(model);
    is_off |= group->holding[MH_DUTY_PLACE] != NULL;

    MH_AUTO(mh_freep) double *cpus = MH_NEW(double, group->sets.count);
    count_children(model, group, cpus);
    MH_EACH(set, group->sets) {
        struct mh_placement *placement = &set->placement;
        double demand_cpus = cpus[set - group->sets.items];
        MH_EACH(process, set->processes)
            demand_cpus += process_demand(*process);

        enum mh_role role = is_off ? MH_ROLE_NONE : choose_role(model, group, set, demand_cpus);
        if (role != placement->role || role == MH_ROLE_NONE)
            mh_placement_clear(placement);
        placement->role = role;
        if (role == MH_ROLE_STEER)
            mh_group_recall_home(model, group, set);
        placement->demand_cpus = demand_cpus;
        placement->peak_cpus =
            MH_MAX(demand_cpus, PEAK_MEMORY * placement->peak_cpus + (1 - PEAK_MEMORY) * demand_cpus);
    }
}
