# shellcheck shell=bash
# Reclaim of each kind of memory under the idle source.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 256 --light

case_idle_mapped_memory() {
    story_mapped_memory kept_hot_pages
    expect is "the job's huge pages" "$(report huge huge_bytes)" '>=' $((12 * MB))
}

# Long.
case_idle_unnamed_memory() {
    story_unnamed_memory 3
}

# Long.
case_idle_descendants() {
    story_descendants
}

# Long.
case_idle_read_cache() {
    story_read_cache
}

# Long.
case_idle_random_advice() {
    story_random_advice
}

# Long.
case_idle_swap_limit_below() {
    story_swap_limit_below
}

# Long.
case_idle_holes() {
    story_holes
}

# Long.
case_idle_leaderless() {
    story_leaderless
}

case_idle_hidden_in_the_tlb() {
    story_hidden_in_the_tlb
}

# Long.
case_idle_thin_huge_pages() {
    story_thin_huge_pages
}

has_split_since() { is "the count of huge pages that moves have split" "$(vmstat thp_migration_split)" '>' "$1"; }

keeps_huge_bytes() { is "the job's memory in huge pages" "$(report a huge_bytes)" '>=' "$1"; }

# Node 0 has room for the job, but only a few blocks for its huge pages. What is split is memherd's own.
# Long.
case_moves_stop_before_a_split() {
    local splits huge_bytes
    set_kernel /proc/sys/vm/compact_unevictable_allowed 0
    start_job jobs/a taskset -c 0,1 workload --size 160M --pace 0.5 --huge --start 1
    await_jobs
    start_job other/crumbs numactl --preferred 0 oddity crumbs 500
    await_jobs
    splits=$(vmstat thp_migration_split) huge_bytes=$(report a huge_bytes)
    manage place=on
    start_daemon
    within 40 has_split_since "$splits"
    throughout 15 keeps_huge_bytes "$huge_bytes"
    expect is "the number of huge pages that moves have split" $(($(vmstat thp_migration_split) - splits)) '<=' 4
}
