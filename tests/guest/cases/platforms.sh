# shellcheck shell=bash
# What must hold on every architecture and kernel, whichever source that leaves. tests/guest/platforms runs it on each.
# Guest: --kernel debian-6.12 --modules ext4 --node-memory 768 --swap 768 --light

verdict_on() { memherd doctor --json | jq -r --arg name "$1" '.checks[] | select(.name == $name) | .verdict'; }

# judged_as CHECK COMMAND...: the doctor passes the check just if the command succeeds.
judged_as() {
    local works=no passes=no
    ! "${@:2}" >/dev/null 2>&1 || works=yes
    [ "$(verdict_on "$1")" != ok ] || passes=yes
    same "whether the doctor passes $1" $passes $works
}

walks_page_tables() { [ -e /sys/kernel/mm/lru_gen ] && (($(</sys/kernel/mm/lru_gen/enabled) & 2)); }
runs_no_damon() { ! grep -qs '^kdamond' /proc/[0-9]*/comm; }
has_free_damon() { [ -e /sys/kernel/mm/damon ] && runs_no_damon; }

# Long.
case_platform_doctor() {
    make_group probe
    expect judged_as memory_reclaim write "$CGROUPS/probe/memory.reclaim" 0
    expect judged_as psi cat /proc/pressure/memory
    expect judged_as idle_tracking dd if=/sys/kernel/mm/page_idle/bitmap bs=8 count=1
    expect judged_as lru_gen walks_page_tables
    expect judged_as damon has_free_damon
    if ! runs_no_damon; then
        bash -ec "$(memherd doctor --json | jq -r '.checks[] | select(.name == "damon") | .fix')"
        expect runs_no_damon
        at_end write /sys/module/damon_stat/parameters/enabled Y
    fi
}

# Long.
case_platform_all_three() {
    story_all_three memory.min 40
}

# A folio can have 2 MB, and is used or not as a whole.
# Long.
case_platform_page_cache() {
    mount_disk
    start_quarter jobs/mapped --size 128M --run $((2 * MB / PAGE)) --read-only --file "$DISK/mapped"
    manage reclaim=on protect=on cold_after=4s
    start_daemon
    within 60 gave_cold_memory mapped
    within 30 value_is jobs/mapped memory.min '>=' $((32 * MB)) '<=' $((40 * MB))
    expect lost_little mapped
}

# Half are in use, and half of those lie on each node.
# Long.
case_platform_huge_pages() {
    local splits
    splits=$(vmstat thp_migration_split)
    start_job jobs/a taskset -c 0,1 workload --size 256M --hot 50 --pace 0.5 --huge --start blocks
    await_jobs
    expect is "the job's huge pages" "$(report a huge_bytes)" == $((256 * MB))
    manage place=on reclaim=on protect=on cold_after=4s
    start_daemon
    within 90 gave_cold_memory a
    within 30 is_local a
    within 30 value_is jobs/a memory.min '>=' $((128 * MB)) '<=' $((160 * MB))
    expect lost_little a
    expect is "the number of huge pages that moves have split" "$(vmstat thp_migration_split)" == "$splits"
    # Some are split on purpose, to see whether all of them is in use.
    expect is "the job's huge pages" "$(report a huge_bytes)" '>=' $((96 * MB))
}

# Long.
case_platform_holes() {
    story_holes
}

# Long.
case_platform_wide_job() {
    start_job jobs/a workload --size 128M --threads 4 --slices --start interleave
    manage place=on
    start_daemon
    within 120 is_local a
}

is_covered() { value_is "jobs/$1" memory.low '>=' $((32 * MB)); }

# Long.
case_platform_cold_memory_comes_into_use() {
    mount_disk
    start_quarter jobs/private --size 128M
    start_quarter jobs/mapped --size 128M --run $((2 * MB / PAGE)) --read-only --file "$DISK/mapped"
    manage protect=on cold_after=4s
    start_daemon
    within 20 each is_covered private mapped
    throughout 12 each is_covered private mapped
    kill -HUP "${job_pid[@]}"
    throughout 25 each is_covered private mapped
}
