# shellcheck shell=bash
# Kinds of swap, and swap that fills up.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --light

# add_swap_disk MB. A loop device writes in the background as a disk does, so pages linger in the swap cache.
add_swap_disk() {
    local device
    truncate -s "$1M" /dev/shm/swap
    device=$(losetup --find --show /dev/shm/swap)
    mkswap -q "$device"
    swapon "$device"
    at_end swapoff "$device"
    at_end losetup --detach "$device"
    at_end rm /dev/shm/swap
}

readonly SOURCES=(idle lru_gen pressure)

# One job under each source.
start_under_each_source() {
    local source
    for source in "${SOURCES[@]}"; do start_quarter "jobs/$source" --run 16 --start interleave; done
    for source in "${SOURCES[@]}"; do
        section "$source" "match=jobs/$source" reclaim=on cold_after=3s "cold_source=$source"
    done | configure
    start_daemon
}

is_uncharged() { value_is "jobs/$1" memory.current '<=' $((18 * MB)); }

# Long.
case_swap_disk() {
    add_swap_disk 256
    start_under_each_source
    within 50 each is_uncharged "${SOURCES[@]}"
    throughout 2 each lost_little "${SOURCES[@]}"
}

# Long.
case_swap_file_behind_zswap() {
    mount_disk
    head -c 256M /dev/zero >"$DISK/swap"
    chmod 600 "$DISK/swap"
    mkswap -q "$DISK/swap"
    swapon "$DISK/swap"
    # The disk is unmounted by an earlier line.
    sed -i "1i swapoff $DISK/swap" "$SCRATCH/at-end"
    set_kernel /sys/module/zswap/parameters/enabled Y
    start_under_each_source
    within 50 each gave_cold_memory "${SOURCES[@]}"
    throughout 2 each lost_little "${SOURCES[@]}"
    expect is "the memory in zswap, in kB," "$(number_after Zswapped: /proc/meminfo)" '>=' $((90 * 1024))
}

swap_left_is() { is "the free swap in MB" $(($(number_after SwapFree: /proc/meminfo) / 1024)) "$@"; }

# There is 108 MB of cold memory. Half of the swap is left for others.
case_swap_fills_up() {
    write /sys/block/zram0/disksize 64M
    mkswap -q /dev/zram0
    swapon /dev/zram0
    at_end swapoff /dev/zram0
    start_under_each_source
    within 40 logged 'as full as swap_limit'
    throughout 3 swap_left_is '>=' 30 '<=' 34
    expect each lost_little "${SOURCES[@]}"
}
