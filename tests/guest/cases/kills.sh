# shellcheck shell=bash
# shellcheck disable=SC2034 # the library reads the daemon's settings
# kill -9 at any moment, and a journal that cannot be read or written.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --light

readonly JOURNAL=/run/memherd/journal

# Either just before or after one of its changes, or at any time after the first.
run_until_killed() {
    local tries=$((RANDOM % 20)) deadline=$((SECONDS + 30))
    ((RANDOM % 3 == 0)) || daemon=(env KILL_AT=$((1 + RANDOM % 36)) memherd-faulty) tries=100
    start_daemon
    while [[ -d /proc/${daemon_pid:?} && $(<"$BALANCING") == 1 ]]; do
        ((SECONDS < deadline)) || fail "memherd has changed nothing in 30 s"
        pause 0.05
    done
    while ((tries-- > 0)) && [ -d "/proc/$daemon_pid" ]; do pause 0.05; done
    kill -KILL "$daemon_pid" 2>/dev/null || true
    wait "$daemon_pid" 2>/dev/null || true
    daemon_pid='' daemon=(memherd)
}

restart_with_nothing() {
    : >"$SCRATCH/empty.conf"
    rm -f /run/memherd/status.json
    start_daemon --config "$SCRATCH/empty.conf"
    await 20 has_published
    expect all_restored
    kill_daemon
}

case_random_kills() {
    local round rounds changed=0
    rounds=$(span 6 200)
    start_jobs_that_stay_scattered
    for ((round = 1; round <= rounds; round++)); do
        run_until_killed
        all_restored || changed=$((changed + 1))
        # The next daemon, or the undoing, may be killed in its turn.
        ((RANDOM % 5)) || run_until_killed
        ((RANDOM % 4)) || (KILL_AT=$((1 + RANDOM % 16)) memherd-faulty restore || true) >/dev/null 2>&1
        if ((RANDOM % 2)); then memherd restore >/dev/null; else restart_with_nothing; fi
        expect all_restored
    done
    finding "$changed of $rounds kills left settings behind"
    expect is "the number of kills that left settings behind" $changed '>=' $((rounds / 2))
    expect same "what is left of drafts" "$(echo /run/memherd/.*[0-9])" ''
}

# At each of its first moments, which include those between a record and its setting.
# Long.
case_next_daemon_finishes_the_work() {
    local moment
    start_jobs_that_stay_scattered
    for moment in {1..24}; do
        daemon=(env "KILL_AT=$moment" memherd-faulty)
        start_daemon
        wait "$daemon_pid" 2>/dev/null || true
        daemon=(memherd)
        start_daemon
        await 10 balancing_is 0
        await 20 all_changed
        stop_daemon
        expect all_restored
    done
}

# refused_whole REGEX: neither command takes the journal, and nothing changes.
refused_whole() {
    local before
    before=$(<$JOURNAL)
    refuses "$JOURNAL: $1.*nothing was changed" memherd restore &&
        refuses "$JOURNAL: $1.*nothing was changed" memherd run --config "$CONFIG" &&
        same "the journal" "$(<$JOURNAL)" "$before" && all_changed
}

case_bad_journals() {
    local good
    start_jobs_that_stay_scattered
    start_daemon
    within 30 all_changed
    kill_daemon
    good=$(<$JOURNAL)
    echo "${good:0:${#good} * 2 / 3}" >$JOURNAL
    expect refused_whole 'it is cut short'
    echo '{"format":"another program","version":1}' >$JOURNAL
    expect refused_whole '.*not a memherd journal'
    echo "${good/\"version\":1/\"version\":2}" >$JOURNAL
    expect refused_whole 'a newer memherd'
    echo "${good/\"cgroup_id\":/\"cgroup_id\":-}" >$JOURNAL
    expect refused_whole 'one of its records is damaged'
    echo "$good" >$JOURNAL
    memherd restore
}

# Long.
case_bad_state() {
    start_jobs_that_stay_scattered
    start_daemon
    within 30 all_changed
    kill_daemon
    echo '{"format":"memherd st' >/run/memherd/state
    start_daemon
    within 10 logged 'cannot use /run/memherd/state: .*measuring afresh'
    within 30 all_changed
    within 10 mentions /run/memherd/state working_bytes
}

fill_run() { ! cat /dev/zero >>/run/memherd/ballast 2>/dev/null; }

case_full_run() {
    mkdir /run/memherd
    mount -t tmpfs -o size=256k,mode=755 full /run/memherd
    at_end umount --lazy /run/memherd
    start_jobs_that_stay_scattered
    fill_run
    start_daemon
    within 20 logged 'cannot write the undo journal: no space'
    throughout 3 all_restored
    expect warnings_at_most 12

    rm /run/memherd/ballast
    within 30 all_changed
    expect shows '.stale == false'
    # Protection that has to fall does so, unrecorded, by going back to the administrator's value.
    within 20 fill_run
    set_group jobs/a memory.high 26M
    within 20 value_is jobs/a memory.min '<=' $((24 * MB))
    set_group jobs/a memory.high max

    kill_daemon
    fill_run
    memherd restore
}
