# shellcheck shell=bash
# What must neither stall the daemon nor mislead it, at the shipped [daemon] defaults.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --kernel debian-6.12 --light

make_crowd() {
    make_group "$1/empty0"
    mkdir "$CGROUPS/$1"/empty{1..2999}
}

daemon_cpu_ms() {
    local file nsec rest sum=0
    for file in "/proc/${daemon_pid:?}/task"/*/schedstat; do
        read -r nsec rest <"$file"
        sum=$((sum + nsec))
    done
    echo $((sum / 1000000))
}

# keeps_budget CPU_MS NOW_MS, as they were earlier: 5%, and the 4.5 s of it that can be saved up or overdrawn.
keeps_budget() {
    is "memherd's CPU time in ms" $(($(daemon_cpu_ms) - $1)) '<=' $((($(now_ms) - $2 + 4500) * 5 / 100))
}

# Only a working set that has been measured gets memory.min.
is_protected() { value_is "$1" memory.min '>=' $((8 * MB)); }
start_sleeper() { start_job "$1" workload --size 16M --pace 1; }

# is_served JOB: it is placed, has some protection, and shows in the status.
is_served() {
    is_local "$1" && value_is "${job_group[$1]}" memory.low '>=' $((8 * MB)) &&
        mentions /run/memherd/status.json "\"${job_group[$1]}\""
}

# The crowd stands beside one group, where any of it might have a protection that memherd must count.
# Long.
case_crowd_of_cgroups() {
    make_crowd other
    start_small_job jobs/a --size 16M
    start_small_job other/b --size 16M
    memherd enable --runtime other/b
    ship place=on protect=on
    start_daemon
    within 60 each is_served a b
    memherd enable --runtime other/empty1500
    expect shows '.groups | any(.cgroup == "other/empty1500")'
}

# Long.
case_crowd_arrives() {
    local cpu_ms at_ms
    ship place=on protect=on
    start_daemon
    await 30 has_published
    make_crowd other
    cpu_ms=$(daemon_cpu_ms) at_ms=$(now_ms)
    start_small_job jobs/a --size 16M
    within 60 is_served a
    within 400 is_protected jobs/a
    finding "beside 3,000 new cgroups: $(($(daemon_cpu_ms) - cpu_ms)) ms of CPU in $(($(now_ms) - at_ms)) ms"
}

case_storm_of_reloads() {
    local cpu_ms at_ms
    start_sleeper jobs/a
    ship protect=off
    start_daemon
    await 30 has_published
    cpu_ms=$(daemon_cpu_ms) at_ms=$(now_ms)
    (while reload_daemon; do pause 0.002; done) 2>/dev/null &
    disown
    pause 1
    section more match=jobs/a protect=on cold_after=3s >"$SCRATCH/more.conf"
    mv "$SCRATCH/more.conf" "$CONFIG"
    within 40 is_protected jobs/a
    expect keeps_budget "$cpu_ms" "$at_ms"
    finding "in a storm of reloads: $(($(daemon_cpu_ms) - cpu_ms)) ms of CPU in $(($(now_ms) - at_ms)) ms"
}

# As a privileged container does, in a mount namespace of its own.
remount_cgroups() { unshare --mount mount --options-mode ignore -o "remount,$1" "$CGROUPS"; }

# The job lies below its group's cgroup, which covers it only while the option is set.
case_recursive_protection_goes() {
    remount_cgroups memory_recursiveprot
    start_sleeper jobs/a/inner
    ship protect=on cold_after=3s
    start_daemon
    within 40 is_protected jobs/a
    expect value_is jobs/a/inner memory.min == 0
    remount_cgroups rw
    at_end remount_cgroups memory_recursiveprot
    expect eval '! mentions /proc/self/mounts memory_recursiveprot'
    within 20 is_protected jobs/a/inner
}

case_enable() {
    make_group system.slice/redis-server.service
    ship place=off
    cp "${BASH_SOURCE[0]%/*}/../../../conf/examples/databases.conf" "${CONFIG%/*}/conf.d"
    memherd disable redis-server
    start_daemon
    await 30 has_published
    memherd enable redis-server
    expect shows '.groups | map(.section) == ["in-memory"]'
    memherd disable redis-server
    expect shows '.groups == []'
    memherd enable --runtime redis-server
    expect shows '.groups | map(.section) == ["in-memory"]'
}

# Long.
case_c_locale() {
    local name=$'jobs/caf\xc3\xa9' command
    start_sleeper "$name"
    ship place=on protect=low
    start_daemon
    await 30 has_published
    for command in status 'status --json' top metrics doctor topology check-config 'check-config --matches' \
        "explain $name" "inspect $name --seconds 0" "pause $name" "resume $name" "enable $name" "disable $name"; do
        # shellcheck disable=SC2086 # a command line
        LC_ALL=C timeout 30 memherd $command >/dev/null || fail "memherd $command exited with $?"
    done
}
