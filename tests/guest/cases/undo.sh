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
