# shellcheck shell=bash
# The ways to get a job and its memory together.

method none seconds=6
method balancing
method numad needs=numad
method pinning seconds=6
method memherd
method memherd-balancing

# A scene may add to these.
MEMHERD_SETTINGS=('place = on')

method_none() { :; }

# Pinning is done by the scenes, when they start their jobs.
method_pinning() { :; }

is_pinned() {
    [ "${method:?}" = pinning ]
}

# bind_if_pinned N: sets BIND to the words that start a command on the Nth node, under pinning.
# shellcheck disable=SC2034 # the scenes read it
bind_if_pinned() {
    local node
    node=$(nth_node "$1")
    BIND=()
    ! is_pinned || BIND=(numactl "--cpunodebind=$node" "--membind=$node")
}

method_balancing() {
    switch /proc/sys/kernel/numa_balancing 1
}

verify_balancing() {
    [[ $(machine_counters) != *numa_hint_faults=0* ]] || die "kernel balancing took no sample"
}

method_memherd() {
    start_memherd "${MEMHERD_SETTINGS[@]}"
}

method_memherd-balancing() {
    method_balancing
    method_memherd
}

# numad gets memherd's interval, the same processes, and leave to fill a node's CPUs. It takes a
# process that it never bound for one bound at boot, and rests for five minutes, so its monotonic
# clock is moved on. The other namespaces keep its log, pid file and message queue off the host.
method_numad() {
    local pid options=(-i 1:1 -u 100 -m 98 -H 0 -l 7 -S 0)
    while read -r pid; do options+=(-p "$pid"); done < <(cat "$GROUP_DIR"/jobs/*/cgroup.procs)
    # shellcheck disable=SC2016 # for the inner shell
    start_agent unshare --mount --ipc --time --monotonic 3600 --fork \
        sh -c 'mount --bind "$0" /var/log && mount --bind "$0" /var/run && exec "$@"' "$SCRATCH/agent" \
        "$CACHE/bench/numad/usr/bin/numad" "${options[@]}"
}

# It may decide to move nothing, which the report shows. It must have weighed the jobs, though.
verify_numad() {
    grep -q 'PICK NODES FOR' "$SCRATCH/agent/numad.log" || die "numad considered no job"
}
