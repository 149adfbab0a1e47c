# shellcheck shell=bash
# Debian's 6.1 kernel: the classic LRU, no idle page tracking, and a memory.reclaim that cannot aim.
# Guest: --kernel debian-6.1 --modules ext4,kvm-amd --node-memory 512 --swap 512 --light

case_pressure_all_three() {
    story_all_three memory.low 48
    expect source_is pressure
    expect value_is jobs/a memory.min == 0
    expect logged 'lru_gen/enabled'
}

# Long.
case_pressure_mapped_memory() {
    story_mapped_memory lost_little
}

# Long.
case_pressure_unnamed_memory() {
    # Pages with two mappers cannot be cooled, so each round gets only a part of them.
    # And this kernel may spend on files what a round has allowed for anonymous memory.
    # shellcheck disable=SC2034 # lost_little reads it
    lost_pages=640
    story_unnamed_memory 16
}

# Long.
case_pressure_descendants() {
    story_descendants
}

# Long.
case_mglru_switched_on() {
    at_end write /sys/kernel/mm/lru_gen/enabled n
    write /sys/kernel/mm/lru_gen/enabled y
    story_all_three memory.min 40
    expect source_is lru_gen
}

# With the first value, this kernel's walk for one node hides the use on the next.
# Long.
case_mglru_6_1_covers_both_nodes() {
    at_end write /sys/kernel/mm/lru_gen/enabled n
    write /sys/kernel/mm/lru_gen/enabled y
    start_job jobs/a workload --size 128M --hot 25 --pace 2 --start interleave
    manage protect=on cold_after=6s
    start_daemon
    within 30 value_is jobs/a memory.min '>' 0
    throughout 10 value_is jobs/a memory.min '>=' $((80 * MB))
    write /sys/kernel/mm/lru_gen/enabled 3
    within 60 value_is jobs/a memory.min '>=' $((32 * MB)) '<=' $((40 * MB))
}

# Long.
case_pressure_leaderless() {
    story_leaderless
}

# Long.
case_mglru_6_1_read_cache() {
    at_end write /sys/kernel/mm/lru_gen/enabled n
    write /sys/kernel/mm/lru_gen/enabled y
    story_read_cache
}

# Long.
case_no_swappiness() {
    set_kernel /proc/sys/vm/swappiness 0
    start_quarter jobs/a
    manage reclaim=on cold_after=4s
    start_daemon
    within 30 hold_is a vm.swappiness
    write /proc/sys/vm/swappiness 60
    within 50 gave_cold_memory a
}

# Long.
case_classic_hot_cache_moves() {
    story_hot_cache_moves
}

# Long.
case_vm_hidden_from_lru_gen() {
    at_end write /sys/kernel/mm/lru_gen/enabled n
    write /sys/kernel/mm/lru_gen/enabled y
    story_overcommitted_guest
    expect source_is pressure
    expect logged 'does not see what a KVM guest uses'
    within 30 value_is "${vm_group%/*}" memory.low '>=' $((12 * MB))
}
