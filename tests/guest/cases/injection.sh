# shellcheck shell=bash
# shellcheck disable=SC2034 # the library reads the daemon's settings
# Each system call fails in turn; tests/guest/faulty/sites.h says how. memherd-faulty ends with 23 or 24 on a leak.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 768 --swap 256 --light

readonly FAULTS=$SCRATCH/faults

failure_count() { grep -c . "$FAULTS.log" || true; }

# Each of the first three would be harmed if a failure were taken for an absence.
start_tempting_jobs() {
    local small=(workload --size 24M --hot 50 --pace 0.5 --report 2)
    start_job jobs/a/excused "${small[@]}" --start interleave
    start_job jobs/bound taskset -c "$(node_cpus 1)" numactl --membind 0 "${small[@]}"
    set_group jobs/floored memory.min 64M
    start_job jobs/floored taskset -c 0 "${small[@]}" --start 0
    start_job jobs/a/worker "${small[@]}" --start interleave
    set_group jobs/capped memory.high 48M
    start_job jobs/capped "${small[@]}" --start interleave
    # Two threads on two nodes, which get traced.
    [ -z "${SOAK-}" ] || start_job jobs/wide taskset -c 1,2 workload --size 24M --threads 2 --slices --pace 0.1
    memherd disable --runtime jobs/a/excused
    interval=100ms cpu_budget=100%
    {
        section bound match=jobs/bound place=on cold_after=2s
        section jobs 'match=jobs/*' place=on reclaim=on protect=on cold_after=1500ms
    } | configure
}

threads_of() {
    local threads=("/proc/${job_pid[$1]}/task"/*) IFS='|'
    echo "${threads[*]##*/}"
}

did_no_wrong() {
    local wrong
    wrong=$(grep -E -m 3 -e "^(affinity|move|advise) ($(threads_of excused)|$(threads_of bound))$" \
        -e "^(affinity|advise) ($(threads_of floored))$" -e '^write .*(excused/|floored/memory.(min|reclaim))' \
        -e '^write .*jobs/a/memory.reclaim' "$FAULTS.acts") || true
    seen="memherd did this: $wrong"
    [ -z "$wrong" ] && each kept_hot_pages worker capped floored
}

# Failures can leave a rest of about 1 MB, which memherd does not come back for.
gave_most() { cold_is "$1" '<=' $((3 * MB / 2)); }

work_is_done() {
    each is_gathered worker capped && each gave_most worker capped &&
        value_is jobs/a memory.min '>=' $((10 * MB)) && value_is jobs/capped memory.min '>=' $((10 * MB))
}

# A failure at the start ends the daemon, with a message. The next gets further.
start_faulty_daemon() {
    local status
    while :; do
        rm -f /run/memherd/status.json
        : >"$DAEMON_LOG"
        start_daemon
        while kill -0 "${daemon_pid:?}" 2>/dev/null && ! logged 'start version'; do pause 0.1; done
        ! logged 'start version' || return 0
        status=0
        wait "$daemon_pid" || status=$?
        daemon_pid=''
        expect is "the exit status" $status == 1
        expect logged 'memherd: '
    done
}

# It may fail to undo something, which it must then say, and leave to `restore`.
stop_faulty_daemon() {
    local pid=$daemon_pid status=0
    daemon_pid=''
    kill "$pid"
    wait "$pid" || status=$?
    expect is "the exit status" $status '<=' 1
    [ $status -eq 0 ] || memherd restore
    expect all_restored
}

no_failure_for() {
    local count
    count=$(failure_count)
    reload_daemon
    pause "$1"
    is "the number of failures" "$(failure_count)" == "$count"
}

# A guard that cannot read takes memory.min back, but the working set stays covered.
never_fell() {
    local lowest
    lowest=$(awk '/^write .*capped.memory.low/ && (!n++ || $3 < least) { least = $3 } END { print n ? least : 1e8 }' "$FAULTS.acts")
    is "the lowest protection that was written" "$lowest" '>=' $((8 * MB))
}

case_failing_calls() {
    local end
    start_tempting_jobs
    daemon=(env "FAULTS=$FAULTS" "FAULT_LATE=$(span 1 0)" memherd-faulty)
    start_faulty_daemon
    within 300 always did_no_wrong -- work_is_done
    stop_faulty_daemon
    finding "$(failure_count) sites failed once, of these calls: $(cut -d ' ' -f 1 "$FAULTS.log" | sort -u | xargs)"
    expect mentions "$FAULTS.log" 'sched_setaffinity.*process_madvise|process_madvise.*sched_setaffinity'

    # Again, one at a time and for several cycles each, while there is something to lose.
    rm "$FAULTS" "$FAULTS.log"
    daemon=(env "FAULTS=$FAULTS" FAULT_LATE=1 FAULT_MS=400 "FAULT_SEED=$SEED" memherd-faulty)
    start_faulty_daemon
    within 120 always did_no_wrong -- value_is jobs/capped memory.min '>=' $((10 * MB))
    : >"$FAULTS.acts"
    end=$((SECONDS + $(span 6 900)))
    until ((SECONDS >= end)) || { no_failure_for 3 && no_failure_for 3 && no_failure_for 3; }; do expect did_no_wrong; done
    expect never_fell
    finding "$(failure_count) sites failed for 400 ms"
    stop_faulty_daemon
}

# The same settings are left behind again and again, and each `restore` meets one failure.
# Long.
case_failing_calls_of_restore() {
    local status count=-1 file files=("$BALANCING" "$CGROUPS"/jobs/{,a/}memory.min "$CGROUPS/jobs/b/memory.low")
    local -A values
    start_jobs_that_stay_scattered
    start_daemon
    within 30 all_changed
    kill_daemon
    cp /run/memherd/journal "$SCRATCH/journal"
    for file in "${files[@]}"; do values[$file]=$(<"$file"); done

    : >"$FAULTS.log"
    while ((count < $(failure_count) && count < $(span 12 1000))); do
        count=$(failure_count) status=0
        env "FAULTS=$FAULTS" FAULT_ONCE=1 "FAULT_MS=$(span 1 0)" "FAULT_SEED=$RANDOM" memherd-faulty restore >"$DAEMON_LOG" 2>&1 || status=$?
        expect is "the exit status after $(tail -n 1 "$FAULTS.log")" $status '<=' 1
        if [ $status -eq 1 ]; then
            expect logged 'memherd: '
            memherd restore >/dev/null
        fi
        all_restored || fail "after a failure of $(tail -n 1 "$FAULTS.log"), $seen"
        cp "$SCRATCH/journal" /run/memherd/journal
        for file in "${files[@]}"; do write "$file" "${values[$file]}"; done
    done
    finding "$(failure_count) sites of restore failed"
    expect is "the number of failures" "$(failure_count)" '>=' 10
    memherd restore
}
