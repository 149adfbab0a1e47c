# shellcheck shell=bash
# What memherd has moved to a node gets no neighbour killed that is bound there.
# Guest: --kernel debian-6.12 --nodes 2 --cpus-per-node 2 --node-memory 512 --light

# scene_bound_neighbour RESTARTS COMMAND...: the command gets a size in MB for SIZE, which fits before the job is
# gathered.
scene_bound_neighbour() {
    local node=0 free_mb=() started_ms
    start_job jobs/a workload --size 240M --pace 2 --start interleave
    await_jobs
    free_mb=("$(node_free_mb 0)" "$(node_free_mb 1)")
    ship place=on
    begin_managing
    once 90 is_gathered a
    ! is_managed || read -r node _ <<<"$(fullest_node a)"
    if is_managed && $1; then
        kill_daemon
        start_daemon
        pause 5
    fi
    set_group other/bound cpuset.mems "$node"
    set -- "${@/SIZE/$((free_mb[node] - 48))}"
    started_ms=$(now_ms)
    observe_status exit_status grow "${@:2}"
    observe took_ms $(($(now_ms) - started_ms))
    once 20 logged "retreat node=$node"
}

grow() { (in_group other/bound "$@") >"$SCRATCH/neighbour.log"; }

case_harm_bound_neighbour_grows() {
    both_ways scene_bound_neighbour false workload --size SIZEM --hot 0 --duration 1
    expect unchanged exit_status
}

# Long.
case_harm_bound_neighbour_grows_after_a_restart() {
    both_ways scene_bound_neighbour true workload --size SIZEM --greedy 30M --duration 15
    expect unchanged exit_status
}
