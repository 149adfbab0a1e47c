/* Costs are in CPUs lost. A CPU that a job wants and cannot have costs 1. */
#include "solver.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What a job loses when all of its accesses go to a neighbouring node. */
#define REMOTE_COST 0.3
/* These weigh against that: memory that has to move once, that will not fit, and that can never move. */
#define MOVE_WEIGHT 0.3
#define SHORTFALL_WEIGHT 3.0
#define ANCHOR_WEIGHT 3.0
/* Evens out overload that cannot be avoided, and spreads jobs over the memory buses where nothing else
 * decides. The second is too small ever to pay for a move. */
#define UNFAIRNESS_COST 0.25
#define CROWDING_COST 0.05
/* The gain that a change must show, as a share of the job's demand. */
#define LEAST_GAIN 0.04
#define PREFERENCE_GAIN 0.02
/* Load this far above a node's CPUs is within the noise of measuring it. */
#define SLACK_CPUS 0.25
/* A job only takes more nodes than it must for this much more CPU. */
#define RELIEF_CPUS 0.5

/* The jobs share this many seeds to grow options from, by their size. So the few that weigh most try every
 * node of a large host, and the many small ones only the most promising. */
#define ALL_SEEDS 8192
#define LEAST_SEEDS 8

struct option {
    struct mh_stake *stakes;
    int count;
    int usable_cpus;
    int remoteness; /* summed over all pairs of its nodes */
    double cost;
    double overload_cpus; /* that it adds to load that cannot make way */
    bool is_overloaded;
    double distant_share; /* of its memory, that stays outside its nodes for good */
};

#define EACH_STAKE(stake, option)                                                                    \
    for (struct mh_stake * (stake) = (option)->stakes; (stake) < (option)->stakes + (option)->count; \
         (stake)++)

void mh_solver_init(struct mh_solver *solver, const struct mh_topology *topology)
{
    size_t count = (size_t)topology->count;
    *solver = (struct mh_solver){
        .topology = topology,
        .cpus = MH_NEW(int, count),
        .load_cpus = MH_NEW(double, count),
        .fluid_cpus = MH_NEW(double, count),
        .room_bytes = MH_NEW(double, count),
    };
}

void mh_solver_clear(struct mh_solver *solver)
{
    free(solver->cpus);
    free(solver->load_cpus);
    free(solver->fluid_cpus);
    free(solver->room_bytes);
}

void mh_job_init(struct mh_job *job, int node_count)
{
    size_t count = (size_t)node_count;
    *job = (struct mh_job){
        .usable_cpus = MH_NEW(int, count),
        .may_hold = MH_NEW(bool, count),
        .hot_bytes = MH_NEW(double, count),
    };
}

void mh_job_clear(struct mh_job *job)
{
    free(job->usable_cpus);
    free(job->may_hold);
    free(job->hot_bytes);
    MH_CLEAR(job->stakes);
}

struct seed {
    int node;
    bool is_narrow;
    double cost;
};

#define TAKEN (-1)

/* Work space that all jobs use in turn. The arrays are by node. */
struct search {
    double all_cpus; /* of all jobs */
    double all_bytes;
    struct seed *seeds;
    struct option current;
    struct option best;
    struct option narrow;
    struct option wide;
    bool is_weighed; /* the burdens are for this job and this load */
    double *burden;  /* what speaks against adding a node to the job's, distance aside */
    int *remoteness; /* from all nodes of the option that is being grown, or TAKEN */
};

/* A job with what does not change while it is being placed. */
struct task {
    struct mh_solver *solver;
    struct search *search;
    struct mh_job *job;
    double weight_cpus;
};

/* 0 for the node itself, NEIGHBOUR for a usual neighbour. */
#define NEIGHBOUR 10.0
static int remoteness(const struct mh_solver *solver, int from, int to)
{
    return from == to ? 0 : MH_MAX(solver->topology->nodes[from].distances[to] - 10, 1);
}

static double overload(const struct mh_solver *solver, int node, double load_cpus)
{
    return MH_MAX(load_cpus - solver->cpus[node] - SLACK_CPUS, 0);
}

static double load_cost(const struct mh_solver *solver, int node, double load_cpus)
{
    double over = overload(solver, node, load_cpus);
    return over +
           (UNFAIRNESS_COST * over * over + CROWDING_COST * load_cpus * load_cpus) / solver->cpus[node];
}

/* The scheduler evens the load out over a job's nodes, like water. */
static void share_cpus(const struct task *task, const struct option *option)
{
    const struct mh_solver *solver = task->solver;
    double level = INFINITY;
    for (int round = 0; round < option->count; round++) {
        double load_cpus = task->job->demand_cpus;
        double cpus = 0;
        EACH_STAKE(stake, option) {
            if (solver->load_cpus[stake->node] <= level * solver->cpus[stake->node] + 1e-9) {
                load_cpus += solver->load_cpus[stake->node];
                cpus += solver->cpus[stake->node];
            }
        }
        if (cpus <= 0 || load_cpus / cpus >= level)
            break;
        level = load_cpus / cpus;
    }
    EACH_STAKE(stake, option)
        stake->cpus = MH_MAX(level * solver->cpus[stake->node] - solver->load_cpus[stake->node], 0);
}

/* How much more of the job's memory a node can take. */
static double room_for(const struct task *task, int node)
{
    const struct mh_job *job = task->job;
    return job->may_hold[node] ? MH_MAX(task->solver->room_bytes[node] - job->hot_bytes[node], 0) : 0;
}

/* What is there stays, and the rest goes where there is room. Returns the bytes that fit nowhere. */
static double share_bytes(const struct task *task, const struct option *option)
{
    const struct mh_job *job = task->job;
    double left_bytes = job->all_hot_bytes;
    double room_bytes = 0;
    EACH_STAKE(stake, option) {
        left_bytes -= job->hot_bytes[stake->node];
        room_bytes += room_for(task, stake->node);
    }
    double filled = room_bytes > left_bytes ? MH_MAX(left_bytes, 0) / MH_MAX(room_bytes, 1) : 1;
    EACH_STAKE(stake, option)
        stake->bytes = job->hot_bytes[stake->node] + filled * room_for(task, stake->node);
    return MH_MAX(left_bytes - room_bytes, 0);
}

static double all_bytes(const struct task *task)
{
    return MH_MAX(task->job->all_hot_bytes + task->job->all_anchored_bytes, 1);
}

static double memory_cost(const struct task *task, double spread, double moving_bytes, double shortfall_bytes,
                          double stranded_bytes, bool is_preferred)
{
    double remote = spread + (MOVE_WEIGHT * moving_bytes + SHORTFALL_WEIGHT * shortfall_bytes +
                              ANCHOR_WEIGHT * stranded_bytes) /
                                 all_bytes(task);
    return task->weight_cpus * (REMOTE_COST * remote - (is_preferred ? PREFERENCE_GAIN : 0));
}

static void evaluate(const struct task *task, struct option *option)
{
    const struct mh_solver *solver = task->solver;
    const struct mh_job *job = task->job;
    share_cpus(task, option);
    double shortfall_bytes = share_bytes(task, option);

    double cpu_cost = 0;
    double moving_bytes = job->all_hot_bytes;
    double stranded_bytes = job->all_anchored_bytes;
    bool is_preferred = job->preferred;
    option->overload_cpus = 0;
    option->is_overloaded = false;
    EACH_STAKE(stake, option) {
        int node = stake->node;
        double before = solver->load_cpus[node];
        double after = before + stake->cpus;
        cpu_cost += load_cost(solver, node, after) - load_cost(solver, node, before);
        option->overload_cpus += overload(solver, node, after - solver->fluid_cpus[node]) -
                                 overload(solver, node, before - solver->fluid_cpus[node]);
        option->is_overloaded |= overload(solver, node, after) > 0;
        moving_bytes -= job->hot_bytes[node];
        stranded_bytes -= (double)job->anchored_bytes[node];
        is_preferred = is_preferred && mh_idset_has(job->preferred, node);
    }

    double spread = option->remoteness / (NEIGHBOUR * option->count * option->count);
    option->distant_share = (shortfall_bytes + stranded_bytes) / all_bytes(task);
    option->cost =
        cpu_cost + memory_cost(task, spread, moving_bytes, shortfall_bytes, stranded_bytes, is_preferred);
}

/* The cost that `evaluate` gives an option of one node, in a fraction of the time. */
static double cost_alone(const struct task *task, int node)
{
    const struct mh_job *job = task->job;
    double before = task->solver->load_cpus[node];
    double moving_bytes = job->all_hot_bytes - job->hot_bytes[node];
    return load_cost(task->solver, node, before + job->demand_cpus) - load_cost(task->solver, node, before) +
           memory_cost(task, 0, moving_bytes, MH_MAX(moving_bytes - room_for(task, node), 0),
                       job->all_anchored_bytes - (double)job->anchored_bytes[node],
                       job->preferred && mh_idset_has(job->preferred, node));
}

static void empty_option(struct option *option)
{
    *option = (struct option){ .stakes = option->stakes };
}

static void add_node(const struct task *task, struct option *option, int node)
{
    EACH_STAKE(stake, option)
        option->remoteness +=
            remoteness(task->solver, stake->node, node) + remoteness(task->solver, node, stake->node);
    option->usable_cpus += task->job->usable_cpus[node];
    option->stakes[option->count++] = (struct mh_stake){ .node = node };
}

static bool is_wide_enough(const struct mh_job *job, const struct option *option)
{
    return option->count > 0 && option->usable_cpus >= job->least_cpus;
}

static bool may_run_on(const struct mh_job *job, const struct option *option)
{
    EACH_STAKE(stake, option)
        if (!job->usable_cpus[stake->node])
            return false;
    return true;
}

static void weigh_nodes(const struct task *task)
{
    const struct mh_solver *solver = task->solver;
    const struct mh_job *job = task->job;
    double byte_weight = 0.5 / all_bytes(task);
    for (int node = 0; node < solver->topology->count; node++) {
        double held_bytes = job->hot_bytes[node] + (double)job->anchored_bytes[node];
        task->search->burden[node] = job->usable_cpus[node]
                                         ? solver->load_cpus[node] / solver->cpus[node] -
                                               byte_weight * held_bytes + !job->may_hold[node]
                                         : INFINITY;
    }
    task->search->is_weighed = true;
}

/* Adds the nearest node that the job may run on; of equals, the one with its memory and idle CPUs. The option
 * has one node, or is what the last call left. */
static bool grow(const struct task *task, struct option *option)
{
    struct search *search = task->search;
    int node_count = task->solver->topology->count;
    if (!search->is_weighed)
        weigh_nodes(task);
    if (option->count == 1)
        memset(search->remoteness, 0, (size_t)node_count * sizeof(*search->remoteness));
    int last = option->stakes[option->count - 1].node;
    search->remoteness[last] = TAKEN;

    double weight = 1 / (NEIGHBOUR * option->count);
    int best = -1;
    double best_score = INFINITY;
    for (int node = 0; node < node_count; node++) {
        if (search->remoteness[node] == TAKEN)
            continue;
        search->remoteness[node] += remoteness(task->solver, last, node);
        double score = weight * search->remoteness[node] + search->burden[node];
        if (score < best_score) {
            best = node;
            best_score = score;
        }
    }
    if (best >= 0)
        add_node(task, option, best);
    return best >= 0;
}

static bool earns_width(const struct option *wide, const struct option *narrow, double relief_cpus)
{
    return narrow->overload_cpus - wide->overload_cpus >= relief_cpus ||
           narrow->distant_share - wide->distant_share >= 0.05;
}

/* A wider option has to bring CPUs or room, not just fairness. */
static bool beats(const struct option *a, const struct option *b, double relief_cpus)
{
    if (a->count > b->count)
        return a->cost < b->cost && earns_width(a, b, relief_cpus);
    if (a->count < b->count)
        return a->cost <= b->cost || !earns_width(b, a, relief_cpus);
    return a->cost < b->cost;
}

static void copy_option(struct option *to, const struct option *from)
{
    struct mh_stake *stakes = to->stakes;
    *to = *from;
    to->stakes = memcpy(stakes, from->stakes, (size_t)from->count * sizeof(*stakes));
}

static bool promises_more(const struct seed *a, const struct seed *b)
{
    return a->is_narrow != b->is_narrow ? b->is_narrow : a->cost < b->cost;
}

static int seed_quota(const struct task *task)
{
    double share =
        MH_MAX(task->weight_cpus / task->search->all_cpus, all_bytes(task) / task->search->all_bytes);
    return MH_MAX((int)(share * ALL_SEEDS), LEAST_SEEDS);
}

/* The nodes that would serve the job best on their own, in the order of the topology. */
static int choose_seeds(const struct task *task, struct seed *seeds)
{
    const struct mh_job *job = task->job;
    int quota = seed_quota(task);
    int count = 0;
    int worst = 0;
    for (int node = 0; node < task->solver->topology->count; node++) {
        if (!job->usable_cpus[node])
            continue;
        struct seed seed = { node, job->usable_cpus[node] < job->least_cpus, cost_alone(task, node) };
        if (count == quota) {
            if (!promises_more(&seed, &seeds[worst]))
                continue;
            for (count--; worst < count; worst++)
                seeds[worst] = seeds[worst + 1];
        }
        seeds[count++] = seed;
        worst = 0;
        for (int i = 1; count == quota && i < count; i++)
            worst = promises_more(&seeds[i], &seeds[worst]) ? worst : i;
    }
    return count;
}

static bool wants_more(const struct option *option)
{
    return option->overload_cpus >= RELIEF_CPUS || option->distant_share >= 0.05;
}

/* Grows an option from each seed in turn, for as long as it is too narrow or another node pays. */
static void find_best(const struct task *task, struct option *best)
{
    struct option *option = &task->search->narrow;
    struct option *wider = &task->search->wide;
    struct seed *seeds = task->search->seeds;
    int count = choose_seeds(task, seeds);
    task->search->is_weighed = false;
    empty_option(best);
    for (int i = 0; i < count; i++) {
        empty_option(option);
        add_node(task, option, seeds[i].node);
        while (!is_wide_enough(task->job, option) && grow(task, option))
            ;
        evaluate(task, option);
        while (wants_more(option)) {
            copy_option(wider, option);
            if (!grow(task, wider))
                break;
            evaluate(task, wider);
            if (!beats(wider, option, RELIEF_CPUS))
                break;
            copy_option(option, wider);
        }
        if (!best->count || beats(option, best, RELIEF_CPUS))
            copy_option(best, option);
    }
}

static void read_option(const struct task *task, struct option *option)
{
    empty_option(option);
    MH_EACH(stake, task->job->stakes)
        add_node(task, option, stake->node);
}

static void book(const struct task *task, double sign)
{
    MH_EACH(stake, task->job->stakes) {
        task->solver->load_cpus[stake->node] += sign * stake->cpus;
        task->solver->fluid_cpus[stake->node] += task->job->stakes.count > 1 ? sign * stake->cpus : 0;
        task->solver->room_bytes[stake->node] -= sign * stake->bytes;
    }
}

static int compare_stakes(const void *a, const void *b)
{
    return MH_ORDER(((const struct mh_stake *)a)->node, ((const struct mh_stake *)b)->node);
}

/* Takes an option that has been evaluated. */
static void settle(const struct task *task, const struct option *option)
{
    task->job->stakes.count = 0;
    EACH_STAKE(stake, option)
        MH_PUSH(task->job->stakes, *stake);
    MH_SORT(task->job->stakes, compare_stakes);
    book(task, 1);
}

static const char *why_better(const struct option *better, const struct option *current)
{
    if (current->distant_share - better->distant_share >= 0.05)
        return "no_room_at_home";
    if (better->count < current->count)
        return "fits_fewer_nodes";
    if (better->count > current->count)
        return "out_of_cpus";
    return current->is_overloaded ? "home_is_overloaded" : "memory_is_there";
}

/* Whether a job that is content on one node could not gain even from an idle host: to leave costs the move,
 * and to widen it needs a lack. Most jobs of a settled host are spared the search by this. */
static bool is_unbeatable(const struct task *task, const struct option *current)
{
    if (current->count != 1 || wants_more(current))
        return false;
    const struct mh_job *job = task->job;
    double away_bytes = job->hot_bytes[current->stakes->node];
    double least_cost = memory_cost(task, 0, away_bytes, 0, 0, job->preferred);
    return current->cost - least_cost < LEAST_GAIN * task->weight_cpus;
}

static void reconsider(const struct task *task)
{
    struct option *current = &task->search->current;
    struct option *best = &task->search->best;
    read_option(task, current);
    book(task, -1);
    evaluate(task, current);
    if (is_unbeatable(task, current)) {
        settle(task, current);
        return;
    }
    find_best(task, best);
    bool gains = current->cost - best->cost >= LEAST_GAIN * task->weight_cpus;
    bool is_better = best->count < current->count ? gains || beats(best, current, RELIEF_CPUS / 2)
                                                  : gains && beats(best, current, RELIEF_CPUS);
    if (is_better && !task->job->reason)
        task->job->reason = why_better(best, current);
    settle(task, is_better ? best : current);
}

static struct task task_of(struct mh_solver *solver, struct search *search, struct mh_job *job)
{
    return (struct task){ solver, search, job, .weight_cpus = MH_MAX(job->demand_cpus, 0.1) };
}

void mh_solve(struct mh_solver *solver, struct mh_job **jobs, size_t count)
{
    size_t node_count = (size_t)solver->topology->count;
    MH_AUTO(mh_freep) struct mh_stake *stakes = MH_NEW(struct mh_stake, 4 * node_count);
    MH_AUTO(mh_freep) double *burden = MH_NEW(double, node_count);
    MH_AUTO(mh_freep) int *remotenesses = MH_NEW(int, node_count);
    MH_AUTO(mh_freep) struct seed *seeds = MH_NEW(struct seed, node_count);
    struct search search = {
        .seeds = seeds,
        .current.stakes = stakes,
        .best.stakes = stakes + node_count,
        .narrow.stakes = stakes + 2 * node_count,
        .wide.stakes = stakes + 3 * node_count,
        .burden = burden,
        .remoteness = remotenesses,
    };

    for (size_t i = 0; i < count; i++) {
        struct task task = task_of(solver, &search, jobs[i]);
        search.all_cpus += task.weight_cpus;
        search.all_bytes += all_bytes(&task);
        read_option(&task, &search.current);
        if (is_wide_enough(jobs[i], &search.current) && may_run_on(jobs[i], &search.current)) {
            evaluate(&task, &search.current);
            settle(&task, &search.current);
        } else {
            jobs[i]->is_urgent = search.current.count > 0;
            jobs[i]->reason = search.current.count ? "out_of_cpus" : "first_home";
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (jobs[i]->reason) {
            struct task task = task_of(solver, &search, jobs[i]);
            find_best(&task, &search.best);
            settle(&task, &search.best);
        }
    }
    for (size_t i = count; i-- > 0;) {
        struct task task = task_of(solver, &search, jobs[i]);
        reconsider(&task);
    }
}
