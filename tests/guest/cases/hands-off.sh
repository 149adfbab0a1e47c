# shellcheck shell=bash
# What memherd must leave alone.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 512 --light

declare -A pages_before

note_pages() { pages_before[$1]=$(buffer_pages "$1"); }

is_untouched() { has_own_affinity "$1" && pages_are "$1" "${pages_before[$1]}"; }

is_unprotected() {
    value_is "${job_group[$1]}" memory.min == 0 && value_is "${job_group[$1]}" memory.low == 0
}

got_all_three() {
    is_gathered "$1" && cold_is "$1" '<' $((12 * MB)) && value_is "${job_group[$1]}" memory.min '>' 0
}

case_not_opted_in() {
    start_small_job other/outsider --hot 50
    start_small_job jobs/excluded --hot 50
    start_small_job jobs/witness --hot 50
    await_jobs
    each note_pages outsider excluded
    manage exclude=jobs/excluded place=on reclaim=on protect=on cold_after=4s
    start_daemon
    within 40 got_all_three witness
    throughout 2 each is_untouched outsider excluded
    expect each is_unprotected outsider excluded
}

# The pages of `bound` and `fenced` would follow their pins, were it not for the policy and the cpuset.
# In `threaded`, only one thread has a policy.
case_pins_and_policies() {
    local small=(workload --size 48M --pace 0.5)
    start_job jobs/pinned taskset -c 1,2 "${small[@]}" --start interleave
    start_job jobs/bound taskset -c "$(node_cpus 1)" numactl --membind 0 "${small[@]}"
    set_group jobs/fenced cpuset.mems 0
    start_job jobs/fenced taskset -c "$(node_cpus 1)" "${small[@]}"
    start_job jobs/threaded breeder
    start_small_job jobs/witness
    await_jobs
    kill -USR2 "${job_pid[threaded]}"
    await 10 mentions "$SCRATCH/threaded.log" bound=
    each note_pages bound fenced
    manage place=on
    start_daemon
    within 30 always has_own_affinity pinned -- is_gathered witness
    throughout 3 always has_own_affinity pinned -- each is_untouched bound fenced
    expect has_own_affinity threaded
}

case_well_placed_job() {
    start_job jobs/settled taskset -c "$(node_cpus 1)" workload --size 64M --start 1
    start_small_job jobs/witness
    await_jobs
    pin settled 0-3
    note_pages settled
    manage place=on
    start_daemon
    within 30 is_gathered witness
    throughout 3 pages_are settled "${pages_before[settled]}"
    # The scheduler may take its threads away for a moment. They come back, and the pages stay.
    within 20 is_local settled
    expect pages_are settled "${pages_before[settled]}"
}

# Long.
case_short_lived_processes() {
    local since round
    start_small_job jobs/witness
    manage place=on
    start_daemon
    within 30 is_gathered witness
    since=$(migrated_bytes)
    for round in 1 2 3; do
        start_job jobs/brief workload --size 32M --start interleave
        await_jobs
        pause 1
        stop_jobs brief
        expect moved_at_most $((2 * MB)) "$since"
        echo "process $round was left alone"
    done
}

nothing_changed() { is_untouched a && all_restored; }

# The real run at the end shows that there was work for all three actions.
case_dry_run() {
    start_small_job jobs/a --hot 50
    await_jobs
    note_pages a
    manage place=on reclaim=on protect=on cold_after=3s
    start_daemon --dry-run
    throughout 12 nothing_changed
    expect logged 'reason=.*dry_run=yes'
    expect value_is jobs/a memory.swap.current == 0
    stop_daemon
    start_daemon
    within 30 got_all_three a
}
