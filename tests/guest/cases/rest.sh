# shellcheck shell=bash
# shellcheck disable=SC2034 # the library reads the daemon's settings
# A daemon that rests, or is short of budget, still does its work.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 768 --swap 256 --light

wakeups() {
    local file sum=0
    for file in "/proc/${daemon_pid:?}/task"/*/status; do
        [[ $(<"$file") =~ [^n]voluntary_ctxt_switches:[^0-9]*([0-9]+) ]] && sum=$((sum + BASH_REMATCH[1]))
    done
    echo $sum
}

# sleeps_for SECONDS
sleeps_for() {
    local before
    before=$(wakeups)
    pause "$1"
    is "the number of memherd's wake-ups" $(($(wakeups) - before)) == 0
}

case_sleeps_until_something_opts_in() {
    start_small_job other/a --size 16M
    start_small_job other/b --size 16M
    interval=200ms
    section quick 'match=jobs/*' place=on cold_after=2s | configure
    start_daemon
    await 10 has_published
    within 10 sleeps_for 2
    memherd enable other/a --as quick
    within 20 is_gathered a
    memherd disable other/a
    within 10 sleeps_for 2
    memherd enable --runtime other/b --as quick
    within 20 is_gathered b
}

# No cycle has run for six intervals.
rests() {
    local before
    before=$(updated_usec)
    pause 1.5
    is "the time of the status" "$(updated_usec)" == "$before"
}

# Nothing that the kernel counts changes when a working set moves within resident memory.
# Long.
case_rest_ends_on_a_change() {
    start_small_job jobs/mover --hot 50 --run 16 --report 2
    start_small_job jobs/leaver --size 16M --report 2
    interval=250ms cpu_budget=100%
    manage place=on protect=on cold_after=3s
    start_daemon --verbose
    within 30 each is_gathered mover leaver
    within 90 rests
    kill -HUP "${job_pid[mover]}"
    pause 4 # until the reports are of the new set
    within 40 is_local mover
    within 5 value_is jobs/mover memory.min '>=' $((24 * MB))

    within 90 rests
    write "$CGROUPS/jobs/mover/memory.high" 26M
    within 3 value_is jobs/mover memory.min '<' $((24 * MB))
    write "$CGROUPS/jobs/mover/memory.high" max
    make_group other/away
    write "$CGROUPS/other/away/cgroup.procs" "${job_pid[leaver]}"
    job_group[leaver]=other/away
    within 3 shows '.groups[] | select(.cgroup == "jobs/leaver") | .locality == null'
}

# A process of this size is not walked through numa_maps until it is about to be placed.
# Long.
case_large_processes() {
    local pages
    start_job jobs/free workload --size 288M --hot 10 --pace 1 --start interleave
    start_job jobs/spread numactl --interleave all workload --size 288M --hot 10 --pace 1
    await_jobs
    pages=$(buffer_pages spread)
    manage place=on
    start_daemon
    within 40 always has_own_affinity spread -- is_gathered free
    within 10 logged 'cgroup=jobs/spread .*memory policy of its own'
    expect pages_are spread "$pages"
}

all_are_protected() {
    local job
    for job in 0 1 2; do value_is "jobs/few$job" memory.min '>=' $((4 * MB)) || return 1; done
}

# The huge group alone would take many times the budget.
# Long.
case_short_budget_is_shared() {
    make_group jobs/huge0
    make_group other/crowd
    in_group other/crowd bench-crowd "$CGROUPS/jobs/huge" 1 1000 >"$SCRATCH/huge.log" &
    await 60 mentions "$SCRATCH/huge.log" ready
    cpu_budget=5%
    manage place=on protect=on cold_after=4s
    start_daemon
    await 30 has_published
    within 30 mentions /run/memherd/status.json '"budget_limited":true'
    in_group other/crowd bench-crowd "$CGROUPS/jobs/few" 3 1 >"$SCRATCH/few.log" &
    await 60 mentions "$SCRATCH/few.log" ready
    within 40 all_are_protected
    within 90 value_is jobs/huge0 memory.min '>=' $((4 * MB))
}
