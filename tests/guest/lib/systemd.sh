# shellcheck shell=bash
# For guests in which systemd is process 1.

readonly UNITS=/run/systemd/system

property_is() { same "$2 of $1" "$(systemctl show --value -p "$2" "$1")" "$3"; }

# drop_ins_are [PATH...], of all that systemd has written for runtime properties.
drop_ins_are() {
    local found=(/run/systemd/system.control/*/* /run/systemd/transient/*.d/*)
    same "the list of drop-ins" "${found[*]#/run/systemd/*/}" "$*"
}

# write_unit NAME LINE...: it is stopped and removed after the case.
write_unit() {
    printf '%s\n' "${@:2}" >"$UNITS/$1"
    at_end remove_unit "$1"
}

remove_unit() {
    systemctl stop "$1" 2>/dev/null
    rm -f "$UNITS/$1"
}

# A failure's report includes what the service logged.
keep_journal() { trap 'journalctl -q -n 60 -o cat -u memherd >"$DAEMON_LOG"' EXIT; }

# The shipped units, around the memherd under test. They are not started.
install_service() {
    local unit
    keep_journal
    install "$PROGRAMS/memherd" /usr/local/bin/
    for unit in memherd{,-restore,-standby}.service; do
        write_unit "$unit" "$(sed 's|@BINDIR@|/usr/local/bin|' "${BASH_SOURCE[0]%/tests/*}/packaging/$unit.in")"
    done
    systemctl daemon-reload
}

service_pid() { systemctl show --value -p MainPID memherd; }

# is_another_daemon PID: one that has published.
is_another_daemon() { shows ".stale == false and .pid != $1"; }

# crash_service: returns once systemd has started the next daemon.
crash_service() {
    local pid
    pid=$(service_pid)
    kill -KILL "$pid"
    await 30 is_another_daemon "$pid"
}

# watch_least CGROUP FILE: reads the value every few milliseconds, until the end of the case.
watch_least() {
    local record=$SCRATCH/least.${1//\//-}.$2 least value
    least=$(group_value "$1" "$2")
    echo "$least" >"$record"
    while pause 0.02; do
        if read -r value <"$CGROUPS/$1/$2" && ((value < least)); then echo $((least = value)) >>"$record"; fi
    done 2>/dev/null &
    at_end kill $!
    disown
}

# least_is CGROUP FILE OPERATOR LIMIT, of what watch_least has seen.
least_is() { is "the least $2 of $1" "$(tail -n 1 "$SCRATCH/least.${1//\//-}.$2")" "${@:3}"; }
