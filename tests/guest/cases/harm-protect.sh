# shellcheck shell=bash
# Protection gets nobody killed.
# Guest: --kernel debian-6.12 --modules ext4 --node-memory 512 --swap 256 --light

available_mb() { echo $(($(number_after MemAvailable: /proc/meminfo) / 1024)); }

without_swap() {
    swapoff /dev/zram0
    at_end swapon /dev/zram0
}

# start_hot_file WHERE
start_hot_file() {
    mount_disk
    start_job jobs/hot workload --size 180M --file "$DISK/hot" --read-only --pace 4 --report 5 --start "$1"
    await_jobs
    sync
    ship exclude=jobs/sibling protect=on cold_after=10s
}

is_hard() { value_is "$1" memory.min '>=' $((170 * MB)); }
is_soft() { value_is "$1" memory.min == 0 && value_is "$1" memory.low '>=' $((170 * MB)); }

# neighbour CGROUP COMMAND...: runs it to its end.
neighbour() {
    local status=0
    make_group "$1"
    (in_group "$@") >"$SCRATCH/neighbour.log" || status=$?
    observe exit_status $status
}

# flood_from CGROUP MEGABYTES
flood_from() {
    neighbour "$1" flood "$2"
    observe "ms_to_take_it_all" "$(<"$SCRATCH/neighbour.log")"
    ! is_managed || finding "$(grep -m 1 '^soften' "$DAEMON_LOG" || echo nothing was softened)"
}

# compare SCENE
compare() {
    both_ways "$@"
    expect unchanged exit_status
}

# The sibling could fill what the limit leaves before the guard had woken.
scene_narrow_limit() {
    without_swap
    set_group jobs memory.max 300M
    start_hot_file interleave
    begin_managing
    once 40 shows '.groups[0] | .protected_bytes > 170e6 and .hot_bytes > 170e6'
    neighbour jobs/sibling workload --size 160M --greedy "$1" --duration "$2"
}

# Long.
case_harm_sibling_grows_under_a_limit() {
    compare scene_narrow_limit 4M 42
}

# The first limit leaves room for the protection, and the second does not.
scene_limit_is_lowered() {
    start_hot_file interleave
    begin_managing
    once 40 is_hard jobs/hot
    write "$CGROUPS/jobs/memory.max" 4G
    pause 0.2
    ! is_managed || expect is_hard jobs/hot
    write "$CGROUPS/jobs/memory.max" 100M
    expect value_is jobs memory.current '<=' $((100 * MB))
    throughout 2 value_is jobs/hot memory.min == 0
}

case_harm_limit_is_lowered() {
    both_ways scene_limit_is_lowered
}

# The writer has the file open for some seconds before it writes.
scene_limit_is_lowered_slowly() {
    start_hot_file interleave
    begin_managing
    once 40 is_hard jobs/hot
    { pause 12 && echo 100M; } >"$CGROUPS/jobs/memory.max"
    expect value_is jobs memory.current '<=' $((100 * MB))
}

# Long.
case_harm_limit_is_lowered_slowly() {
    both_ways scene_limit_is_lowered_slowly
}

# The writer has had the file open since before memherd began.
scene_limit_was_open() {
    local writer
    start_hot_file interleave
    mkfifo "$SCRATCH/limits"
    cat >"$CGROUPS/jobs/memory.max" <"$SCRATCH/limits" &
    writer=$!
    begin_managing
    once 40 value_is jobs/hot memory.low '>=' $((170 * MB))
    pause 6
    echo 100M >"$SCRATCH/limits"
    wait $writer
    expect value_is jobs memory.current '<=' $((100 * MB))
    write "$CGROUPS/jobs/memory.max" max
    once 100 is_hard jobs/hot
}

# Long.
case_harm_limit_was_open() {
    both_ways scene_limit_was_open
}

# The limit is younger than the last cycle.
scene_flood_under_a_limit() {
    without_swap
    start_hot_file interleave
    begin_managing
    once 40 is_hard jobs/hot
    write "$CGROUPS/jobs/memory.max" "$1M"
    flood_from jobs/sibling $(($1 - 60))
    once 1 is_soft jobs/hot
}

# Long.
case_harm_flood_under_a_limit() {
    compare scene_flood_under_a_limit 640
}

scene_flood_of_the_host() {
    without_swap
    start_hot_file interleave
    begin_managing
    once 40 is_hard jobs/hot
    flood_from other/flood $(($(available_mb) - 60))
    once 1 is_soft jobs/hot
}

case_harm_flood_of_the_host() {
    compare scene_flood_of_the_host
}

# scene_flood_between_daemons SIGNAL CGROUP: that is a sibling under a new limit, or any other.
scene_flood_between_daemons() {
    local megabytes=580
    without_swap
    start_hot_file interleave
    ! is_managed || start_standby
    begin_managing
    once 40 is_hard jobs/hot
    [[ $2 != jobs/* ]] || write "$CGROUPS/jobs/memory.max" 640M
    [[ $2 == jobs/* ]] || megabytes=$(($(available_mb) - 60))
    ! is_managed || end_daemon_by "$1"
    once 5 logged 'standby reason='
    ! is_managed || throughout 1 is_hard jobs/hot
    flood_from "$2" $megabytes
    once 1 is_soft jobs/hot
    begin_managing
    once 10 is_hard jobs/hot
}

case_harm_flood_after_a_crash() {
    compare scene_flood_between_daemons KILL other/flood
}

# Long.
case_harm_flood_under_a_limit_in_a_restart() {
    compare scene_flood_between_daemons USR2 jobs/sibling
}

# The host has room to spare, but the neighbour may not use it.
scene_flood_of_a_node() {
    without_swap
    start_hot_file 0
    begin_managing
    once 40 is_hard jobs/hot
    set_group other cpuset.mems 0
    flood_from other/flood $(($(node_free_mb 0) + 60))
}

# Long.
case_harm_flood_of_a_node() {
    compare scene_flood_of_a_node
}

scene_flood_of_one_node_of_two() {
    without_swap
    start_hot_file 0
    start_job jobs/far numactl --membind 1 workload --size 48M --pace 1
    await_jobs
    begin_managing
    once 40 is_hard jobs/hot
    once 20 value_is jobs/far memory.min '>=' $((48 * MB))
    set_group other cpuset.mems 0
    flood_from other/flood $(($(node_free_mb 0) + 60))
    once 3 value_is jobs/far memory.min '>=' $((48 * MB))
    ! is_managed || expect is_soft jobs/hot
    ! is_managed || expect value_is jobs memory.min '<' $((80 * MB))
    once 90 is_hard jobs/hot
}

# Long.
case_harm_flood_of_a_node_leaves_the_other_protected() {
    compare scene_flood_of_one_node_of_two
}

# flood_without_swap_room MEGABYTES: once jobs/hot is protected, a neighbour takes so much more than is available.
flood_without_swap_room() {
    begin_managing
    once 40 is_hard jobs/hot
    set_group other memory.swap.max 0
    flood_from other/flood $(($(available_mb) + $1))
}

# There is swap, but only the protected job may use it.
scene_flood_that_cannot_swap() {
    start_job jobs/hot workload --size 180M --pace 4
    ship protect=on cold_after=10s
    flood_without_swap_room 80
}

# Long.
case_harm_flood_that_cannot_swap() {
    compare scene_flood_that_cannot_swap
}

swap_free_mb_is() { is "the free swap in MB" $(($(number_after SwapFree: /proc/meminfo) / 1024)) "$@"; }

# The neighbour's own memory is enough to fill it, so the protected job's could go nowhere.
scene_swap_fills_up() {
    start_job jobs/hot workload --size 180M --pace 4
    ship protect=on cold_after=10s
    begin_managing
    once 40 is_hard jobs/hot
    make_group other/greedy
    in_group other/greedy workload --size $(($(available_mb) + 300))M --greedy 20M >/dev/null &
    local greedy=$!
    within 90 swap_free_mb_is '<' 50
    kill -STOP $greedy
    ! is_managed || throughout 6 is_hard jobs/hot
    expect kill -0 $greedy
}

# Long.
case_harm_swap_fills_up() {
    both_ways scene_swap_fills_up
}

# The swap has free slots, but takes no page.
scene_flood_beside_a_full_zram() {
    write /sys/block/zram0/mem_limit 4096
    at_end write /sys/block/zram0/mem_limit 0
    start_job others/cold workload --size 160M --hot 5 --run 512 --pace 2 --start interleave
    start_hot_file interleave
    flood_without_swap_room 50
}

# Long.
case_harm_flood_beside_a_full_zram() {
    compare scene_flood_beside_a_full_zram
}

# The swap would take the neighbour's pages, and as much memory to hold them.
readonly READ_RANDOM=(dd if=/dev/urandom of=/dev/null count=1 iflag=fullblock status=none)

# The kernel alone kills this neighbour in about one run of six, so there is no side without memherd.
outgrow_a_sleeping_job() {
    kill -STOP "${job_pid[hot]}"
    make_group other/random
    (in_group other/random "${READ_RANDOM[@]}" bs=$(($(available_mb) + 90))M)
    kill -CONT "${job_pid[hot]}"
}

protect_400_mb() {
    start_job jobs/hot workload --size 400M --pace 4 --report 5 --start interleave
    # The job must not count as idle before the neighbour has grown.
    ship protect=on cold_after=60s "$@"
    start_daemon
    within 40 value_is jobs/hot memory.min '>=' $((390 * MB))
}

# Long.
case_harm_neighbour_that_does_not_compress() {
    protect_400_mb keep=64M
    outgrow_a_sleeping_job
    throughout 6 value_is jobs/hot memory.low == 0
    within 90 is_hard jobs/hot
}

# Long.
case_harm_neighbour_that_does_not_compress_in_a_pause() {
    protect_400_mb
    memherd pause
    outgrow_a_sleeping_job
}

# Long.
case_harm_neighbour_that_does_not_compress_after_a_crash() {
    start_standby
    protect_400_mb keep=64M
    kill_daemon
    within 5 logged 'standby reason='
    outgrow_a_sleeping_job
    expect logged others_hardly_compress
    start_daemon
    within 90 is_hard jobs/hot
}

scene_bound_neighbour_that_does_not_compress() {
    start_job jobs/near numactl --membind 0 workload --size 200M --pace 4 --report 5
    start_job jobs/far numactl --membind 1 workload --size 160M --pace 2 --report 5
    ship protect=on cold_after=10s
    begin_managing
    once 40 value_is jobs/near memory.min '>=' $((195 * MB))
    once 20 value_is jobs/far memory.min '>=' $((155 * MB))
    kill -STOP "${job_pid[near]}"
    set_group other cpuset.mems 0
    neighbour other/random "${READ_RANDOM[@]}" bs=$(($(node_free_mb 0) + 50))M
    kill -CONT "${job_pid[near]}"
    expect value_is jobs/far memory.swap.peak '<=' "$MB"
}

# Long.
case_harm_bound_neighbour_that_does_not_compress() {
    compare scene_bound_neighbour_that_does_not_compress
}

scene_flood_beside_pinned_memory() {
    start_job "$1/pinned" oddity pinned 160
    start_hot_file interleave
    flood_without_swap_room 50
}

# Long.
case_harm_flood_beside_pinned_memory() {
    compare scene_flood_beside_pinned_memory others
}

# Long.
case_harm_flood_beside_pinned_memory_that_looks_cold() {
    compare scene_flood_beside_pinned_memory jobs
}

# A user's memory.min has no effect while the ancestors that root owns have none.
scene_unbacked_claim() {
    without_swap
    mount_disk
    set_group users/me/greedy memory.min max
    start_job users/me/greedy workload --size 400M --file "$DISK/greedy" --read-only --pace 4
    start_job users/me/small workload --size 8M --pace 1
    start_job jobs/unrelated workload --size 48M --pace 1
    await_jobs
    sync
    mkdir -p "${CONFIG%/*}"
    section jobs 'match=users/me/small jobs/*' protect=on cold_after=10s >"$CONFIG"
    begin_managing
    once 40 value_is users/me/small memory.min '>' 0
    once 20 value_is jobs/unrelated memory.min '>=' $((48 * MB))
    expect value_is users memory.min '<=' $((16 * MB))
    flood_from other/service $(($(available_mb) - 160))
}

# Long.
case_harm_unbacked_claim() {
    compare scene_unbacked_claim
    remove_group users
}
