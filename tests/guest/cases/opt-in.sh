# shellcheck shell=bash
# Which cgroups are managed, as the configuration and the cgroups change under a running daemon.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --light

is_tended() { is_gathered "$1" && value_is "${job_group[$1]}" memory.low '>' 0; }

is_let_go() { value_is "${job_group[$1]}" memory.low == 0; }

is_scattered() { is_let_go "$1" && is "the local share of $1" "$(report "$1" local_pct)" '<' 80; }

readonly TENDING=(place=on protect=low cold_after=4s)

case_reload() {
    start_small_job jobs/a
    start_small_job jobs/b
    section first match=jobs/a "${TENDING[@]}" | configure
    start_daemon
    within 30 always is_scattered b -- is_tended a

    section second match=jobs/b "${TENDING[@]}" | configure
    reload_daemon
    within 10 is_let_go a
    within 30 is_tended b

    # Were the good part of this file taken, a and b would change places again.
    section third match=jobs/a "${TENDING[@]}" reclaim=perhaps | configure
    reload_daemon
    within 10 logged 'memherd\.conf:[0-9]+'
    throughout 3 always is_let_go a -- value_is jobs/b memory.low '>' 0
}

# Long.
case_conf_d() {
    local folder=${CONFIG%/*}/conf.d job
    for job in taken shadowed ignored; do start_small_job jobs/$job; done
    configure </dev/null
    section early match=jobs/shadowed place=off >"$folder/10-early.conf"
    section late 'match=jobs/taken jobs/shadowed' place=on >"$folder/20-late.conf"
    section old match=jobs/ignored place=on >"$folder/30-old.conf.bak"
    start_daemon
    within 30 is_gathered taken
    throughout 2 each is_scattered shadowed ignored
}

# As when a service restarts: the same name, but a new cgroup.
restart_job() {
    stop_jobs "$1"
    remove_group "${job_group[$1]}"
    start_small_job "${job_group[$1]}"
}

# Long.
case_enable_and_disable() {
    start_small_job other/lasting
    start_small_job other/passing
    section quick match=nothing place=on protect=low cold_after=4s | configure
    start_daemon
    within 10 has_published
    memherd enable other/lasting --as quick
    memherd enable other/passing --as quick --runtime
    within 30 each is_tended lasting passing

    stop_daemon
    restart_job lasting
    restart_job passing
    start_daemon
    within 30 is_tended lasting
    throughout 2 is_scattered passing

    memherd disable other/lasting
    within 10 all_restored
}

case_disable_beats_glob() {
    local job
    for job in a b c; do start_small_job jobs/$job; done
    manage place=on protect=low cold_after=4s
    start_daemon
    within 30 each is_tended a b c
    memherd disable jobs/a
    memherd disable jobs/b --runtime
    within 5 value_is jobs/a memory.low == 0
    within 5 value_is jobs/b memory.low == 0
    within 5 is_tended c
}

# Long.
case_groups_come_and_go() {
    manage place=on protect=low cold_after=4s
    start_daemon
    within 10 has_published
    start_small_job jobs/a
    within 30 is_tended a
    restart_job a
    within 30 is_tended a
    stop_jobs a
    remove_group jobs/a
    within 10 value_is jobs memory.low == 0
}
