# shellcheck shell=bash
# Debian's 6.12 kernel: MGLRU, and no idle page tracking.
# Guest: --kernel debian-6.12 --modules ext4,loop --node-memory 512 --swap 512 --light

case_lru_gen_all_three() {
    story_all_three memory.min 40
    expect source_is lru_gen
}

case_lru_gen_mapped_memory() {
    story_mapped_memory kept_hot_pages
}

# Long.
case_lru_gen_unnamed_memory() {
    story_unnamed_memory 1
}

# Long.
case_lru_gen_descendants() {
    story_descendants
}

# Long.
case_lru_gen_changing_jobs() {
    story_changing_jobs
}

# As under Secure Boot, where debugfs is out of reach.
# Long.
case_mglru_without_debugfs() {
    umount /sys/kernel/debug
    at_end mount -t debugfs debugfs /sys/kernel/debug
    story_mapped_memory lost_little
    expect source_is pressure
    expect logged 'mount -t debugfs'
}
