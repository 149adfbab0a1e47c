# shellcheck shell=bash
# Reclaim of other kinds of memory, and to other kinds of swap.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 256 --light

case_reclaim_huge_pages() {
    start_job jobs/a workload --size 128M --hot 25 --huge --pace 1
    manage reclaim=on cold_after=3s
    start_daemon
    within 30 cold_is a '<=' $((10 * MB))
    throughout 2 kept_hot_pages a
    expect is "the job's huge pages" "$(report a huge_bytes)" '>=' $((32 * MB))
}

# A loop device writes in the background as a disk does, so the pages linger in the swap cache.
case_reclaim_to_disk() {
    local device
    truncate -s 256M /dev/shm/swap
    device=$(losetup --find --show /dev/shm/swap)
    mkswap -q "$device"
    swapon --priority 100 "$device"
    at_end swapoff "$device"
    at_end losetup --detach "$device"
    at_end rm /dev/shm/swap
    start_job jobs/a workload --size 128M --hot 25 --run 16 --pace 1 --start interleave
    manage reclaim=on cold_after=3s
    start_daemon
    within 40 value_is jobs/a memory.current '<=' $((48 * MB))
    throughout 2 kept_hot_pages a
}

case_reclaim_unmapped_cache() {
    mount_disk
    head -c 64M /dev/zero >"$DISK/once"
    sync
    write /proc/sys/vm/drop_caches 1
    start_job jobs/a workload --size 32M --pace 1
    await_jobs
    (in_group jobs/a cat "$DISK/once") >/dev/null
    expect value_is jobs/a memory.current '>=' $((96 * MB))
    manage reclaim=on cold_after=3s
    start_daemon
    within 40 value_is jobs/a memory.current '<=' $((44 * MB))
    expect kept_hot_pages a
}

# The probe cannot see what is cold, so only progress and the soft protection are certain.
case_reclaim_by_pressure() {
    start_job jobs/a workload --size 128M --hot 10 --run 16 --pace 0.2
    manage reclaim=on protect=on cold_source=pressure cold_after=2s
    start_daemon
    within 60 cold_is a '<=' $((80 * MB))
    expect value_is jobs/a memory.low '>=' $((12 * MB))
    expect value_is jobs/a memory.min == 0
}
