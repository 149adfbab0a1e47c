# shellcheck shell=bash
# Cases that must come out the same on several kernels. Each leaves cold_source at auto.

source_is() { mentions /run/memherd/status.json "\"cold_source\": ?\"$1\""; }

# job_size JOB KEY: prints bytes or hot_bytes from the job's first line.
job_size() { [[ $(<"$SCRATCH/$1.log") =~ \ $2=([0-9]+) ]] && echo "${BASH_REMATCH[1]}"; }

# 95% of the job's cold memory has gone.
gave_cold_memory() { cold_is "$1" '<=' $((($(job_size "$1" bytes) - $(job_size "$1" hot_bytes)) / 20)); }

# A probe may cost two of the kernel's batches in each round.
lost_pages=256
lost_little() { is "the number of $1's hot refaults" "$(report "$1" hot_refaults)" '<=' $lost_pages; }

start_quarter() { start_job "$1" workload --size 48M --hot 25 --pace 0.5 "${@:2}"; }

# story_mapped_memory JUDGE: JUDGE is the condition on each job's hot pages.
story_mapped_memory() {
    mount_disk
    start_quarter jobs/small
    start_quarter jobs/huge --huge
    start_quarter jobs/file --run 64 --read-only --file "$DISK/mapped"
    start_quarter jobs/locked --locked --size 16M
    manage reclaim=on cold_after=4s
    start_daemon
    within 50 each gave_cold_memory small huge file
    throughout 2 each "$1" small huge file
    expect cold_is locked == $((12 * MB))
    expect unlogged 'reclaim cgroup=jobs/locked .*asked_bytes=[0-9]{7}'
}

# Memory that cannot be paged out by its address: read() leaves no accessed bit, and the segment has two mappers.
# story_unnamed_memory MB: how much of the segment's 24 MB of cold memory may stay.
story_unnamed_memory() {
    mount_disk
    start_quarter jobs/cache --size 32M --pace 0.25 --run 64 --file "$DISK/cache" --unmapped
    start_quarter jobs/tmpfs --size 32M --pace 0.25 --run 64 --file /dev/shm/data --unmapped
    at_end rm -f /dev/shm/data
    start_quarter jobs/segment --size 32M --processes 2 --move-at 1
    await_jobs
    manage reclaim=on cold_after=4s
    start_daemon
    within 50 each gave_cold_memory cache tmpfs
    within 40 cold_is segment '<=' $(($1 * MB))
    throughout 2 each lost_little cache tmpfs segment
}

story_descendants() {
    start_quarter jobs/a/first
    start_quarter jobs/a/deep/second
    start_quarter jobs/a/spared
    manage reclaim=on cold_after=4s
    memherd disable --runtime jobs/a/spared >/dev/null
    start_daemon
    within 50 each gave_cold_memory first second
    expect value_is jobs/a/spared memory.swap.current == 0
}

has_no_refault_for() {
    local before
    before=$(report "$1" major_faults "$2")
    [ -n "$before" ] && is "the number of $1's major faults in $2 s" $(($(report "$1" major_faults) - before)) '<=' 64
}

# After so many, the rest may be read ahead.
has_refaulted() { is "the number of $1's major faults" "$(report "$1" major_faults)" '>' 256; }

has_run_for() { is "the age of $1 in seconds" "$(report "$1" seconds)" '>=' "$2"; }

# One job's working set moves. The other sweeps all of its 8,192 pages, less often than twice cold_after: only its
# first sweep may find them gone.
story_changing_jobs() {
    start_quarter jobs/mover
    # Its pages come back on another node, where MGLRU counts no refault.
    start_job jobs/sweeper taskset -c 2,3 workload --size 32M --hot 25 --pace 0.5 --start 0 --sweep 16
    manage reclaim=on cold_after=4s
    start_daemon
    within 30 gave_cold_memory mover
    kill -HUP "${job_pid[mover]}"
    within 10 has_refaulted mover
    within 15 has_no_refault_for mover 2
    within 40 gave_cold_memory mover
    expect is "the number of mover's hot refaults" "$(report mover hot_refaults)" '<=' $((12 * MB / PAGE + 256))
    await 60 has_run_for sweeper 36
    expect has_refaulted sweeper
    expect logged 'sweeper action=reclaim reason="its memory refaults'
    expect has_no_refault_for sweeper 12
}

# A badly placed job with cold memory, under kernel balancing as on Debian's hosts.
# story_all_three FILE MOST_MB [KEY=VALUE...]
story_all_three() {
    set_kernel "$BALANCING" 1
    start_job jobs/a workload --size 128M --hot 25 --pace 0.5 --start interleave
    manage place=on reclaim=on protect=on cold_after=4s "${@:3}"
    start_daemon
    within 40 gave_cold_memory a
    within 20 is_gathered a
    within 30 value_is jobs/a "$1" '>=' $((32 * MB)) '<=' $(($2 * MB))
}

vm_size_is() { is "the VM's resident memory in MB" $(($(backend_pages 0) * PAGE / MB)) "$@"; }

vm_major_faults() { number_after pgmajfault "$CGROUPS/$vm_group/memory.stat"; }

# A KVM guest that fills 48 MB and goes on with 12. Its accessed bits are in KVM's page tables, not in QEMU's.
# story_overcommitted_guest [KEY=VALUE...]
story_overcommitted_guest() {
    vm_firmware='firmware-quarter.bin' vm_cores=1
    start_libvirt_vm 1
    # Emulated, each eviction waits for a running vCPU, so it runs for a part of the time.
    while [ -d "/proc/$vm_pid" ] && echo stop && pause 0.8 && echo cont; do pause 0.2; done >&"$vm_monitor" &
    local pacer=$! faults
    faults=$(vm_major_faults)
    section vms 'match=machine.slice/*' reclaim=on protect=on cold_after=4s "$@" | configure
    start_daemon
    within "${vm_seconds:-45}" vm_size_is '<=' 14
    throughout 3 vm_size_is '>=' 11
    expect is "the number of its major faults" $(($(vm_major_faults) - faults)) '<=' 100
    kill $pacer
    echo cont >&"$vm_monitor"
    await 20 vm_has_swept_since "$(vm_sweeps)"
}
