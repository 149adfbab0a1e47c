# shellcheck shell=bash
# Every setting goes back, however the daemon ends. Each case's end checks SIGTERM once more.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --light

change_everything() {
    start_jobs_with_settings cold_after=4s
    start_daemon
    within 30 all_changed
}

# Long.
case_restore_on_sigterm() {
    change_everything
    stop_daemon
    expect all_restored
}

# What the administrator changed in the meantime is theirs, and stays.
case_restore_after_kill() {
    change_everything
    kill_daemon
    expect all_changed
    pin b 1,2
    set_group jobs/b memory.low 100M
    memherd restore
    expect all_restored
}

# Long.
case_restore_after_handover() {
    change_everything
    kill -USR2 "$daemon_pid"
    wait "$daemon_pid"
    daemon_pid=''
    expect all_changed
    memherd restore
    expect all_restored
    expect same "what is left" "$(echo /run/memherd/{journal,state,status}*)" ''
}

# Long.
case_restore_at_next_start() {
    change_everything
    kill_daemon
    configure </dev/null
    start_daemon
    within 10 all_restored
}

case_restore_children() {
    start_job jobs/parent breeder
    manage place=on
    start_daemon
    within 30 is_confined parent
    kill -USR1 "${job_pid[parent]}"
    await 10 mentions "$SCRATCH/parent.log" child=
    expect is "the child's mask" "$(thread_mask "$(report parent child)")" != "${job_masks[parent]}"
    stop_daemon
    expect has_own_affinity parent
}

has_mask() { same "the affinity of process $1, as a number," "$(thread_mask "$1")" "$2"; }

# new_child: has the breeder start one, and sets `child` to its pid.
new_child() {
    : >"$SCRATCH/parent.log"
    kill -USR1 "${job_pid[parent]}"
    await 10 mentions "$SCRATCH/parent.log" child=
    child=$(tr -d '\0' <"$SCRATCH/parent.log" | sed -n 's/^child=//p')
}

# A child that leaves gets its affinity back, with or without a daemon. A stranger with the same mask is pinned.
case_heirs_and_strangers() {
    local child stranger mask
    start_job jobs/parent breeder
    make_group other/away
    manage place=on
    start_daemon
    within 30 is_confined parent
    mask=$(thread_mask "${job_pid[parent]}")
    in_group jobs/parent taskset "$(printf %x "$mask")" sleep 100 &
    stranger=$!

    new_child
    write "$CGROUPS/other/away/cgroup.procs" "$child"
    within 5 has_mask "$child" "${job_masks[parent]}"

    kill_daemon
    new_child
    write "$CGROUPS/other/away/cgroup.procs" "$child"
    expect has_mask "$child" "$mask"
    memherd restore
    expect has_mask "$child" "${job_masks[parent]}"
    expect has_mask $stranger "$mask"
    kill $stranger
    wait $stranger || true
}
