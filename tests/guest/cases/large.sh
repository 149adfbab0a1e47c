# shellcheck shell=bash
# Processes whose numa_maps would take longer than max_stall to read.
# Guest: --kernel debian-6.12 --shape 1:1536,1:512 --light

# With an empty file in its place, whoever relies on it finds no memory.
hide_numa_maps() {
    local file=/proc/${job_pid[$1]}/numa_maps
    mount --bind /dev/null "$file"
}

is_on_node_0() {
    same "the nodes of $1's pages" "$(buffer_pages "$1" | grep -o 'N[0-9]*' | xargs)" N0
}

# bind_all_but_the_start FILE MEGABYTES: numa_maps shows the policy of the first page.
bind_all_but_the_start() {
    numactl --offset 2M --length $(($2 - 2))M --file "$1" --membind 0
    at_end rm -f "$1"
}

keeps_bound_parts() {
    each is_on_node_0 task mapping && is "the segment's MB on node 0" "$(megabytes_on segment 0)" '>=' 270 &&
        is "the small one's MB on node 0" "$(megabytes_on small 0)" '>=' 14
}

case_policies_without_a_walk() {
    local on_1=(taskset -c "$(node_cpus 1)") large=(workload --size 272M --hot 10 --run 512 --pace 1 --report 2)
    bind_all_but_the_start /dev/shm/segment 272
    bind_all_but_the_start /dev/shm/small 16
    start_job jobs/task "${on_1[@]}" numactl --membind 0 "${large[@]}"
    start_job jobs/mapping "${on_1[@]}" oddity bound 272
    start_job jobs/segment "${on_1[@]}" "${large[@]}" --file /dev/shm/segment
    start_job jobs/small "${on_1[@]}" workload --size 16M --pace 1 --file /dev/shm/small
    start_job jobs/free "${on_1[@]}" "${large[@]}" --start 0
    await_jobs
    hide_numa_maps free
    section jobs 'match=jobs/*' place=on | configure max_stall=0
    start_daemon
    within 60 is_local free
    throughout 5 keeps_bound_parts
}

keeps_its_segment() { is "the segment's MB on node 0" "$(megabytes_on segment 0)" '>=' 126; }

# The first in a namespace has the id 0, which shows as its inode.
# Long.
case_policy_on_the_first_segment() {
    local on_1=(taskset -c "$(node_cpus 1)")
    start_job jobs/segment "${on_1[@]}" unshare --ipc oddity segment 128
    start_job jobs/free "${on_1[@]}" workload --size 32M --pace 1 --start 0
    manage place=on
    start_daemon
    within 60 is_local free
    throughout 8 keeps_its_segment
}

has_left_node_0() { is "the MB of $1 on node 1" "$(megabytes_on "$1" 1)" '>' 0; }

# policy_comes_during_a_move MEGABYTES: at the shipped interval, only the step that is under way may still arrive.
policy_comes_during_a_move() {
    start_job jobs/a taskset -c "$(node_cpus 1)" workload --size "$1M" --pace 4 --report 2 --start 0 --file /dev/shm/late
    ship place=on migrate_rate=2M
    start_daemon
    within 60 has_left_node_0 a
    numactl --length "$1M" --file /dev/shm/late --membind 0
    pause 1
    throughout 12 pages_are a "$(buffer_pages a)"
}

# The next walk is not due for a thousand times as long as the first took.
# Long.
case_policy_that_comes_during_a_move() {
    policy_comes_during_a_move 272
}

# Long.
case_policy_that_comes_during_a_small_move() {
    policy_comes_during_a_move 96
}

# memherd takes its additions off a node that a process is bound to when it stops.
# Long.
case_binding_without_a_walk() {
    start_job other/heap numactl --membind 1 oddity low 272
    start_job jobs/small taskset -c "$(node_cpus 1)" workload --size 32M --pace 1 --start 0
    await_jobs
    hide_numa_maps heap
    section jobs 'match=jobs/*' place=on | configure max_stall=0
    start_daemon
    within 60 is_local small
    stop_daemon
    expect is_on_node_0 small
}
