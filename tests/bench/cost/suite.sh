# shellcheck shell=bash
# The benchmark of cost.

# shellcheck source=methods.sh
. "${BASH_SOURCE[0]%/*}/methods.sh"
# shellcheck source=scenes.sh
. "${BASH_SOURCE[0]%/*}/scenes.sh"

prepare_suite() {
    switch /proc/sys/kernel/numa_balancing 0
    switch /proc/sys/vm/compaction_proactiveness 0
    start_reporter meter bash "${BASH_SOURCE[0]%/*}/meter" "$GROUP_DIR"
}

counters_suite() {
    local side pid file sum=0
    for side in "${SIDES[@]}"; do
        [ -d "$GROUP_DIR/agent/$side" ] || continue
        pid=$(<"$GROUP_DIR/agent/$side/cgroup.procs")
        [[ $(<"/proc/$pid/status") =~ VmHWM:[^0-9]*([0-9]+).*VmRSS:[^0-9]*([0-9]+) ]]
        printf '%s ' "${side}_peak_kb=${BASH_REMATCH[1]}" "${side}_kb=${BASH_REMATCH[2]}"
        for file in "/proc/$pid"/task/*/status; do
            [[ $(<"$file") =~ [^n]voluntary_ctxt_switches:[^0-9]*([0-9]+) ]] && sum=$((sum + BASH_REMATCH[1]))
        done
        sum_of memory.current "$GROUP_DIR/jobs/$side"*/
        printf '%s ' "${side}_managed_bytes=$SUM"
    done
    echo "wakeups=$sum"
}

# sum_of FILE FOLDER...: sets SUM.
sum_of() {
    local folder value
    SUM=0
    for folder in "${@:2}"; do
        [ -d "$folder" ] && read -r value <"$folder/$1" && SUM=$((SUM + value))
    done
    return 0
}
