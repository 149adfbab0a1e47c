# shellcheck shell=bash
# Node 1 is slow memory. An access is local if the fast node serves it.
# Guest: --kernel debian-6.12 --tiers --shape 2:384,0:512 --swap 256 --light

# The job has filled the fast node, and spilt over.
# Long.
case_hot_memory_gets_the_fast_node() {
    local before
    start_job jobs/a workload --size 400M --hot 25 --run 2048 --pace 1
    await_jobs
    expect is "the share that the fast node serves" "$(report a local_pct)" '<' 90
    manage place=on tier=on reclaim=on reclaim_above=0% cold_after=6s
    start_daemon
    within 60 is_local a
    expect is "the fast node's free memory in MB" "$(node_free_mb 0)" '>=' 10
    kill -HUP "${job_pid[a]}"
    pause 3
    within 90 is_local a
    within 60 slow_node_has 260
    before=$(migrated_bytes)
    throughout 10 moved_at_most $((24 * MB)) "$before"
    expect unlogged '^reclaim .* reclaimed_bytes=[0-9]{7}'
}

# story_scattered_pages JOB: no stretch of it is all hot or all cold.
story_scattered_pages() {
    start_job other/outsider workload --size 16M --hot 0 --start 0 --locked
    await_jobs
    start_job "jobs/$1" workload --size 400M --hot 25 --pace 0.5
    await_jobs
    expect is "the share that the fast node serves" "$(report "$1" local_pct)" '<' 90
    manage place=on tier=on cold_after=60s
    start_daemon
    within 60 is_local "$1"
    kill -HUP "${job_pid[$1]}"
    pause 3
    within 60 is_local "$1"
    expect pages_are outsider "N0=$((16 * MB / PAGE))"
}

# Long.
case_scattered_hot_pages_get_the_fast_node() {
    story_scattered_pages new
}

# Long.
case_scattered_hot_pages_get_the_fast_node_without_mglru() {
    write /sys/kernel/mm/lru_gen/enabled n
    at_end write /sys/kernel/mm/lru_gen/enabled y
    story_scattered_pages classic
}

# The cgroup that had its name before lives on in the swap, and DAMON takes that one.
# Long.
case_hot_stretches_get_the_fast_node_after_a_restart() {
    make_group jobs/again
    (in_group jobs/again dd if=/dev/urandom of=/dev/shm/left bs=1M count=4 status=none)
    at_end rm /dev/shm/left
    write "$CGROUPS/jobs/again/memory.reclaim" 2M
    rmdir "$CGROUPS/jobs/again"
    start_job jobs/again workload --size 400M --hot 25 --run 2048 --pace 1
    manage place=on tier=on cold_after=60s
    start_daemon
    within 60 is_local again
}

slow_node_has() { is "the job's memory on the slow node, in MB," "$(megabytes_on a 1)" '>=' "$1"; }

# Long.
case_slow_node_is_left_alone_without_tier() {
    start_job jobs/a workload --size 96M --hot 25 --run 2048 --pace 1 --start 0
    start_job jobs/b workload --size 48M --pace 1 --start 1
    manage place=on cold_after=3s
    start_daemon
    within 40 is_local b
    throughout 8 pages_are a "N0=$((96 * MB / PAGE))"
}
