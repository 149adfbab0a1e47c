# shellcheck shell=bash
# For the cases that try to break memherd.

# span QUICK SOAK: prints the one that applies.
span() { if [ -n "${SOAK-}" ]; then echo "$2"; else echo "$1"; fi; }

# finding TEXT: is shown even if the case passes.
finding() { echo "$*" >>"$SCRATCH/findings"; }

daemon_kb() { number_after "$1:" <(tr '\t' ' ' <"/proc/${daemon_pid:?}/status"); }

# Before start_daemon. The watchdog must be pinged every four seconds.
watch_daemon() {
    make_group other/watchdog
    in_group other/watchdog watchdog "$SCRATCH/notify" 4 >"$SCRATCH/watchdog.log" &
    await 10 mentions "$SCRATCH/watchdog.log" listening
    daemon=(env "NOTIFY_SOCKET=$SCRATCH/notify" WATCHDOG_USEC=2000000 "${daemon[@]}")
}

watchdog_is_content() {
    seen="the watchdog was missed, or never pinged"
    [[ $(<"$SCRATCH/watchdog.log") == *ping* && $(<"$SCRATCH/watchdog.log") != *missed* ]]
}

updated_usec() { [[ $(</run/memherd/status.json) =~ updated_usec\":([0-9]+) ]] && echo "${BASH_REMATCH[1]}"; }

has_published_since() { is "the time of the status" "$(updated_usec)" '>' "$1"; }

# The worker is not stuck: it publishes again, once it is told to look.
expect_cycle() {
    local since
    since=$(updated_usec)
    : >>/run/memherd/paused/1 && rm /run/memherd/paused/1
    await 20 has_published_since "$since"
}

# warnings_at_most COUNT
warnings_at_most() { is "the number of warnings and errors" "$(grep -c '^memherd:' "$DAEMON_LOG")" '<=' "$1"; }

# The jobs a and b, whose settings do not start from the defaults, so that a reset is not taken for a restore.
# start_jobs_with_settings [KEY=VALUE...], for both sections.
start_jobs_with_settings() {
    local job
    set_kernel "$BALANCING" 1
    set_group jobs memory.min 8M
    set_group jobs/a memory.min 4M
    set_group jobs/b memory.low 2M
    for job in a b; do
        # Kernel balancing leaves a file alone that is mapped only for reading.
        start_small_job jobs/$job --size 24M --read-only --file "$SCRATCH/$job.data" --report 5
    done
    {
        section a match=jobs/a place=on protect=on "$@"
        section b match=jobs/b place=on protect=low "$@"
    } | configure kernel_balancing=disable
}

all_changed() {
    balancing_is 0 && value_is jobs/a memory.min '>' $((16 * MB)) &&
        value_is jobs/b memory.low '>' $((16 * MB)) && value_is jobs memory.min '>' $((16 * MB))
}

# Every new daemon then has the same work, and does it at once.
start_jobs_that_stay_scattered() {
    # shellcheck disable=SC2034 # for configure
    interval=100ms cpu_budget=100%
    start_jobs_with_settings cold_after=1s migrate_rate=4K
    await_jobs
}
