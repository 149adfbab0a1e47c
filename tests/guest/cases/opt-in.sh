# shellcheck shell=bash
# Which cgroups are managed, as the configuration and the cgroups change under a running daemon.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --light

case_reload() {
    start_small_job jobs/a
    start_small_job jobs/b
    section first match=jobs/a place=on | configure
    start_daemon
    within 30 always has_own_affinity b -- is_confined a

    section second match=jobs/b place=on | configure
    reload_daemon
    within 10 has_own_affinity a
    within 30 is_confined b

    # Were the good part of this file taken, a and b would change places again.
    section third match=jobs/a place=on reclaim=perhaps | configure
    reload_daemon
    within 10 logged 'memherd\.conf:[0-9]+'
    throughout 3 always has_own_affinity a -- is_confined b
}

case_conf_d() {
    local folder=${CONFIG%/*}/conf.d job
    for job in taken shadowed ignored; do start_small_job jobs/$job; done
    configure </dev/null
    section early match=jobs/shadowed place=off >"$folder/10-early.conf"
    section late 'match=jobs/taken jobs/shadowed' place=on >"$folder/20-late.conf"
    section old match=jobs/ignored place=on >"$folder/30-old.conf.bak"
    start_daemon
    within 30 is_confined taken
    throughout 2 each has_own_affinity shadowed ignored
}

is_managed() { is_confined "$1" && value_is "${job_group[$1]}" memory.low '>' 0; }

# As when a service restarts: the same name, but a new cgroup.
restart_job() {
    stop_jobs "$1"
    remove_group "${job_group[$1]}"
    start_small_job "${job_group[$1]}"
}

case_enable_and_disable() {
    start_small_job other/lasting
    start_small_job other/passing
    section quick match=nothing place=on protect=low cold_after=4s | configure
    start_daemon
    within 10 has_published
    memherd enable other/lasting --as quick
    memherd enable other/passing --as quick --runtime
    within 30 each is_managed lasting passing

    stop_daemon
    restart_job lasting
    restart_job passing
    start_daemon
    within 30 is_managed lasting
    throughout 2 has_own_affinity passing

    memherd disable other/lasting
    within 10 all_restored
}

case_disable_beats_glob() {
    local job
    for job in a b c; do start_small_job jobs/$job; done
    manage place=on protect=low cold_after=4s
    start_daemon
    within 30 each is_managed a b c
    memherd disable jobs/a
    memherd disable jobs/b --runtime
    within 10 each has_own_affinity a b
    within 5 value_is jobs/a memory.low == 0
    within 5 value_is jobs/b memory.low == 0
    expect is_managed c
}

# Long.
case_groups_come_and_go() {
    manage place=on protect=low cold_after=4s
    start_daemon
    within 10 has_published
    start_small_job jobs/a
    within 30 is_managed a
    restart_job a
    within 30 is_managed a
    stop_jobs a
    remove_group jobs/a
    within 10 value_is jobs memory.low == 0
}
