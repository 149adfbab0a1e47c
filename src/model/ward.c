/* When and where a ward that has strayed is brought back. The scheduler has the last word: a thread that it
 * keeps taking away is tried ever more rarely, and none is put where it would have to wait. */
#include "memherd/model/roster.h"

#include <math.h>

/* A shorter stay shows that the scheduler had an idle CPU for it. Where there is none, it only takes turns.
 */
#define FAIR_STAY_USEC (200 * MH_MSEC)
#define FAIR_TURN_USEC (20 * MH_MSEC)
#define LEAST_DELAY_USEC (10 * MH_MSEC)
#define MOST_DELAY_USEC (5 * MH_SEC)
/* A sleeper is tried once it has run for this long, and twice as long after each miss. */
#define WAKING_USEC UINT64_C(100)
#define MOST_MISSES 12
/* A thread gains only a part of its CPU time by running at home. Its nudges may cost this share of that time,
 * saved up over so long. */
#define NUDGING_SHARE 0.1
#define SAVED_SECONDS 10
/* A burst ends with its last thread, so a wait costs the job this many times as much. That doubles with each
 * stay in a row that was not worth it, but no more is owed than it earns in so long. */
#define WAITING_WEIGHT 10
#define MOST_LOSSES 10
#define OWED_SECONDS 120
/* A post may be asked for this much beyond its share: for less than one more busy thread. Where there are
 * more of those than CPUs, the odd one has to be somewhere. */
#define SPILL_CPUS 0.5
#define ODD_SPILL_CPUS 0.75
/* Loads that differ by less are as good as each other. */
#define EVEN_CPUS 0.05
/* A stray that would still be one after changing places counts for this much of its load. */
#define STRAY_WEIGHT 0.25

/* From 0 to 1. */
static double draw(const struct mh_ward *ward, uint64_t salt)
{
    return mh_share(mh_hash(mh_hash((uint64_t)ward->tid) ^ salt), UINT64_MAX);
}

void mh_ward_await_room(struct mh_ward *ward, int cpu, uint64_t now_usec)
{
    ward->refused_cpu = cpu;
    /* A thread that mostly sleeps is pushed away by chance meetings, which say little of the next. */
    uint64_t most_usec = mh_scale(MOST_DELAY_USEC, MH_MIN(ward->demand_cpus * ward->demand_cpus, 1));
    ward->delay_usec = MH_MAX(MH_MIN(2 * ward->delay_usec, most_usec), LEAST_DELAY_USEC);
    ward->due_usec = now_usec + ward->delay_usec;
}

/* Returns what it earns in a second. */
static double earn(struct mh_ward *ward, uint64_t now_usec)
{
    double usec_a_second = NUDGING_SHARE * ward->demand_cpus * MH_SEC;
    mh_bucket_fill(&ward->allowance, now_usec, usec_a_second, SAVED_SECONDS * usec_a_second);
    return usec_a_second;
}

/* The first reading covers its whole life. */
void mh_ward_note_waiting(struct mh_ward *ward, uint64_t run_usec, uint64_t wait_usec, uint64_t now_usec)
{
    double ran_usec = (double)mh_excess(run_usec, ward->run_usec);
    double extra_usec = (double)mh_excess(wait_usec, ward->wait_usec) - ward->away_share * ran_usec;
    if (!ward->run_usec) {
        ward->away_share = mh_share(wait_usec, run_usec);
    } else if (!ward->has_been_at_post) {
        ward->away_share += extra_usec / (ran_usec + SAVED_SECONDS * ward->demand_cpus * MH_SEC + 1);
    } else {
        /* What it has earned meanwhile pays first, before any of that spills. */
        ward->allowance.level -= (WAITING_WEIGHT << ward->losses) * extra_usec;
        ward->losses = WAITING_WEIGHT * extra_usec > NUDGING_SHARE * ran_usec
                           ? MH_MIN(ward->losses + 1, MOST_LOSSES)
                           : 0;
        double most_owed_usec = OWED_SECONDS * earn(ward, now_usec);
        ward->allowance.level = MH_MAX(ward->allowance.level, -most_owed_usec);
    }
    ward->run_usec = run_usec;
    ward->wait_usec = wait_usec;
    ward->has_been_at_post = false;
}

bool mh_ward_pay(struct mh_ward *ward, uint64_t cost_usec, uint64_t now_usec)
{
    double usec_a_second = earn(ward, now_usec);
    ward->allowance.level -= (double)cost_usec;
    if (ward->allowance.level >= 0)
        return true;
    double wait_usec = MH_MIN(-ward->allowance.level / usec_a_second * MH_SEC, (double)MOST_DELAY_USEC);
    ward->due_usec = now_usec + MH_MAX((uint64_t)wait_usec, LEAST_DELAY_USEC);
    ward->is_asleep = false;
    return false;
}

uint64_t mh_ward_await_waking(struct mh_ward *ward, uint64_t now_usec)
{
    ward->is_asleep = true;
    ward->due_usec = now_usec + MOST_DELAY_USEC;
    ward->misses = MH_MIN(ward->misses + 1, MOST_MISSES);
    return WAKING_USEC << (ward->misses - 1);
}

static int core_of(const struct mh_roster *roster, int cpu)
{
    return (size_t)cpu < roster->core_of_cpu.count ? roster->core_of_cpu.items[cpu] : cpu;
}

static int core_count(const struct mh_roster *roster, const struct mh_idset *cpus)
{
    if (!roster->core_of_cpu.count)
        return mh_idset_count(cpus);
    struct mh_idset cores = { 0 };
    MH_EACH_ID(cpu, cpus)
        mh_idset_add(&cores, core_of(roster, cpu));
    return mh_idset_count(&cores);
}

bool mh_roster_may_throng(const struct mh_roster *roster, const struct mh_ward *ward)
{
    if (ward->demand_cpus >= MH_SLEEPY_CPUS)
        return false;
    int count = 0;
    MH_EACH(other, roster->wards)
        count += other->cgroup_id == ward->cgroup_id && other->post == ward->post &&
                 MH_ALIKE_FACTOR * other->demand_cpus >= ward->demand_cpus;
    return count > core_count(roster, ward->post);
}

/* If the load on the CPUs that the ward may use were spread evenly over so many; at least 1. */
static double even_load(const struct mh_roster *roster, const struct mh_ward *ward, int count)
{
    double all_cpus = 0;
    MH_EACH(other, roster->wards)
        all_cpus += mh_idset_has(ward->mask, other->cpu) ? other->demand_cpus : 0;
    return MH_MAX(all_cpus / MH_MAX(count, 1), 1);
}

static void note_leaving(const struct mh_roster *roster, struct mh_ward *ward, uint64_t at_usec)
{
    uint64_t fair_usec =
        even_load(roster, ward, mh_idset_count(ward->mask)) > 1 + EVEN_CPUS ? FAIR_TURN_USEC : FAIR_STAY_USEC;
    uint64_t stays = mh_excess(at_usec, ward->arrived_at_usec) / fair_usec;
    if (!stays) {
        mh_ward_await_room(ward, ward->cpu, at_usec);
        return;
    }
    ward->refused_cpu = -1;
    ward->delay_usec >>= MH_MIN(stays, 32);
    ward->due_usec = at_usec + ward->delay_usec;
}

void mh_roster_sight(const struct mh_roster *roster, struct mh_ward *ward, int cpu, uint64_t at_usec)
{
    at_usec = MH_MAX(at_usec, ward->seen_at_usec);
    bool is_mapped = ward->cpu >= 0 && (size_t)ward->cpu < roster->node_of_cpu.count;
    int node = is_mapped ? roster->node_of_cpu.items[ward->cpu] : -1;
    if (node >= 0)
        ward->node_usec[node] += at_usec - ward->seen_at_usec;

    bool was_there = mh_idset_has(ward->post, ward->cpu);
    if (mh_idset_has(ward->post, cpu)) {
        ward->post_cpu = cpu;
        ward->has_been_at_post = true;
        ward->misses = 0;
        ward->is_asleep = false;
        ward->arrived_at_usec = was_there ? ward->arrived_at_usec : at_usec;
    } else if (was_there && cpu >= 0) {
        note_leaving(roster, ward, at_usec);
    }
    ward->cpu = cpu;
    ward->seen_at_usec = at_usec;
}

static const struct mh_ward *find_partner(const struct mh_roster *roster, const struct mh_ward *ward, int cpu)
{
    const struct mh_ward *busiest = NULL;
    MH_EACH(other, roster->wards)
        if (other->cpu == cpu && mh_ward_is_astray(other) && !other->is_sent &&
            mh_idset_has(other->mask, ward->cpu) &&
            other->demand_cpus > (busiest ? busiest->demand_cpus : ward->demand_cpus / 4))
            busiest = other;
    return busiest;
}

struct mh_berth mh_roster_find_berth(const struct mh_roster *roster, const struct mh_ward *ward,
                                     uint64_t now_usec)
{
    /* Those that are astray will make way, which lets two jobs change places. */
    MH_AUTO(mh_freep) double *load_cpus = MH_NEW(double, roster->node_of_cpu.count + 1);
    double post_cpus = ward->demand_cpus;
    double watched_cpus = 0;
    MH_EACH(other, roster->wards) {
        if (!mh_idset_has(ward->mask, other->cpu) || (size_t)other->cpu >= roster->node_of_cpu.count)
            continue;
        if (other == ward || !mh_idset_has(ward->post, other->cpu))
            continue;
        bool stays = !mh_ward_is_astray(other);
        *(other->post ? &post_cpus : &watched_cpus) += stays ? other->demand_cpus : 0;
        load_cpus[other->cpu] += other->demand_cpus * (stays                                  ? 1
                                                       : mh_idset_has(other->post, ward->cpu) ? 0
                                                                                              : STRAY_WEIGHT);
    }
    /* Those that are only watched may be a part of the fixed load. */
    double fixed_cpus = 0;
    MH_EACH_ID(cpu, ward->post)
        fixed_cpus += (size_t)cpu < roster->fixed_load.count ? roster->fixed_load.items[cpu] : 0;
    post_cpus += MH_MAX(watched_cpus, fixed_cpus);
    struct mh_berth berth = {
        .cpu = -1, .crowd = (int)ceil(even_load(roster, ward, mh_idset_count(ward->mask)) - EVEN_CPUS)
    };
    double level = even_load(roster, ward, core_count(roster, ward->mask));
    if (post_cpus - (level > 1 + EVEN_CPUS ? ODD_SPILL_CPUS : SPILL_CPUS) >
        level * core_count(roster, ward->post))
        return berth;

    MH_AUTO(mh_freep) double *core_cpus = MH_NEW(double, roster->node_of_cpu.count + 1);
    for (int cpu = 0; (size_t)cpu < roster->node_of_cpu.count; cpu++)
        core_cpus[core_of(roster, cpu)] += load_cpus[cpu];
    double least = INFINITY;
    MH_EACH_ID(cpu, ward->post) {
        if ((size_t)cpu >= roster->node_of_cpu.count || !mh_idset_has(ward->mask, cpu))
            continue;
        /* Its caches are warm where it was. What nobody watches shows only in where it cannot stay. */
        double load = load_cpus[cpu] +
                      (1 - MH_SIBLING_CPUS) * (core_cpus[core_of(roster, cpu)] - load_cpus[cpu]) +
                      (cpu == ward->refused_cpu ? SPILL_CPUS : 0) +
                      (cpu == ward->post_cpu ? 0 : EVEN_CPUS * draw(ward, now_usec + (uint64_t)cpu));
        if (load < least) {
            least = load;
            berth.cpu = cpu;
        }
    }
    berth.partner = berth.cpu < 0 ? NULL : find_partner(roster, ward, berth.cpu);
    return berth;
}
