#include "report.h"

#include <inttypes.h>
#include <numa.h>
#include <stdio.h>

#include "census.h"

struct totals {
    uint64_t local, remote;
    uint64_t accesses, minor_faults, major_faults, hot_refaults;
    uint64_t from_node[MAX_NODES], from_any;
};

static struct totals collect(const struct job *job)
{
    struct totals totals = { 0 };
    for (unsigned i = 0; i <= job->workers; i++) {
        struct tally *tally = &job->board->tallies[i];
        uint64_t sampled = atomic_exchange(&tally->sampled, 0);
        totals.local += sampled >> SAMPLED_LOCAL_SHIFT;
        totals.remote += sampled & UINT32_MAX;
        totals.accesses += tally->accesses;
        totals.minor_faults += tally->minor_faults;
        totals.major_faults += tally->major_faults;
        totals.hot_refaults += tally->hot_refaults;
        for (int node = 0; node <= numa_max_node(); node++) {
            uint64_t count = atomic_exchange(&tally->from_node[node], 0);
            totals.from_node[node] += count;
            totals.from_any += count;
        }
    }
    return totals;
}

static void print_locality(const struct totals *totals)
{
    uint64_t all = totals->local + totals->remote;
    if (all)
        printf(" local_pct=%" PRIu64 " local_permille=%" PRIu64, totals->local * 100 / all,
               totals->local * 1000 / all);
    else
        printf(" local_pct=-1 local_permille=-1");
}

static void print_nodes(const struct totals *totals, const struct census *census)
{
    printf(" hot_node_bytes=");
    for (int node = 0; node <= numa_max_node(); node++)
        printf("%s%" PRIu64, node ? "," : "", census->hot_node_bytes[node]);
    printf(" cpu_nodes=");
    const char *comma = "";
    for (unsigned node = 0; node < MAX_NODES; node++) {
        if (totals->from_node[node] * 20 > totals->from_any) {
            printf("%s%u", comma, node);
            comma = ",";
        }
    }
}

void report_ready(const struct job *job)
{
    printf("ready pid=%d bytes=%" PRIu64 " hot_bytes=%" PRIu64 " address=%p\n", getpid(),
           job->options->size_bytes, job->hot.pages * job->region.page_bytes, (void *)job->region.base);
    fflush(stdout);
}

void report_second(const struct job *job, uint64_t seconds)
{
    struct totals totals = collect(job);
    printf("seconds=%" PRIu64 " epoch_ms=%" PRIu64, seconds, clock_usec(CLOCK_REALTIME) / 1000);
    print_locality(&totals);
    printf(" fewest_cpus=%d", job->board->fewest_cpus);
    printf(" accesses=%" PRIu64 " minor_faults=%" PRIu64 " major_faults=%" PRIu64 " hot_refaults=%" PRIu64,
           totals.accesses, totals.minor_faults, totals.major_faults, totals.hot_refaults);

    struct census census;
    census_take(job, &census);
    printf(" hot_resident_bytes=%" PRIu64 " cold_resident_bytes=%" PRIu64, census.hot_resident_bytes,
           census.cold_resident_bytes);
    print_nodes(&totals, &census);
    printf(" huge_bytes=%" PRIu64 "\n", census.huge_bytes);
    fflush(stdout);
}
