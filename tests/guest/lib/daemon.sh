# shellcheck shell=bash
# The daemon under test.

readonly CONFIG=/etc/memherd/memherd.conf DAEMON_LOG=$SCRATCH/memherd.log

daemon_pid=''
# A case may change these.
daemon=(memherd) interval=1s cpu_budget=25%

# section NAME KEY=VALUE...: prints a [group] section.
section() {
    printf '\n[group %s]\n' "$1"
    printf '%s\n' "${@:2}"
}

# configure [KEY=VALUE...]: writes the [daemon] section with these settings, then standard input.
# The budget is five times the default, because emulation is slow.
configure() {
    mkdir -p "${CONFIG%/*}/conf.d"
    printf '%s\n' '[daemon]' "interval=$interval" "cpu_budget=$cpu_budget" "$@" "$(</dev/stdin)" >"$CONFIG"
}

# manage KEY=VALUE...: the usual configuration, with one section for every cgroup in jobs/.
manage() {
    local age=(cold_after=10s)
    [[ $* != *cold_after=* ]] || age=()
    section jobs 'match=jobs/*' "${age[@]}" "$@" | configure
}

# start_daemon [OPTION...]: once every job is under way.
start_daemon() {
    await_jobs
    make_group memherd
    : >>"$DAEMON_LOG"
    in_group memherd "${daemon[@]}" run --config "$CONFIG" "$@" >>"$DAEMON_LOG" 2>&1 &
    daemon_pid=$!
}

has_ended() {
    seen="process $1 still runs"
    ! kill -0 "$1" 2>/dev/null
}

fail_if_daemon_died() {
    [ -z "$daemon_pid" ] || kill -0 "$daemon_pid" 2>/dev/null || fail "memherd has exited"
}

has_published() {
    seen="there is no /run/memherd/status.json"
    [ -s /run/memherd/status.json ]
}

stop_daemon() {
    local pid=$daemon_pid
    fail_if_daemon_died
    daemon_pid=''
    kill -TERM "$pid"
    await 10 has_ended "$pid"
    wait "$pid" || fail "after SIGTERM memherd exited with status $?"
}

# end_daemon_by SIGNAL
end_daemon_by() {
    kill "-$1" "$daemon_pid"
    wait "$daemon_pid" 2>/dev/null || true
    daemon_pid=''
}

kill_daemon() { end_daemon_by KILL; }

start_standby() {
    make_group memherd
    in_group memherd "${daemon[@]}" standby >>"$DAEMON_LOG" 2>&1 &
}

reload_daemon() { kill -HUP "$daemon_pid"; }

logged() { mentions "$DAEMON_LOG" "$1"; }

unlogged() {
    local line
    while read -r line; do
        seen="memherd logged '$line'"
        [[ ! $line =~ $1 ]] || return 1
    done <"$DAEMON_LOG"
}

# shows FILTER: the jq filter is true of the status.
shows() {
    seen="the status is $(memherd status --json 2>&1 | jq -c '.groups |= map(del(.ages, .nodes))' 2>&1)"
    jq -e "$1" <<<"${seen#the status is }" >/dev/null 2>&1
}
