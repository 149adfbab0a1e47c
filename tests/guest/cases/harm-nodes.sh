# shellcheck shell=bash
# What memherd has moved to a node gets no neighbour killed that is bound there.
# Guest: --kernel debian-6.12 --nodes 2 --cpus-per-node 2 --node-memory 512 --light

declare -A SIGNAL_TO=([fork]=USR1 [remap]=USR2)
readonly SPARE_MB=48

# Sets `node` to where the job goes, and `free_mb` to what each node had free before.
gather_a_hoarder() {
    start_job jobs/a hoarder 240
    await_jobs
    # The kernel gets pages back from other CPUs' lists only for as long as it finds cache to drop.
    write /proc/sys/vm/drop_caches 1
    node=0 free_mb=("$(node_free_mb 0)" "$(node_free_mb 1)")
    ship place=on
    begin_managing
    once 90 is_on_a_node a
    ! is_managed || node=${BASH_REMATCH[1]}
}

# scene_bound_neighbour EVENT COMMAND...: the command gets a size in MB for SIZE, which fits before the job is
# gathered. The event comes in between: none, restart, fork or remap.
scene_bound_neighbour() {
    local node free_mb started_ms
    gather_a_hoarder
    if is_managed && [ "$1" = restart ]; then
        kill_daemon
        start_daemon
        pause 5
    elif [[ $1 == @(fork|remap) ]]; then
        kill "-${SIGNAL_TO[$1]}" "${job_pid[a]}"
        await 10 mentions "$SCRATCH/a.log" "$1=1"
    fi
    set_group other/bound cpuset.mems "$node"
    set -- "${@/SIZE/$((free_mb[node] - SPARE_MB))}"
    started_ms=$(now_ms)
    observe_status exit_status grow "${@:2}"
    observe took_ms $(($(now_ms) - started_ms))
    once 20 logged "retreat node=$node"
}

# Observes how much room the node has once a workload is full-grown. Pages on the CPUs' own lists are no room.
grow() {
    local line reports=0
    (in_group other/bound "$@") | while read -r line; do
        echo "$line"
        [[ $line != seconds=* ]] || ((reports++)) ||
            observe left_mb "$(awk '/MemFree|ctive\(file/ { kb += $4 } END { print int(kb / 1024) }' "$NODES/node$node/meminfo")"
    done >"$SCRATCH/neighbour.log"
    return "${PIPESTATUS[0]}"
}

case_harm_bound_neighbour_grows() {
    both_ways scene_bound_neighbour none workload --size SIZEM --hot 0 --duration 3
    expect unchanged exit_status
    expect is "the room left in MB" "$(observed managed left_mb)" '>=' $SPARE_MB
}

# Long.
case_harm_bound_neighbour_grows_after_a_restart() {
    both_ways scene_bound_neighbour restart workload --size SIZEM --greedy 30M --duration 15
    expect unchanged exit_status
}

# Long.
case_harm_bound_neighbour_grows_after_a_fork() {
    both_ways scene_bound_neighbour fork workload --size SIZEM --hot 0 --duration 1
    expect unchanged exit_status
}

# Long.
case_harm_bound_neighbour_grows_after_a_remap() {
    both_ways scene_bound_neighbour remap workload --size SIZEM --hot 0 --duration 1
    expect unchanged exit_status
}

# Long.
case_harm_bound_neighbour_floods() {
    both_ways scene_bound_neighbour none flood SIZE
    expect unchanged exit_status
}

# Prints for how long the threads have run that hold the CPUs. They alone have the lowest real-time priority.
held_ms() {
    local task fields nanoseconds sum=0
    for task in "/proc/${daemon_pid:?}/task"/*; do
        read -ra fields <"$task/stat" || continue
        read -r nanoseconds _ <"$task/schedstat" || continue
        ((fields[39] != 1)) || sum=$((sum + nanoseconds))
    done 2>/dev/null
    echo $((sum / 1000000))
}

# Long.
case_flood_holds_nobody_where_nobody_is_bound() {
    local node count
    start_job jobs/a hoarder 200
    make_group other/idle
    for ((count = 0; count < 400; count++)); do
        in_group other/idle sleep 200 &
        disown
    done
    ship place=on
    start_daemon
    within 90 is_on_a_node a
    node=${BASH_REMATCH[1]}
    pause 2
    make_group other/flood
    (in_group other/flood numactl --preferred "$node" flood "$(node_free_mb "$node")") >/dev/null
    within 20 logged "retreat node=$node"
    finding "the CPUs were held for $(held_ms) ms together"
    expect is "the time for which the four CPUs were held, in ms," "$(held_ms)" '<' 100
}

# The ledger knows of additions to one node, and of no place for them.
# Long.
case_flood_holds_nobody_where_nothing_can_move() {
    local usec
    start_job jobs/a numactl --membind 0 workload --size 120M --pace 1
    await_jobs
    mkdir -p /run/memherd
    jq -nc --argjson pid "${job_pid[a]}" --argjson ticks "$(cut -d' ' -f22 "/proc/${job_pid[a]}/stat")" \
        '{$pid, start_ticks: $ticks, node: 0, added_bytes: 100000000, pages: []}' >/run/memherd/moves
    ship place=on
    start_daemon
    await 10 has_published
    set_group other/bound cpuset.mems 0
    usec=$(number_after usage_usec "$CGROUPS/memherd/cpu.stat")
    (in_group other/bound flood $(($(node_free_mb 0) - 45)) 5) >/dev/null
    expect is "memherd's CPU time in ms" $((($(number_after usage_usec "$CGROUPS/memherd/cpu.stat") - usec) / 1000)) '<' 3000
}

# The neighbour is bound by its own policy, and grows only when memherd has gone.
scene_bound_neighbour_outlasts() {
    local node=0 free_mb=() neighbour
    start_job jobs/a hoarder 240
    await_jobs
    free_mb=("$(node_free_mb 0)" "$(node_free_mb 1)")
    ship place=on
    begin_managing
    once 90 is_on_a_node a
    ! is_managed || node=${BASH_REMATCH[1]}
    make_group other/bound
    mkfifo "$SCRATCH/go"
    grow numactl --membind "$node" bash -c \
        "touch $SCRATCH/waits; read -r <$SCRATCH/go; exec flood $((free_mb[node] - SPARE_MB))" &
    neighbour=$!
    await 10 test -e "$SCRATCH/waits"
    ! is_managed || stop_daemon
    echo >"$SCRATCH/go"
    observe_status exit_status wait $neighbour
}

# Long.
case_harm_bound_neighbour_grows_after_a_stop() {
    both_ways scene_bound_neighbour_outlasts
    expect unchanged exit_status
}

# oddly_bound_neighbour mapping|threads|orphans runs|stops: how it is bound, and what memherd does meanwhile.
oddly_bound_neighbour() {
    local side=managed node free_mb neighbour options
    gather_a_hoarder
    make_group other/bound
    case $1 in
    mapping) options=(-b "$node") ;;
    orphans) options=(-x) && set_group other/bound cpuset.mems "$node" ;;
    threads)
        options=(-t "$CGROUPS/other/bound/workers/cgroup.threads")
        mkdir "$CGROUPS/other/bound/workers"
        write "$CGROUPS/other/bound/workers/cgroup.type" threaded
        write "$CGROUPS/other/bound/cgroup.subtree_control" +cpuset
        write "$CGROUPS/other/bound/workers/cpuset.mems" "$node"
        ;;
    esac
    mkfifo "$SCRATCH/go"
    in_group other/bound flood "${options[@]}" -w "$SCRATCH/go" $((free_mb[node] - SPARE_MB)) >/dev/null &
    neighbour=$!
    {
        [ "$2" = runs ] || stop_daemon >&2
        echo
    } >"$SCRATCH/go"
    wait $neighbour || fail "the neighbour ended with status $?"
    [ "$1" != threads ] || rmdir "$CGROUPS/other/bound/workers"
    within 20 logged "retreat node=$node"
}

# Long.
case_neighbour_with_bound_mappings_floods() {
    oddly_bound_neighbour mapping runs
}

# Long.
case_neighbour_with_bound_mappings_floods_after_a_stop() {
    oddly_bound_neighbour mapping stops
}

# Long.
case_neighbour_with_bound_threads_floods() {
    oddly_bound_neighbour threads runs
}

# Long.
case_neighbour_with_bound_threads_floods_after_a_stop() {
    oddly_bound_neighbour threads stops
}

# Long.
case_neighbour_with_bound_orphans_floods() {
    oddly_bound_neighbour orphans runs
}

# Long.
case_neighbour_with_bound_orphans_floods_after_a_stop() {
    oddly_bound_neighbour orphans stops
}

gather_beside_bound_tasks() {
    local node
    start_job jobs/a hoarder 100
    for node in 0 1; do
        set_group other/bound$node cpuset.mems $node
        in_group other/bound$node sleep 100 &
        disown
    done
    manage place=on
    start_daemon
    within 40 is_on_a_node a
}

# What leaves one node must not be sent back from the other.
case_stop_with_tasks_bound_to_every_node() {
    local since
    gather_beside_bound_tasks
    since=$(migrated_bytes)
    stop_daemon
    expect is "the amount migrated" $(($(migrated_bytes) - since)) '>=' $((45 * MB)) '<=' $((60 * MB))
}

case_stop_keeps_to_a_new_policy() {
    local pages
    gather_beside_bound_tasks
    kill -HUP "${job_pid[a]}"
    await 10 mentions "$SCRATCH/a.log" bind=1
    pages=$(buffer_pages a)
    stop_daemon
    expect pages_are a "$pages"
}
