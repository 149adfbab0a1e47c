# shellcheck shell=bash
# Protection at the shipped settings, on a host that has memory to spare.
# Guest: --kernel debian-6.12 --node-memory 2048

# Sets the guard's CPU time and how often it has run.
read_guard() {
    local task
    for task in "/proc/${daemon_pid:?}/task"/*; do
        [ "$(<"$task/comm")" != guard ] || read -r nanoseconds _ turns <"$task/schedstat"
    done
}

# With the cold age of an hour that the example has.
# Long.
case_protection_comes_early_and_costs_little() {
    local usec nanoseconds turns turns_before
    start_job java.slice/app.service taskset -c 0 workload --start 0 --size 96M --hot 50 --pace 1
    mkdir -p "${CONFIG%/*}"
    cp "${BASH_SOURCE[0]%/tests/*}/conf/examples/jvm.conf" "$CONFIG"
    start_daemon
    within 10 value_is java.slice/app.service memory.low '>=' $((96 * MB))
    expect value_is java.slice/app.service memory.min == 0
    within 50 value_is java.slice/app.service memory.min '>=' $((48 * MB)) '<=' $((64 * MB))
    pause 6
    read_guard
    usec=$((nanoseconds / 1000)) turns_before=$turns
    pause 30
    read_guard
    usec=$((nanoseconds / 1000 - usec))
    finding "in 30 s the guard ran $((turns - turns_before)) times, for $usec microseconds in all"
    expect is "the guard's CPU time in 30 s, in microseconds," $usec '>' 0 '<' 30000
}
