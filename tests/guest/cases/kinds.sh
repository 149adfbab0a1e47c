# shellcheck shell=bash
# Reclaim of other kinds of memory, and to other kinds of swap.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 256 --light

case_idle_mapped_memory() {
    story_mapped_memory kept_hot_pages
    expect is "the job's huge pages" "$(report huge huge_bytes)" '>=' $((12 * MB))
}

case_idle_unnamed_memory() {
    story_unnamed_memory
}

case_idle_descendants() {
    story_descendants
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
