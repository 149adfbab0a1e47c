#include "options.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"

static const char usage[] =
    "Usage: workload [OPTION]...\n"
    "Use memory in a known way, and report where the accesses really go.\n"
    "A SIZE is bytes, or has K, M or G. SECONDS may have a fraction, and count from \"ready\".\n"
    "\n"
    "Memory:\n"
    "  --size SIZE         all of the job's memory, in whole runs (default 64M)\n"
    "  --hot PERCENT       the share that is in use; the rest is cold (default 100)\n"
    "  --run PAGES         scatter the hot share in runs this long (default 1; a huge page with --huge)\n"
    "  --huge              transparent huge pages (default: small pages only)\n"
    "  --file PATH         map this file, which is overwritten, and removed at exit\n"
    "  --unmapped          use read() on that file, and not the mapping\n"
    "  --random            advise MADV_RANDOM\n"
    "  --locked            lock the memory\n"
    "  --reserve TERABYTES the memory lies in the middle of a writable mapping of this size\n"
    "  --start WHERE       a node's number; \"interleave\" over all nodes, by small or huge page;\n"
    "                      or \"blocks\", one equal consecutive part on each node.\n"
    "                      No memory policy or affinity stays behind\n"
    "  --greedy SIZE       start empty, grow by SIZE a second up to --size, never look back\n"
    "Threads, named worker-0, worker-1, ... across all processes:\n"
    "  --threads N         in each process (default 1)\n"
    "  --processes N       all share the memory, as one segment (default 1)\n"
    "  --slices            each thread keeps to its own slice (default: all use everything)\n"
    "  --skew              draw the hot pages by Zipf's law, in runs that are scattered\n"
    "  --read-only         read the pages (default: write them)\n"
    "  --busy N            only N threads of each process work until the rest are woken\n"
    "  --pace SECONDS      each thread makes one pass in this time (default: flat out)\n"
    "Events:\n"
    "  --swap-at SECONDS   or SIGUSR1: each thread takes over the next thread's slice\n"
    "  --wake-at SECONDS   or SIGUSR2: all threads become busy\n"
    "  --burst SECONDS     the threads that were woken work for only this long each time\n"
    "  --beat SECONDS      no thread is busy, and all wake at once this often\n"
    "  --move-at SECONDS   or SIGHUP: the hot set moves, to all new pages if --hot is 50 or less\n"
    "  --sweep SECONDS     read all of the memory this often\n"
    "  --stalls            a thread maps, faults and unmaps 64K a thousand times a second, and times it\n"
    "  --report SECONDS    sample and report only in every Nth second, and the first (default 1)\n"
    "  --duration SECONDS  or SIGTERM or SIGINT: verify all data and exit\n"
    "\n"
    "Output:\n"
    "  ready pid=N bytes=N hot_bytes=N address=0xN\n"
    "  seconds=N ...       one line a second, with the keys below\n"
    "  stalls count=N p50_usec=N p99_usec=N p999_usec=N max_usec=N   with --stalls, from the second second\n"
    "  checksum=ok         or checksum=bad, last\n"
    "Keys. Each value is a whole number, or a list of them with commas:\n"
    "  seconds             since ready\n"
    "  epoch_ms            the time of day\n"
    "  local_pct           of this second's accesses, those made from the page's node, rounded\n"
    "  local_permille      down; from some 400 samples a thread; -1 if there was no sample\n"
    "  accesses            visits to a hot page, since ready\n"
    "  minor_faults        of the working and sweeping threads, since ready\n"
    "  major_faults        likewise\n"
    "  hot_refaults        hot pages that had to be brought back in, since ready\n"
    "  hot_resident_bytes  exact\n"
    "  cold_resident_bytes exact\n"
    "  hot_node_bytes      a list: node 0, node 1, ...; from a sample of 1024 pages\n"
    "  cpu_nodes           a list: the nodes that over 5% of this second's accesses came from\n"
    "  fewest_cpus         that a working thread has found in its affinity, since ready\n"
    "  huge_bytes          in huge pages\n"
    "\n"
    "Exit status: 0 if the data is intact, 1 if not or on failure, 2 on wrong usage.\n";

static const struct option known[] = {
    { "size", required_argument, NULL, 's' },
    { "hot", required_argument, NULL, 'o' },
    { "run", required_argument, NULL, 'r' },
    { "huge", no_argument, NULL, 'H' },
    { "file", required_argument, NULL, 'f' },
    { "unmapped", no_argument, NULL, 'u' },
    { "random", no_argument, NULL, 'A' },
    { "locked", no_argument, NULL, 'L' },
    { "start", required_argument, NULL, 'n' },
    { "greedy", required_argument, NULL, 'g' },
    { "threads", required_argument, NULL, 't' },
    { "processes", required_argument, NULL, 'p' },
    { "slices", no_argument, NULL, 'l' },
    { "skew", no_argument, NULL, 'Z' },
    { "read-only", no_argument, NULL, 'R' },
    { "busy", required_argument, NULL, 'b' },
    { "pace", required_argument, NULL, 'P' },
    { "swap-at", required_argument, NULL, 'S' },
    { "wake-at", required_argument, NULL, 'W' },
    { "burst", required_argument, NULL, 'B' },
    { "move-at", required_argument, NULL, 'M' },
    { "sweep", required_argument, NULL, 'w' },
    { "stalls", no_argument, NULL, 'T' },
    { "report", required_argument, NULL, 'e' },
    { "reserve", required_argument, NULL, 'v' },
    { "duration", required_argument, NULL, 'd' },
    { "beat", required_argument, NULL, 'E' },
    { "help", no_argument, NULL, 'h' },
    { 0 },
};

static unsigned parse_count(const char *name, const char *text, unsigned least, unsigned most)
{
    char *end;
    unsigned long count = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || count < least || count > most)
        errx(2, "--%s: \"%s\" is not a number from %u to %u", name, text, least, most);
    return (unsigned)count;
}

static uint64_t parse_bytes(const char *name, const char *text)
{
    static const char suffixes[] = "KMG";
    char *end;
    uint64_t count = strtoull(text, &end, 10);
    const char *suffix = *end ? strchr(suffixes, *end) : NULL;
    unsigned shift = suffix ? 10 * (unsigned)(suffix - suffixes + 1) : 0;
    /* The limit keeps the product of two page counts within 64 bits. */
    if (!isdigit((unsigned char)*text) || end[suffix != NULL] || !count || count > (1ULL << 43) >> shift)
        errx(2, "--%s: \"%s\" is not a size, such as 320M, of at most 8192G", name, text);
    return count << shift;
}

static uint64_t parse_usec(const char *name, const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds >= 0.001 && seconds <= 1e6))
        errx(2, "--%s: \"%s\" is not a number of seconds from 0.001 to 1000000", name, text);
    return (uint64_t)(seconds * USEC_PER_SEC);
}

static void parse_start(struct options *options, const char *text)
{
    if (strcmp(text, "interleave") == 0) {
        options->start = START_INTERLEAVED;
    } else if (strcmp(text, "blocks") == 0) {
        options->start = START_BLOCKS;
    } else {
        options->start = START_NODE;
        options->start_node = parse_count("start", text, 0, MAX_NODES - 1);
    }
}

static void set_option(struct options *options, int key, const char *name, const char *text)
{
    switch (key) {
    case 's':
        options->size_bytes = parse_bytes(name, text);
        break;
    case 'o':
        options->hot_pct = parse_count(name, text, 0, 100);
        break;
    case 'r':
        options->run_pages = parse_count(name, text, 1, 1U << 30);
        break;
    case 'H':
        options->huge = true;
        break;
    case 'f':
        options->file = text;
        break;
    case 'u':
        options->unmapped = options->read_only = true;
        break;
    case 'A':
        options->random = true;
        break;
    case 'L':
        options->locked = true;
        break;
    case 'n':
        parse_start(options, text);
        break;
    case 'g':
        options->greedy_bytes_per_sec = parse_bytes(name, text);
        break;
    case 't':
        options->threads = parse_count(name, text, 1, 1024);
        break;
    case 'p':
        options->processes = parse_count(name, text, 1, 1024);
        break;
    case 'l':
        options->slices = true;
        break;
    case 'Z':
        options->skew = true;
        break;
    case 'R':
        options->read_only = true;
        break;
    case 'b':
        options->busy_threads = parse_count(name, text, 1, 1024);
        break;
    case 'P':
        options->pace_usec = parse_usec(name, text);
        break;
    case 'S':
        options->swap_at_usec = parse_usec(name, text);
        break;
    case 'W':
        options->wake_at_usec = parse_usec(name, text);
        break;
    case 'B':
        options->burst_usec = parse_usec(name, text);
        break;
    case 'E':
        options->beat_usec = parse_usec(name, text);
        break;
    case 'M':
        options->move_at_usec = parse_usec(name, text);
        break;
    case 'w':
        options->sweep_usec = parse_usec(name, text);
        break;
    case 'T':
        options->stalls = true;
        break;
    case 'e':
        options->report_seconds = parse_count(name, text, 1, 3600);
        break;
    case 'v':
        options->reserve_bytes = (uint64_t)parse_count(name, text, 1, 64) << 40;
        break;
    case 'd':
        options->duration_usec = parse_usec(name, text);
        break;
    case 'h':
        fputs(usage, stdout);
        exit(0);
    default:
        errx(2, "see workload --help");
    }
}

static void complete(struct options *options)
{
    if (!options->run_pages)
        options->run_pages = options->huge ? huge_page_bytes() / page_bytes() : 1;
    if (!options->busy_threads)
        options->busy_threads = options->threads;
    if (options->greedy_bytes_per_sec)
        options->hot_pct = 0;

    if (options->size_bytes % (options->run_pages * page_bytes()))
        errx(2, "--size is not a whole number of runs of %lu pages", (unsigned long)options->run_pages);
    if (options->busy_threads > options->threads)
        errx(2, "--busy is more than --threads");
    if (options->unmapped && (!options->file || options->sweep_usec || options->processes > 1))
        errx(2, "--unmapped needs --file, and goes with neither --sweep nor --processes");
    if (options->stalls && (options->sweep_usec || options->greedy_bytes_per_sec))
        errx(2, "--stalls goes with neither --sweep nor --greedy");
    if (options->swap_at_usec && !options->slices)
        errx(2, "--swap-at needs --slices");
    if (options->greedy_bytes_per_sec && (options->file || options->sweep_usec))
        errx(2, "--greedy goes with neither --file nor --sweep");
}

struct options options_parse(int argc, char **argv)
{
    struct options options = {
        .size_bytes = 64 << 20, .hot_pct = 100, .threads = 1, .processes = 1, .report_seconds = 1
    };
    int key, index = 0;
    while ((key = getopt_long(argc, argv, "", known, &index)) != -1)
        set_option(&options, key, known[index].name, optarg);
    if (optind < argc)
        errx(2, "unexpected argument \"%s\"; see workload --help", argv[optind]);
    complete(&options);
    return options;
}
