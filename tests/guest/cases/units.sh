# shellcheck shell=bash
# systemd's units under the service: their names, and their protection.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 256 --systemd --light

readonly JOB="$PROGRAMS/workload --size 24M --pace 0.5 --start interleave"
declare -A job_group

start_service() {
    keep_journal
    install "$PROGRAMS/memherd" /usr/local/bin/
    write_unit memherd.service "$(sed 's|@BINDIR@|/usr/local/bin|' "${BASH_SOURCE[0]%/tests/*}/packaging/memherd.service.in")"
    section quick place=on reclaim=on protect=on cold_after=3s | configure
    systemctl daemon-reload
    systemctl start memherd "$@"
    expect shows '.stale == false'
}

# unit_is_protected NAME: its file says so, and systemd does too.
unit_is_protected() {
    value_is "system.slice/$1" memory.min '>=' $((8 * MB)) '<' $((40 * MB)) &&
        property_is "$1" MemoryMin "$(group_value "system.slice/$1" memory.min)"
}

case_unit_names() {
    write_unit umbrella.service '[Service]' Type=oneshot RemainAfterExit=yes ExecStart=/bin/true
    write_unit worker.service '[Unit]' PartOf=umbrella.service '[Service]' "ExecStart=$JOB --hot 50" User=nobody
    write_unit door.socket '[Socket]' ListenStream=/run/door Service=worker.service
    write_unit keen.service '[Service]' 'ExecStartPre=+memherd enable --runtime --as quick %n' "ExecStart=$JOB"
    ln -s worker.service "$UNITS/alias.service"
    at_end rm "$UNITS/alias.service"
    start_service umbrella door.socket worker keen
    expect refuses 'no processes of its own; did you mean worker.service' memherd enable umbrella
    expect refuses 'no processes of its own; did you mean worker.service' memherd inspect door.socket
    expect refuses 'neither a cgroup nor a running unit' memherd pause 'no such'
    memherd enable alias --as quick

    # All three actions work on another user's process, from inside the service's sandbox.
    job_group[worker]=system.slice/worker.service
    within 30 each unit_is_protected worker.service keen.service
    within 30 is_confined worker
    within 30 value_is system.slice/worker.service memory.swap.current '>=' $((8 * MB))
    journalctl -q -o json MEMHERD_EVENT=migrate MEMHERD_CGROUP=system.slice/worker.service >"$SCRATCH/entries"
    expect mentions "$SCRATCH/entries" '"MEMHERD_MOVED_BYTES":"[1-9]'

    # A new cgroup starts with the old one's value, which must not pass for the administrator's.
    systemctl restart worker keen
    within 30 shows "[.groups[] | select(.protected_bytes > 0 and .id >= $(stat -c %i "$CGROUPS"/system.slice/{worker,keen}.service | sort -n | head -n 1))] | length == 2"
    memherd disable worker
    systemctl restart worker
    within 10 drop_ins_are {keen.service,system.slice}.d/50-MemoryMin.conf
    expect value_is system.slice/worker.service memory.min == 0

    echo 'no such line' >>"$CONFIG"
    expect refuses 'failed' systemctl reload memherd
    systemctl stop memherd
    expect property_is memherd Result success
    expect drop_ins_are
}

case_unit_protection() {
    local scope=system.slice/passing.scope
    write_unit floor.service '[Service]' "ExecStart=$JOB"
    start_service floor
    # shellcheck disable=SC2086 # a command line
    systemd-run -q --scope --unit passing $JOB >/dev/null &
    systemctl set-property --runtime floor MemoryMin=4M
    await 10 test -d "$CGROUPS/$scope"
    at_end remove_unit passing.scope
    write "$CGROUPS/$scope/memory.high" $((200 * MB))
    memherd enable floor --as quick
    memherd enable passing.scope --as quick
    within 30 each unit_is_protected floor.service passing.scope
    expect value_is $scope memory.high == $((200 * MB))

    # ExecStopPost puts it all back, the administrator's drop-in included.
    systemctl kill -s KILL memherd
    systemctl stop memherd
    expect drop_ins_are floor.service.d/50-MemoryMin.conf
    expect value_is $scope memory.high == $((200 * MB))
    expect value_is $scope memory.min == 0
    systemctl daemon-reload
    expect value_is system.slice/floor.service memory.min == $((4 * MB))

    # What the administrator sets meanwhile stays.
    systemctl start memherd
    within 30 unit_is_protected passing.scope
    systemctl set-property --runtime passing.scope MemoryMin=100M
    within 10 value_is system.slice memory.min '>=' $((100 * MB))
    systemctl stop memherd
    systemctl daemon-reload
    expect value_is $scope memory.min == $((100 * MB))
    systemctl stop floor passing.scope
    rm -r /run/systemd/system.control/floor.service.d
}
