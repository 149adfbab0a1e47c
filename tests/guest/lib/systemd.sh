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
