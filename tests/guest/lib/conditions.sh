# shellcheck shell=bash
# Conditions on jobs. Each is judged by the job's own count or by the kernel's files.

local_pct=98

# Two reports running, so that a thread passing through the right node does not count.
is_local() {
    is "the local share of $1, in percent," "$(report "$1" local_pct)" '>=' $local_pct &&
        is "the local share of $1 a second ago" "$(report "$1" local_pct 1)" '>=' $local_pct
}

is_on_one_node() {
    seen="$1 works on nodes $(work_nodes "$1")"
    [[ $seen =~ nodes\ [0-9]+$ ]]
}

is_placed() { is_on_one_node "$1" && is_local "$1"; }

# Prints the node that has most of the job's hot memory, and what percentage that is.
fullest_node() {
    local bytes node fullest=0 all=0
    IFS=, read -ra bytes <<<"$(report "$1" hot_node_bytes)"
    for node in "${!bytes[@]}"; do
        all=$((all + bytes[node]))
        ((bytes[node] <= bytes[fullest])) || fullest=$node
    done
    echo "$fullest $((all ? bytes[fullest] * 100 / all : 0))"
}

# For a job that starts spread, this shows that memherd has been at work. It is for guests that share the host's
# CPUs, where a nudge takes some 50 ms; place.sh judges how well threads are kept.
is_gathered() {
    local fullest
    fullest=$(fullest_node "$1")
    is "the share of $1's hot memory on one node, in percent," "${fullest#* }" '>=' $local_pct
}

# By the kernel's account of the job's buffer. The node is then in BASH_REMATCH[1].
is_on_a_node() {
    seen="the pages of $1 are $(buffer_pages "$1")"
    [[ $seen =~ are\ N([0-9]+)=[0-9]+$ ]]
}

# placed_evenly MOST JOB...: all are placed, and no node has more than MOST of them.
placed_evenly() {
    local job node count=()
    each is_placed "${@:2}" || return 1
    for job in "${@:2}"; do
        node=$(work_nodes "$job")
        count[node]=$((${count[node]-0} + 1))
        is "the number of jobs on node $node" "${count[node]}" '<=' "$1" || return 1
    done
}

has_own_affinity() {
    same "the affinity of $1, as a number," "$(group_masks "${job_group[$1]}")" "${job_masks[$1]}"
}

# pages_are JOB PAGES, where PAGES is what buffer_pages printed earlier.
pages_are() { same "the place of $1's pages" "$(buffer_pages "$1")" "$2"; }

# moved_at_most BYTES SINCE, where SINCE is what migrated_bytes printed earlier.
moved_at_most() { is "the amount migrated" $(($(migrated_bytes) - $2)) '<=' "$1"; }

# cold_is JOB OPERATOR BYTES
cold_is() { is "the resident cold memory of $1" "$(report "$1" cold_resident_bytes)" "${@:2}"; }

# Under 1% of the job's hot pages have had to be brought back.
kept_hot_pages() {
    local hot_bytes
    [[ $(<"$SCRATCH/$1.log") =~ \ hot_bytes=([0-9]+) ]] && hot_bytes=${BASH_REMATCH[1]} &&
        is "the number of $1's hot refaults" "$(report "$1" hot_refaults)" '<' $((hot_bytes / PAGE / 100))
}

# value_is CGROUP FILE OPERATOR LIMIT [OPERATOR LIMIT]
value_is() { is "$2 of $1" "$(group_value "$1" "$2")" "${@:3}"; }

protection_restored() {
    local file value
    for file in "$CGROUPS"/**/memory.{min,low}; do
        # A cgroup can end meanwhile.
        { read -r value <"$file"; } 2>/dev/null || continue
        same "${file#"$CGROUPS"/}" "$value" "${administrators_value[$file]-0}" || return 1
    done
}

balancing_is() { same "the kernel's balancing switch" "$(<"$BALANCING")" "$1"; }

all_restored() {
    each has_own_affinity "${!job_pid[@]}" && protection_restored &&
        balancing_is "${administrators_balancing:?}"
}
