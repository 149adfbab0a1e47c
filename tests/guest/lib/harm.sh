# shellcheck shell=bash
# The harm suite: a scene runs twice, without memherd and with it at the shipped [daemon] defaults.

readonly OBSERVED=/run/observed
side=''

is_managed() { [ "$side" = managed ]; }

# ship KEY=VALUE...: one section for every cgroup in jobs/, and no [daemon] section.
ship() {
    mkdir -p "${CONFIG%/*}/conf.d"
    section jobs 'match=jobs/*' "$@" >"$CONFIG"
}

# Starts the daemon on the managed side. Both sides wait for their jobs.
begin_managing() { if is_managed; then start_daemon; else await_jobs; fi; }

# once SECONDS CONDITION...: the managed side waits until memherd has acted, so that a scene cannot pass by its doing
# nothing.
once() { ! is_managed || within "$@"; }

# observe KEY VALUE
observe() { echo "$2" >"$OBSERVED/$side.$1"; }

# observed control|managed KEY
observed() { echo "$(<"$OBSERVED/$1.$2")"; }

# observe_status KEY COMMAND...: runs it, and observes how it exits.
observe_status() {
    local status=0
    "${@:2}" || status=$?
    observe "$1" $status
}

# unchanged KEY...
unchanged() {
    local key
    for key; do same "with memherd, $key" "$(observed managed "$key")" "$(observed control "$key")" || return 1; done
}

run_side() {
    local oom_kills
    oom_kills=$(vmstat oom_kill)
    "$@"
    expect is "the number of OOM kills on the $side side" $(($(vmstat oom_kill) - oom_kills)) == 0
    end_case
}

# both_ways SCENE [ARGUMENT...]: neither side may have an OOM kill or a job that fails. Prints what each observed.
both_ways() {
    local file
    rm -rf $OBSERVED
    mkdir $OBSERVED
    side=control
    (run_side "$@")
    tidy_machine
    mkdir -p "$SCRATCH"
    side=managed
    (run_side "$@")
    for file in "$OBSERVED"/managed.*; do
        [ ! -e "${file/managed./control.}" ] ||
            finding "${file#*managed.}: $(<"${file/managed./control.}") without memherd, $(<"$file") with it"
    done
}
