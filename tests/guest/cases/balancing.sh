# shellcheck shell=bash
# The kernel's balancing is on, as Debian ships it.
# Guest: --kernel debian-6.12 --nodes 2 --cpus-per-node 2 --node-memory 384

settle_beside_balancing() {
    set_kernel "$BALANCING" 1
    start_job jobs/a workload --size 64M --start interleave
    ship place=on
    start_daemon
    within 60 balancing_is 2
    within 30 is_local a
}

# The test's own commands are load too, which can end a suspension. So this waits for one that lasts, and sets
# marked_since. A scan may be under way at first. Its faults are no measure, as a page that was marked earlier faults
# whenever it is next used.
stays_suspended() {
    local marked
    balancing_is 2 && sleep 1 || return
    marked=$(vmstat numa_pte_updates)
    balancing_is 2 && sleep 3 || return
    marked_since=$(($(vmstat numa_pte_updates) - marked))
    balancing_is 2
}

case_balancing_rests_until_it_is_needed() {
    local marked_since
    settle_beside_balancing
    expect is "the number of pages that it marked before" "$(vmstat numa_pte_updates)" '>' 0
    within 90 stays_suspended
    expect is "the number of pages that it has marked since" "$marked_since" == 0

    start_job others/b workload --size 64M --start interleave
    within 15 balancing_is 1
    within 60 is_local b
}

has_run_for() { is "the age of $1" "$(report "$1" seconds)" '>=' "$2"; }

# The kernel first draws both threads to one node now and then, with or without memherd.
has_stayed_local() { is "the local share of $1 over 19 s, in percent," "$(mean_local_pct "$1" 19)" '>=' 97; }

# Long.
case_balancing_follows_threads_that_trade_their_memory() {
    set_kernel "$BALANCING" 1
    start_job jobs/a workload --size 64M --threads 2 --start blocks --slices --swap-at 35
    ship place=on
    start_daemon
    within 30 is_local a
    await 40 has_run_for a 34
    expect balancing_is 1
    await 10 has_run_for a 38
    within 60 is_local a
    pause 20
    within 60 has_stayed_local a
    expect balancing_is 1
}

# Long.
case_balancing_that_is_switched_off_meanwhile_stays_off() {
    settle_beside_balancing
    set_kernel "$BALANCING" 0
    start_job others/b workload --size 64M --start interleave
    throughout 15 balancing_is 0
}
