# shellcheck shell=bash
# Every setting goes back, however the daemon ends. Each case's end checks SIGTERM once more.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512

all_changed() {
    each is_confined a b && balancing_is 0 && value_is jobs/a memory.min '>' $((16 * MB)) &&
        value_is jobs/b memory.low '>' $((16 * MB)) && value_is jobs memory.min '>' $((16 * MB))
}

# Starts from values that are not the defaults, so that a reset is not taken for a restore.
change_everything() {
    set_kernel "$BALANCING" 1
    set_group jobs memory.min 8M
    set_group jobs/a memory.min 4M
    set_group jobs/b memory.low 2M
    start_small_job jobs/a
    start_small_job jobs/b
    {
        section a match=jobs/a place=on protect=on cold_after=4s
        section b match=jobs/b place=on protect=low cold_after=4s
    } | configure kernel_balancing=disable
    start_daemon
    within 30 all_changed
}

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
