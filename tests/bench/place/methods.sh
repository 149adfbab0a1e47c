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

method_memherd() {
    start_memherd "${MEMHERD_SETTINGS[@]}"
}

method_memherd-balancing() {
    method_balancing
    method_memherd
}
