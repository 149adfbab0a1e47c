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

has_mask() { same "the affinity of process $1, as a number," "$(thread_mask "$1")" "$2"; }

# leave_mask_in FILE COMMAND...: a job has CPUs 0-1 from memherd, and has handed them on to an orphan.
# A stranger in its cgroup has pinned itself to the same.
leave_mask_in() {
    local stat born child stranger
    start_job jobs/parent breeder sh -c "sleep 100 & echo \$! >$SCRATCH/child"
    await_jobs
    read -ra stat <"/proc/${job_pid[parent]}/stat"
    born=${stat[21]}
    mkdir -p /run/memherd
    cat >"/run/memherd/$1" <<END
{"format":"memherd undo journal","version":1,"boot_id":"$(</proc/sys/kernel/random/boot_id)","affinity":[
{"cgroup_id":$(stat -c %i "$CGROUPS/jobs/parent"),"group_id":$(stat -c %i "$CGROUPS/jobs/parent"),"old":"all","new":"0-1",
"since_ticks":$((born + 1)),"threads":[{"tid":${job_pid[parent]},"start_ticks":$born}]}],"protection":[]}
END
    taskset -pc 0-1 "${job_pid[parent]}" >/dev/null
    kill -USR1 "${job_pid[parent]}"
    await 10 mentions "$SCRATCH/parent.log" status=0
    child=$(<"$SCRATCH/child")
    in_group jobs/parent taskset -c 0-1 sleep 100 &
    stranger=$!
    await 10 has_mask $stranger 3
    expect has_mask "$child" 3

    "${@:2}"
    within 10 has_mask "${job_pid[parent]}" 15
    within 10 has_mask "$child" 15
    expect has_mask $stranger 3
    kill -KILL $stranger "$child"
    wait $stranger || true
}

case_masks_of_version_1() {
    manage place=on
    leave_mask_in journal start_daemon
}

case_mask_of_an_unfinished_nudge() {
    leave_mask_in nudge memherd restore
}
