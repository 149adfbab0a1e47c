# shellcheck shell=bash
# shellcheck disable=SC2034 # the library reads the daemon's settings
# The damon source, and other users of DAMON.
# Guest: --kernel debian-6.12 --modules ext4 --node-memory 512 --swap 512 --light

readonly KDAMONDS=/sys/kernel/mm/damon/admin/kdamonds

kdamonds_are() { is "the number of kdamonds" "$(pgrep -c '^kdamond\.')" == "$1"; }

damon_is_free() { kdamonds_are 0 && is nr_kdamonds "$(<$KDAMONDS/nr_kdamonds)" == 0; }

# As under Secure Boot, where debugfs is out of reach.
lock_down() {
    mount -t tracefs tracefs /sys/kernel/tracing
    umount -R /sys/kernel/debug
    at_end mount -t debugfs debugfs /sys/kernel/debug
    at_end umount /sys/kernel/tracing
}

case_damon_mapped_memory() {
    lock_down
    story_mapped_memory lost_little
    expect source_is damon
    stop_daemon
    expect damon_is_free
}

case_damon_moves_hot_memory() {
    start_job jobs/a taskset -c 0,1 workload --size 160M --hot 25 --run 1024 --pace 0.5 --start 1
    manage place=on protect=on cold_after=6s
    start_daemon
    within 40 is_local a
    within 20 covers a memory.min 40
    expect source_is damon
    expect is "the cold memory that has stayed, of 120 MB," "$(megabytes_on a 1)" '>=' 105
}

# The move does not wait for reclaim, and reclaim then takes what has stayed behind.
# Long.
case_damon_hands_over_to_lru_gen() {
    start_job jobs/a taskset -c 0,1 workload --size 160M --hot 25 --run 1024 --pace 0.5 --start 1
    manage place=on protect=on reclaim=on cold_after=8s
    start_daemon
    within 30 is_local a
    expect cold_is a == $((120 * MB))
    within 10 covers a memory.min 40
    within 60 always value_is jobs/a memory.min '>=' $((40 * MB)) -- gave_cold_memory a
    expect source_is lru_gen
    expect lost_nothing a
    expect shows ".groups[0].moved_bytes <= $((60 * MB))"
    expect damon_is_free
}

start_watched_job() {
    start_quarter jobs/a
    manage place=on protect=on cold_after=4s
    start_daemon
    within 20 covers a memory.min 12
    expect source_is damon
    within 2 kdamonds_are 1
}

# Each of its writes must succeed at the first try.
start_other_kdamond() {
    local context=$KDAMONDS/0/contexts/0
    at_end write $KDAMONDS/nr_kdamonds 0
    write $KDAMONDS/nr_kdamonds 1
    write $KDAMONDS/0/contexts/nr_contexts 1
    write $context/targets/nr_targets 1
    write $context/targets/0/pid_target "$1"
    write $KDAMONDS/0/state on
}

case_damon_steps_aside() {
    local pid
    start_watched_job
    start_other_kdamond $BASHPID
    pid=$(<$KDAMONDS/0/pid)
    within 10 source_is lru_gen
    within 20 covers a memory.min 12
    expect logged 'DAMON is left to another user'
    stop_daemon
    expect is "the other kdamond's pid" "$(<$KDAMONDS/0/pid)" == "$pid"
    write $KDAMONDS/0/state off
    start_daemon
    await 10 has_published
    within 10 source_is lru_gen
    expect is "its target" "$(<$KDAMONDS/0/contexts/0/targets/0/pid_target)" == $BASHPID
}

case_damon_steps_aside_for_a_module() {
    start_watched_job
    set_kernel /sys/module/damon_reclaim/parameters/enabled Y
    within 10 source_is lru_gen
    expect kdamonds_are 1
}

case_damon_ends_with_the_daemon() {
    start_watched_job
    kill_daemon
    within 2 damon_is_free
    start_daemon
    within 10 kdamonds_are 1
    pause 0.5
    write "$CGROUPS/memherd/cgroup.kill" 1
    wait "$daemon_pid" 2>/dev/null || true
    daemon_pid=''
    memherd restore >/dev/null
    expect damon_is_free
}

# Its first writes are those that make the kdamonds and sign them.
case_damon_outlasts_no_kill() {
    local moment
    start_quarter jobs/a
    manage place=on
    for moment in {1..12}; do
        daemon=(env "KILL_AT=$moment" memherd-faulty)
        start_daemon
        wait "$daemon_pid" 2>/dev/null || true
        daemon_pid=''
        await 2 damon_is_free
    done
}

# Long.
case_damon_hidden_in_the_tlb() {
    lock_down
    story_hidden_in_the_tlb
}

# Long.
case_damon_read_cache() {
    lock_down
    story_read_cache
}

# Long.
case_damon_random_advice() {
    lock_down
    story_random_advice
}

# Long.
case_damon_swap_limit_below() {
    lock_down
    story_swap_limit_below
}

# Long.
case_damon_holes() {
    lock_down
    story_holes
}

# Long.
case_damon_thin_huge_pages() {
    lock_down
    story_thin_huge_pages
}

case_damon_hot_cache_moves() {
    story_hot_cache_moves
}

case_damon_inspects_a_process() {
    start_job jobs/a workload --size 96M --hot 25 --pace 0.3
    await_jobs
    memherd inspect --seconds 2 --json "${job_pid[a]}" >"$SCRATCH/inspection"
    expect near hot_bytes "$(jq .hot_bytes "$SCRATCH/inspection")" $((24 * MB)) 15
    expect damon_is_free
}
