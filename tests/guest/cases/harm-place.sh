# shellcheck shell=bash
# Placement must not be felt: no job waits longer for a CPU, counts fewer, or is left with another mask.
# Guest: --kernel debian-6.12 --nodes 2 --cpus-per-node 2 --node-memory 512 --shared-cache --timeout 2400

# signal_and_await JOB SIGNAL REGEX
signal_and_await() {
    kill "-$2" "${job_pid[$1]}"
    await 30 mentions "$SCRATCH/$1.log" "$3"
}

# A launcher counts its CPUs, starts a rank on each node, and leaves an orphan that goes to another cgroup. Another
# job saves its mask, and an administrator pins a third to where it is.
scene_launcher() {
    local node orphan job
    make_group other/away
    cat >"$SCRATCH/launch" <<END
nproc >$SCRATCH/nproc
numactl --physcpubind 0,1 sleep 100 & echo \$! >$SCRATCH/rank0
numactl --physcpubind 2,3 sleep 100 & echo \$! >$SCRATCH/rank1
sleep 100 & echo \$! >$SCRATCH/orphan
END
    start_job jobs/launcher breeder bash "$SCRATCH/launch"
    start_job jobs/saver breeder
    start_small_job jobs/pinned --size 16M
    ship place=on
    begin_managing
    once 60 each is_on_a_node launcher saver pinned

    signal_and_await launcher USR1 status=0
    signal_and_await saver HUP saved=
    orphan=$(<"$SCRATCH/orphan")
    write "$CGROUPS/other/away/cgroup.procs" "$orphan"
    observe nproc "$(<"$SCRATCH/nproc")"
    observe counted_cpus "$(report pinned fewest_cpus)"
    pin pinned "$(node_cpus "$(thread_node "${job_pid[pinned]}")")"
    pause 3
    ! is_managed || stop_daemon
    signal_and_await saver HUP put_back=

    for node in 0 1; do observe "rank${node}_mask" "$(thread_mask "$(<"$SCRATCH/rank$node")" || echo gone)"; done
    observe orphan_mask "$(thread_mask "$orphan")"
    observe saved_mask "$(group_masks jobs/saver)"
    observe_status pin_stands has_own_affinity pinned
    for job in rank0 rank1 orphan; do kill -KILL "$(<"$SCRATCH/$job")" || true; done
    stop_jobs launcher
}

case_harm_launcher() {
    both_ways scene_launcher
    expect unchanged nproc counted_cpus rank0_mask rank1_mask orphan_mask saved_mask pin_stands
}

# waited_ms JOB GLOB: prints for how many milliseconds the job's threads of that name have waited for a CPU.
waited_ms() {
    local thread name wait_nsec all_nsec=0
    for thread in "/proc/${job_pid[$1]}/task"/*; do
        read -r name <"$thread/comm"
        read -r _ wait_nsec _ <"$thread/schedstat"
        # shellcheck disable=SC2053 # it is a glob
        [[ $name != $2 ]] || all_nsec=$((all_nsec + wait_nsec))
    done
    echo $((all_nsec / 1000000))
}

# scene_bursts COUNT SECONDS PERIOD: one thread works all the time, and three more in bursts. The thread that reports
# is left out: on a busy CPU, 6.12 now and then books its whole second of sleep as a wait, with or without memherd.
scene_bursts() {
    local burst before reporter waits=() reporter_waits=() waited=0
    start_job jobs/a workload --size 64M --threads 4 --busy 1 --burst "$2" --start interleave
    ship place=on
    begin_managing
    once 60 is_placed a
    for ((burst = 1; burst <= $1; burst++)); do
        ((burst == 1)) || pause $(($3 - $2))
        before=$(waited_ms a 'worker-*') reporter=$(waited_ms a workload)
        kill -USR2 "${job_pid[a]}"
        pause $(($2 + 1))
        waits+=($(($(waited_ms a 'worker-*') - before))) reporter_waits+=($(($(waited_ms a workload) - reporter)))
        ((burst == 1)) || waited=$((waited + waits[-1]))
    done
    observe first_wait_ms "${waits[0]}"
    observe later_wait_ms $waited
    observe waits_ms "${waits[*]}"
    observe reporter_waits_ms "${reporter_waits[*]}"
    observe counted_cpus "$(report a fewest_cpus)"
}

# Two of its threads would wait until it is widened.
first_burst_is_wide() {
    is "the wait of the first burst in ms" "$(observed managed first_wait_ms)" '<=' \
        $(($(observed control first_wait_ms) + 2 * 250))
}

# Long.
case_harm_first_burst() {
    both_ways scene_bursts 1 3 0
    expect unchanged counted_cpus
    expect first_burst_is_wide
}

# Long.
case_harm_known_bursts() {
    both_ways scene_bursts 4 8 40
    expect unchanged counted_cpus
    expect is "the wait of the later bursts in ms" "$(observed managed later_wait_ms)" '<=' \
        $((2 * $(observed control later_wait_ms)))
}

# scene_beats SECONDS PERIOD: four threads work at once, and on average would fit into one node. The period
# must not divide the interval, or each cycle would meet a burst.
scene_beats() {
    local before
    start_job jobs/a workload --size 64M --threads 4 --burst "$1" --beat "$2" --start interleave --report 5
    ship place=on
    begin_managing
    once 60 logged confine
    ! is_managed || pause 15
    before=$(waited_ms a 'worker-*')
    pause 30
    observe wait_ms $(($(waited_ms a 'worker-*') - before))
    observe pages "$(buffer_pages a)"
}

# In that time the threads want 24 s of CPU, of which they may wait 2% more.
beats_wait_no_longer() { is "the wait in ms" "$(observed managed wait_ms)" '<=' $(($(observed control wait_ms) + 480)); }

# Long.
case_harm_short_bursts() {
    both_ways scene_beats 0.194 0.97
    expect beats_wait_no_longer
}

# Long.
case_harm_very_short_bursts() {
    both_ways scene_beats 0.0097 0.0485
    expect beats_wait_no_longer
}

status_is_true_of() {
    local pct
    pct=$(mean_local_pct "$1" 6)
    seen="$1 is $pct% local, and the status was $status_then"
    jq -e ".groups[] | select(.cgroup == \"jobs/$1\") | .locality * 100 - $pct | fabs <= 20" <<<"$status_then" >/dev/null
}

# As from CPUAffinity=1-3: one CPU of node 0, and two of node 1.
scene_inherited_mask() {
    local job since status_then
    for job in a b c; do start_job jobs/$job taskset -c 1-3 workload --size 48M --start interleave; done
    since=$(migrated_bytes)
    ship place=on
    begin_managing
    pause 70
    # What the shell runs from here on displaces the jobs, so their reports end here.
    ! is_managed || status_then=$(</run/memherd/status.json)
    kill -STOP "${job_pid[@]}"
    observe moved_mb $((($(migrated_bytes) - since) / MB))
    for job in a b c; do observe "local_pct_$job" "$(mean_local_pct $job 20)"; done
    once 1 each status_is_true_of a b c
    kill -CONT "${job_pid[@]}"
    expect each has_own_affinity a b c
}

# Long.
case_harm_inherited_mask() {
    local job
    both_ways scene_inherited_mask
    expect is "the amount moved in MB" "$(observed managed moved_mb)" '<=' 100
    for job in a b c; do expect is "the local share of $job" "$(observed managed "local_pct_$job")" '>=' 90; done
}

# The kernel lets nobody narrow the affinity of a deadline task, so its pages have to come to it.
scene_unmovable_thread() {
    local thread
    start_job jobs/a taskset -c 2 workload --size 48M --pace 0.5 --start 0
    await_jobs
    pin a 0-3
    for thread in "/proc/${job_pid[a]}/task"/*; do
        chrt -d -T 50000000 -P 100000000 -p 0 "${thread##*/}"
    done
    ship place=on
    begin_managing
    once 90 is_local a
    observe counted_cpus "$(group_masks jobs/a)"
}

# Long.
case_harm_unmovable_thread() {
    both_ways scene_unmovable_thread
    expect unchanged counted_cpus
}

scene_steady_jobs() {
    local job
    for job in a b; do start_job jobs/$job workload --size 96M --threads 2 --start interleave; done
    ship place=on
    begin_managing
    once 60 placed_evenly 1 a b
    pause 30
    for job in a b; do observe "local_pct_$job" "$(mean_local_pct $job 30)"; done
    observe counted_cpus "$(report a fewest_cpus) $(report b fewest_cpus)"
}

# Long.
case_harm_steady_jobs() {
    local job
    both_ways scene_steady_jobs
    expect unchanged counted_cpus
    for job in a b; do expect is "the local share of $job" "$(observed managed "local_pct_$job")" '>=' 98; done
}
