# shellcheck shell=bash
# A restart or a crash of the service takes nothing away from a job, and a stop takes all.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 256 --kernel debian-6.12 --systemd --light --timeout 1200

# start_protected [KEY=VALUE...], for [daemon]: with hard protection for the job a, and the balancing switch off.
start_protected() {
    set_kernel "$BALANCING" 1
    start_small_job jobs/a --read-only --file "$SCRATCH/a.data"
    ship protect=on cold_after=10s
    printf '%s\n' '[daemon]' kernel_balancing=disable "$@" >>"$CONFIG"
    install_service
    await_jobs
    systemctl start memherd
    within 40 is_held
}

is_held() { value_is jobs/a memory.min '>=' $((48 * MB)) && value_is jobs memory.min '>=' $((48 * MB)) && balancing_is 0; }

is_released() { protection_restored && balancing_is 1; }

case_restart_keeps_protection() {
    start_protected
    watch_least jobs/a memory.min
    watch_least jobs memory.min
    # No new daemon could measure the job in the time that is left.
    sed -i 's/^cold_after=.*/cold_after=1h/' "$CONFIG"
    systemctl restart memherd
    throughout 3 is_held
    systemctl kill -s KILL memherd-standby
    throughout 3 is_held
    crash_service
    throughout 6 is_held
    expect least_is jobs/a memory.min '>=' $((48 * MB))
    expect least_is jobs memory.min '>=' $((48 * MB))
    expect is "the standby's turns" "$(journalctl -q -o cat MEMHERD_EVENT=standby | wc -l)" == 2
    expect same "what was restored" "$(journalctl -q -o cat MEMHERD_EVENT=restore)" ''

    # What the first daemon changed, the third takes back.
    systemctl stop memherd
    expect is_released
    within 5 property_is memherd-standby ActiveState inactive
    expect same "what is left" "$(echo /run/memherd/{journal,state}*)" ''
}

# Long.
case_restart_that_fails_undoes_all() {
    start_protected
    echo 'no such line' >>"$CONFIG"
    expect refuses failed systemctl restart memherd
    within 30 is_released
    expect property_is memherd ActiveState failed
    systemctl reset-failed memherd
}

# Long.
case_handover_to_nobody_undoes_all() {
    start_protected
    kill -USR2 "$(service_pid)"
    within 20 is_released
}

# Long.
case_restart_drops_what_is_no_longer_managed() {
    start_protected
    systemctl restart memherd
    memherd disable jobs/a
    within 12 protection_restored
    memherd enable jobs/a --as jobs
    within 40 is_held
    : >"$CONFIG"
    rm "${CONFIG%/*}"/conf.d/*.conf
    systemctl restart memherd
    expect is_released
}

# Long.
case_restart_into_a_dry_run() {
    start_protected "metrics_file=$SCRATCH/old.prom"
    expect mentions "$SCRATCH/old.prom" jobs/a
    sed -i s/old.prom/new.prom/ "$CONFIG"
    sed -i 's/^ExecStart=.*/& --dry-run/' "$UNITS/memherd.service"
    systemctl daemon-reload
    systemctl restart memherd
    expect is_released
    expect same "the list of metrics files" "$(echo "$SCRATCH"/*.prom)" "$SCRATCH/new.prom"
}

# The job reads all of its memory every 60 s, which is six times cold_after. Only the first sweep may find it gone.
scene_sweeps() {
    local faults
    ! is_managed || install_service
    start_job jobs/a workload --size 64M --hot 25 --pace 0.5 --sweep 60
    ship reclaim=on cold_after=10s
    await_jobs
    ! is_managed || systemctl start memherd
    once 55 cold_is a '<' $((40 * MB))
    await 90 has_run_for a 67
    faults=$(report a major_faults)
    if is_managed; then
        crash_service
        systemctl restart memherd
    fi
    await 90 has_run_for a 126
    observe major_faults $(($(report a major_faults) - faults))
    ! is_managed || systemctl stop memherd
}

# Long.
case_restart_keeps_the_cold_age() {
    both_ways scene_sweeps
    expect is "the number of major faults in the second sweep" "$(observed managed major_faults)" '<=' \
        $(($(observed control major_faults) + 64))
}
