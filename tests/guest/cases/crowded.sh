# shellcheck shell=bash
# Moving pages to a node that has no free memory.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 320 --swap 512

has_little_free() { is "the free memory of node $1, in MB," "$(node_free_mb "$1")" '<' 40; }

# The host is never as full as reclaim_above, so cold memory may go only to make room. Were the room
# left to the kernel to find, it would take from the outsider too.
# Long.
case_make_room() {
    start_job jobs/a taskset -c "$(node_cpus 1)" workload --size 96M --start 0
    start_job other/outsider workload --size 32M --hot 0 --start 1
    await_jobs
    start_job jobs/hog taskset -c "$(node_cpus 1)" workload --size $(($(node_free_mb 1) - 28))M --hot 2 --pace 1 --start 1
    await_jobs
    expect has_little_free 1
    manage place=on reclaim=on reclaim_above=95% cold_after=4s
    start_daemon
    within 60 is_local a
    expect value_is jobs/hog memory.swap.current '>' $((32 * MB))
    expect value_is other/outsider memory.swap.current == 0
    expect kept_hot_pages a
}

# Reclaim can overshoot, and the next reading then fills what it has freed.
fills_with_cache() {
    has_little_free "$1" || numactl --membind "$1" dd if="$DISK/holes$1" of=/dev/null bs=1M status=none
    has_little_free "$1"
}

# Long.
case_nodes_full_of_cache() {
    mount_disk
    start_job jobs/a workload --size 128M --threads 2 --start interleave
    await_jobs
    truncate -s 260M "$DISK"/holes{0,1}
    await 30 each fills_with_cache 0 1
    manage place=on
    start_daemon
    within 40 is_placed a
    expect kept_hot_pages a
}
