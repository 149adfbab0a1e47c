# shellcheck shell=bash
# shellcheck disable=SC2034 # the scripts that source this file read its variables
# The machine under a trial: its nodes, its counters, and all that must be put back afterwards.

GROUP=memherd-bench
GROUP_DIR=/sys/fs/cgroup/$GROUP
SCRATCH='' OWN_GROUP=false
NODES=() SWITCHED=()

# switch FILE VALUE: writes a setting that restore_machine puts back.
switch() {
    SWITCHED=("$1" "$(<"$1")" "${SWITCHED[@]}")
    echo "$2" >"$1"
}

find_nodes() {
    local range ranges node cpus
    IFS=, read -ra ranges </sys/devices/system/node/has_cpu
    for range in "${ranges[@]}"; do
        for ((node = ${range%-*}; node <= ${range#*-}; node++)); do NODES+=("$node"); done
    done
    cpus=("/sys/devices/system/node/node${NODES[0]}"/cpu[0-9]*)
    CPUS_PER_NODE=${#cpus[@]}
}

# The Nth node, going round if there are fewer.
nth_node() {
    echo "${NODES[$1 % ${#NODES[@]}]}"
}

node_cpus() {
    echo "$(<"/sys/devices/system/node/node$1/cpulist")"
}

# node_mb NODE KEY: a figure of the node's meminfo.
node_mb() {
    awk -v key="$2:" '$3 == key { print int($4 / 1024) }' "/sys/devices/system/node/node$1/meminfo"
}

# Each job gets a cgroup under jobs/. The agent has one of its own, and clients and probes share tools/.
prepare_machine() {
    local controllers=/sys/fs/cgroup/cgroup.subtree_control
    find_nodes
    mkdir "$GROUP_DIR" || die "is another benchmark running?"
    OWN_GROUP=true
    if ! among memory "$(<$controllers)"; then
        echo +memory >$controllers
        SWITCHED=("$controllers" -memory)
    fi
    mkdir "$GROUP_DIR"/{jobs,agent,tools}
    echo +memory >"$GROUP_DIR/cgroup.subtree_control"
    echo +memory >"$GROUP_DIR/jobs/cgroup.subtree_control"
    SCRATCH=$(mktemp -d -p /dev/shm)
    chmod 711 "$SCRATCH"
}

# enter CGROUP COMMAND...: becomes the command, inside the cgroup. For a subshell.
enter() {
    echo "$BASHPID" >"$GROUP_DIR/$1/cgroup.procs"
    exec "${@:2}"
}

is_populated() {
    [[ $(<"$GROUP_DIR/$1/cgroup.events") == *"populated 1"* ]]
}

# await SECONDS COMMAND...: succeeds as soon as the command does.
await() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        [ "$SECONDS" -lt "$deadline" ] || return 1
        sleep 0.2
    done
}

is_empty() {
    ! is_populated "$1"
}

# cpu_usec CGROUP
cpu_usec() {
    local usec
    read -r _ usec <"$GROUP_DIR/$1/cpu.stat"
    echo "$usec"
}

machine_counters() {
    awk -v hz="$(getconf CLK_TCK)" '
        $1 == "cpu" { printf "system_ms=%.0f ", $4 * 1000 / hz }
        $1 ~ /^(pgmigrate_success|numa_pte_updates|numa_hint_faults|pswpout|pswpin|oom_kill)$/ {
            printf "%s=%s ", $1, $2
        }' /proc/stat /proc/vmstat
}

restore_machine() {
    local i
    if $OWN_GROUP; then
        disown -a
        echo 1 >"$GROUP_DIR/cgroup.kill"
        await 60 is_empty . && find "$GROUP_DIR" -depth -type d -delete || echo "bench: $GROUP_DIR stays" >&2
    fi
    for ((i = 0; i < ${#SWITCHED[@]}; i += 2)); do
        echo "${SWITCHED[i + 1]}" >"${SWITCHED[i]}" || true
    done
    [ -z "$SCRATCH" ] || rm -rf "$SCRATCH"
}
