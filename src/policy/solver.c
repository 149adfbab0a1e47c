/* Costs are in CPUs lost. A CPU that a job wants and cannot have costs 1. */
#include "solver.h"

#include <math.h>
#include <stdlib.h>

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

struct option {
    int *nodes;
    int count;
    double cost;
    double overload_cpus; /* that it adds */
    double distant_share; /* of its memory, that stays outside its nodes for good */
};

void mh_solver_init(struct mh_solver *solver, const struct mh_topology *topology)
{
    size_t count = (size_t)topology->count;
    *solver = (struct mh_solver){
        .topology = topology,
        .cpus = MH_NEW(int, count),
        .load_cpus = MH_NEW(double, count),
        .room_bytes = MH_NEW(double, count),
    };
}

void mh_solver_clear(struct mh_solver *solver)
{
    free(solver->cpus);
    free(solver->load_cpus);
    free(solver->room_bytes);
}

void mh_job_init(struct mh_job *job, int node_count)
{
    size_t count = (size_t)node_count;
    *job = (struct mh_job){
        .usable_cpus = MH_NEW(int, count),
        .may_hold = MH_NEW(bool, count),
        .hot_bytes = MH_NEW(double, count),
        .anchored_bytes = MH_NEW(double, count),
        .cpu_shares = MH_NEW(double, count),
        .byte_shares = MH_NEW(double, count),
    };
}

void mh_job_clear(struct mh_job *job)
{
    free(job->usable_cpus);
    free(job->may_hold);
    free(job->hot_bytes);
    free(job->anchored_bytes);
    free(job->cpu_shares);
    free(job->byte_shares);
}

/* A job with what does not change while it is being placed. */
struct task {
    struct mh_solver *solver;
    struct mh_job *job;
    double weight_cpus;
    double hot_bytes;
    double anchored_bytes;
};

/* 0 for the node itself, 1 for a usual neighbour. */
static double remoteness(const struct mh_solver *solver, int from, int to)
{
    return from == to ? 0 : MH_MAX(solver->topology->nodes[from].distances[to] - 10, 1) / 10.0;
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
        for (const int *node = option->nodes; node < option->nodes + option->count; node++) {
            if (solver->load_cpus[*node] <= level * solver->cpus[*node] + 1e-9) {
                load_cpus += solver->load_cpus[*node];
                cpus += solver->cpus[*node];
            }
        }
        if (cpus <= 0 || load_cpus / cpus >= level)
            break;
        level = load_cpus / cpus;
    }
    for (const int *node = option->nodes; node < option->nodes + option->count; node++)
        task->job->cpu_shares[*node] = MH_MAX(level * solver->cpus[*node] - solver->load_cpus[*node], 0);
}

/* What is there stays, and the rest goes where there is room. Returns the bytes that fit nowhere. */
static double share_bytes(const struct task *task, const struct option *option)
{
    const struct mh_job *job = task->job;
    double left_bytes = task->hot_bytes;
    double room_bytes = 0;
    for (const int *node = option->nodes; node < option->nodes + option->count; node++) {
        job->byte_shares[*node] = job->hot_bytes[*node];
        left_bytes -= job->hot_bytes[*node];
        if (job->may_hold[*node])
            room_bytes += MH_MAX(task->solver->room_bytes[*node] - job->hot_bytes[*node], 0);
    }
    double filled = room_bytes > left_bytes ? MH_MAX(left_bytes, 0) / MH_MAX(room_bytes, 1) : 1;
    for (const int *node = option->nodes; node < option->nodes + option->count; node++)
        if (job->may_hold[*node])
            job->byte_shares[*node] +=
                filled * MH_MAX(task->solver->room_bytes[*node] - job->hot_bytes[*node], 0);
    return MH_MAX(left_bytes - room_bytes, 0);
}

static void evaluate(const struct task *task, struct option *option)
{
    const struct mh_solver *solver = task->solver;
    const struct mh_job *job = task->job;
    share_cpus(task, option);
    double shortfall_bytes = share_bytes(task, option);

    double cpu_cost = 0;
    double spread = 0;
    double moving_bytes = task->hot_bytes;
    double stranded_bytes = task->anchored_bytes;
    bool is_preferred = job->preferred;
    option->overload_cpus = 0;
    for (const int *node = option->nodes; node < option->nodes + option->count; node++) {
        double before = solver->load_cpus[*node];
        double after = before + job->cpu_shares[*node];
        cpu_cost += load_cost(solver, *node, after) - load_cost(solver, *node, before);
        option->overload_cpus += overload(solver, *node, after) - overload(solver, *node, before);
        for (int i = 0; i < option->count; i++)
            spread += remoteness(solver, *node, option->nodes[i]) / (option->count * option->count);
        moving_bytes -= job->hot_bytes[*node];
        stranded_bytes -= job->anchored_bytes[*node];
        is_preferred = is_preferred && mh_idset_has(job->preferred, *node);
    }

    double bytes = MH_MAX(task->hot_bytes + task->anchored_bytes, 1);
    double remote = spread + (MOVE_WEIGHT * moving_bytes + SHORTFALL_WEIGHT * shortfall_bytes +
                              ANCHOR_WEIGHT * stranded_bytes) /
                                 bytes;
    option->distant_share = (shortfall_bytes + stranded_bytes) / bytes;
    option->cost =
        cpu_cost + task->weight_cpus * (REMOTE_COST * remote - (is_preferred ? PREFERENCE_GAIN : 0));
}

static bool is_wide_enough(const struct mh_job *job, const struct option *option)
{
    int cpus = 0;
    for (int i = 0; i < option->count; i++) {
        if (!job->usable_cpus[option->nodes[i]])
            return false;
        cpus += job->usable_cpus[option->nodes[i]];
    }
    return option->count > 0 && cpus >= job->least_cpus;
}

/* Adds the nearest node that the job may run on; of equals, the one with its memory and idle CPUs. */
static bool grow(const struct task *task, struct option *option)
{
    const struct mh_solver *solver = task->solver;
    const struct mh_job *job = task->job;
    int best = -1;
    double best_score = INFINITY;
    for (int node = 0; node < solver->topology->count; node++) {
        double distance = 0;
        bool is_taken = !job->usable_cpus[node];
        for (int i = 0; i < option->count && !is_taken; i++) {
            is_taken = option->nodes[i] == node;
            distance += remoteness(solver, option->nodes[i], node) / option->count;
        }
        if (is_taken)
            continue;
        double held = (job->hot_bytes[node] + job->anchored_bytes[node]) /
                      MH_MAX(task->hot_bytes + task->anchored_bytes, 1);
        double score =
            distance + solver->load_cpus[node] / solver->cpus[node] - held / 2 + !job->may_hold[node];
        if (score < best_score) {
            best = node;
            best_score = score;
        }
    }
    if (best >= 0)
        option->nodes[option->count++] = best;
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
    int *nodes = to->nodes;
    *to = *from;
    to->nodes = nodes;
    for (int i = 0; i < from->count; i++)
        nodes[i] = from->nodes[i];
}

/* Grows an option from each node in turn, for as long as it is too narrow or another node pays. */
static void find_best(const struct task *task, struct option *best)
{
    int node_count = task->solver->topology->count;
    MH_AUTO(mh_freep) int *nodes = MH_NEW(int, (size_t)node_count);
    best->count = 0;
    for (int seed = 0; seed < node_count; seed++) {
        if (!task->job->usable_cpus[seed])
            continue;
        nodes[0] = seed;
        struct option option = { .nodes = nodes, .count = 1 };
        while (!is_wide_enough(task->job, &option) && grow(task, &option))
            ;
        evaluate(task, &option);
        for (struct option wider = option;
             (option.overload_cpus >= RELIEF_CPUS || option.distant_share >= 0.05) && grow(task, &wider);
             option = wider) {
            evaluate(task, &wider);
            if (!beats(&wider, &option, RELIEF_CPUS))
                break;
        }
        if (!best->count || beats(&option, best, RELIEF_CPUS))
            copy_option(best, &option);
    }
}

static void read_option(const struct mh_job *job, struct option *option)
{
    option->count = 0;
    MH_EACH_ID(node, &job->nodes)
        option->nodes[option->count++] = node;
}

static void book(const struct task *task, const struct option *option, double sign)
{
    for (const int *node = option->nodes; node < option->nodes + option->count; node++) {
        task->solver->load_cpus[*node] += sign * task->job->cpu_shares[*node];
        task->solver->room_bytes[*node] -= sign * task->job->byte_shares[*node];
    }
}

static void settle(const struct task *task, struct option *option)
{
    evaluate(task, option);
    book(task, option, 1);
    task->job->nodes = (struct mh_idset){ 0 };
    for (int i = 0; i < option->count; i++)
        mh_idset_add(&task->job->nodes, option->nodes[i]);
}

static const char *why_better(const struct option *better, const struct option *current)
{
    if (current->distant_share - better->distant_share >= 0.05)
        return "no_room_at_home";
    if (better->count < current->count)
        return "fits_fewer_nodes";
    if (better->count > current->count)
        return "out_of_cpus";
    return current->overload_cpus > 0 ? "home_is_overloaded" : "memory_is_there";
}

static void reconsider(const struct task *task, struct option *current, struct option *best)
{
    read_option(task->job, current);
    book(task, current, -1);
    evaluate(task, current);
    find_best(task, best);
    bool gains = current->cost - best->cost >= LEAST_GAIN * task->weight_cpus;
    bool is_better = best->count < current->count
                         ? gains || (current->overload_cpus > 0 && beats(best, current, RELIEF_CPUS / 2))
                         : gains && beats(best, current, RELIEF_CPUS);
    if (is_better && !task->job->reason)
        task->job->reason = why_better(best, current);
    settle(task, is_better ? best : current);
}

static struct task task_of(struct mh_solver *solver, struct mh_job *job)
{
    struct task task = { .solver = solver, .job = job, .weight_cpus = MH_MAX(job->demand_cpus, 0.1) };
    for (int node = 0; node < solver->topology->count; node++) {
        task.hot_bytes += job->hot_bytes[node];
        task.anchored_bytes += job->anchored_bytes[node];
    }
    return task;
}

void mh_solve(struct mh_solver *solver, struct mh_job **jobs, size_t count)
{
    MH_AUTO(mh_freep) int *current_nodes = MH_NEW(int, (size_t)solver->topology->count);
    MH_AUTO(mh_freep) int *best_nodes = MH_NEW(int, (size_t)solver->topology->count);
    struct option current = { .nodes = current_nodes };
    struct option best = { .nodes = best_nodes };

    for (size_t i = 0; i < count; i++) {
        struct task task = task_of(solver, jobs[i]);
        read_option(jobs[i], &current);
        if (is_wide_enough(jobs[i], &current)) {
            settle(&task, &current);
        } else {
            jobs[i]->is_urgent = current.count > 0;
            jobs[i]->reason = current.count ? "out_of_cpus" : "first_home";
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (jobs[i]->reason) {
            struct task task = task_of(solver, jobs[i]);
            find_best(&task, &best);
            settle(&task, &best);
        }
    }
    for (size_t i = count; i-- > 0;) {
        struct task task = task_of(solver, jobs[i]);
        reconsider(&task, &current, &best);
    }
}
