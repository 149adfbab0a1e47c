# shellcheck shell=bash
# Assertions. A condition is a command that returns 0 or 1, and says in `seen` what it found.

seen=''
exec {silence}<> <(:)

fail() {
    local frame=0
    while [[ ${FUNCNAME[frame + 1]-case_} != case_* ]]; do frame=$((frame + 1)); done
    echo "${FUNCNAME[frame + 1]+${BASH_SOURCE[frame + 1]##*/}:${BASH_LINENO[frame]}: }$*" >&2
    exit 1
}

pause() { read -rt "${1:-0.4}" -u "$silence" || true; }

now_ms() { echo $((${EPOCHREALTIME/./} / 1000)); }

# expect CONDITION...: it holds now.
expect() {
    "$@" || fail "expected $*, but $seen"
}

# await SECONDS CONDITION...: for set-up, which --patience must not cut short.
await() {
    local start asked
    start=$(now_ms) asked=$start
    until "${@:2}"; do
        fail_if_daemon_died
        # The guest can be held up after a look, which is then out of date.
        ((asked - start < $1 * 1000)) || fail "expected ${*:2} within $1 s, but $seen"
        pause
        asked=$(now_ms)
    done
}

# within SECONDS CONDITION...: it comes true in time.
within() {
    local start=$SECONDS
    await $(($1 * ${PATIENCE:-100} / 100)) "${@:2}"
    echo "after $((SECONDS - start)) s: ${*:2}"
}

# throughout SECONDS CONDITION...: it is true all that time.
throughout() {
    local start
    start=$(now_ms)
    while "${@:2}" || fail "expected ${*:2} for $1 s, but after $(($(now_ms) - start)) ms $seen"; do
        fail_if_daemon_died
        (($(now_ms) - start < $1 * 1000)) || break
        pause
    done
}

# is WHAT NUMBER OPERATOR LIMIT [OPERATOR LIMIT]. Something that is no number satisfies nothing.
is() {
    local test="$2 $3 $4${5+ && $2 $5 $6}"
    seen="$1 is ${2:-unknown}, and should be ${*:3}"
    [[ $2 =~ ^-?[0-9]+$ ]] && ((test))
}

# near WHAT NUMBER TRUTH PERCENT
near() { is "$1" "$2" '>=' $(($3 * (100 - $4) / 100)) '<=' $(($3 * (100 + $4) / 100)); }

# same WHAT TEXT WANTED
same() {
    seen="$1 is '$2', and should be '$3'"
    [ "$2" = "$3" ]
}

# each CONDITION ITEM...
each() {
    local item
    for item in "${@:2}"; do "$1" "$item" || return 1; done
}

# always CONDITION... -- GOAL...: the goal, for `within`; the case fails at once if the condition breaks.
always() {
    local condition=()
    while [ "$1" != -- ]; do
        condition+=("$1")
        shift
    done
    expect "${condition[@]}"
    "${@:2}"
}

# mentions FILE REGEX, in either case.
mentions() {
    local text
    text=$(<"$1")
    seen="nothing in ${1##*/} matches '$2'"
    [[ ${text,,} =~ ${2,,} ]]
}

# refuses REGEX COMMAND...: the command exits with 1, and its message matches.
refuses() {
    local status=0
    timeout 10 "${@:2}" 2>"$SCRATCH/refusal.log" || status=$?
    is "the exit status" $status == 1 && mentions "$SCRATCH/refusal.log" "$1"
}
