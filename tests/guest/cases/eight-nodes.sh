# shellcheck shell=bash
# Guest: --nodes 8 --cpus-per-node 1 --node-memory 192

# Two jobs start with all their memory on the same node, which has one CPU.
# Long.
case_eight_nodes() {
    start_job jobs/a workload --size 48M --start interleave
    start_job jobs/b workload --size 48M --start interleave
    start_job jobs/c workload --size 48M --start 7
    start_job jobs/d workload --size 48M --start 7
    manage place=on
    start_daemon
    within 40 placed_evenly 1 a b c d
}
