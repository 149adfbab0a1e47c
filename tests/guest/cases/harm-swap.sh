# shellcheck shell=bash
# A cgroup at its memory.max needs swap, however much memory the host has left. Reclaim must not have taken it.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 256 --kernel debian-6.12 --light

swapped_is() { value_is jobs/cold memory.swap.current "$@"; }

start_cold_job() {
    start_job jobs/cold workload --size 260M --hot 5 --pace 1
    ship reclaim=on cold_after=5s
    begin_managing
}

# outgrow_limit SIZE: as fast as it can.
outgrow_limit() {
    observe swapped_mb_before $(($(group_value jobs/cold memory.swap.current) / MB))
    observe_status neighbour run_in_group other/limited workload --size "$1" --hot 1 --pace 1 --duration 1
    observe swapped_mb_after $(($(group_value jobs/cold memory.swap.current) / MB))
}

run_in_group() { (in_group "$@" >"$SCRATCH/neighbour.log"); }

# Its memory.swap.max tells beforehand what it may need.
neighbour_with_allowance() {
    set_group other/limited memory.max 48M
    set_group other/limited memory.swap.max 208M
    start_cold_job
    once 90 logged 'hold cgroup=jobs/cold action=reclaim .*swap'
    once 1 swapped_is '>=' $((32 * MB))
    outgrow_limit 220M
}

# Long.
case_swap_is_left_for_neighbour() {
    both_ways neighbour_with_allowance
    expect unchanged neighbour
    expect is "the memory swapped out, in MB," "$(observed managed swapped_mb_before)" '<=' 50
}

# It comes once reclaim has had its fill, and needs more than the half that is left.
neighbour_arrives() {
    start_cold_job
    once 90 logged 'hold cgroup=jobs/cold action=reclaim .*swap'
    once 1 swapped_is '>=' $((112 * MB))
    set_group other/limited memory.max 48M
    outgrow_limit 240M
}

# Long.
case_swap_is_given_back() {
    both_ways neighbour_arrives
    expect unchanged neighbour
}
