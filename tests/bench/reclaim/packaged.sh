# shellcheck shell=bash
# shellcheck disable=SC2034 # the methods read the settings
# Scenes on a packaged kernel, with memherd at its defaults but for cold_after.

PACKAGED='--kernel debian-6.12 --swap 1024'

use_defaults() { SHORT_DAEMON_SETTINGS=() SHORT_GROUP_SETTINGS=('cold_after = 20s'); }

scene quarter 'A job that uses a quarter of its memory' seconds=60 "guest=$PACKAGED" \
    methods=senpai-tuned,damon-tuned,memherd guest-only
scene_quarter() {
    use_defaults
    start_quarter --run 16
}

OVERCOMMIT=(seconds=66 mark=90 "guest=$PACKAGED --node-memory 448 --modules kvm-amd"
    "methods=none,senpai-tuned,damon-tuned,memherd" guest-only)

start_first_guest() {
    use_defaults
    vm_command first 448 "$1"
    start_server first "${VM[@]}"
    await 120 test -s "$SCRATCH/first.ready" || die "the first VM did not start"
    watch_memory first
}

time_second_guest() {
    local began=${EPOCHREALTIME/[.,]/}
    vm_command second 512 skewed
    start_tool second "${VM[@]}"
    await 200 test -s "$SCRATCH/second.ready" || die "the second VM did not finish"
    JOB_USEC=$((${EPOCHREALTIME/[.,]/} - began))
}

scene overcommit 'A KVM guest starts on an overcommitted host' "${OVERCOMMIT[@]}"
scene_overcommit() { start_first_guest steady; }
mark_overcommit() { time_second_guest; }
counters_overcommit() { echo "job_usec=${JOB_USEC:-0}"; }

scene overcommit-skew 'The same beside a guest whose memory cools gradually' "${OVERCOMMIT[@]}"
scene_overcommit-skew() { start_first_guest skewed; }
mark_overcommit-skew() { time_second_guest; }
counters_overcommit-skew() { counters_overcommit; }

FULL_HOST=("methods=none,hand-set,hand-set-125,hand-set-150,memherd" guest-only)

start_64_jobs() {
    local i
    use_defaults
    MEMHERD_SETTINGS=('protect = on')
    for ((i = 0; i < 64; i++)); do start_job "j$i" workload --size "$1" --hot 50 --run 16 --pace 4 --report 4; done
}

# That the neighbour is killed is a result, and no fault of the trial.
start_greedy() { start_tool greedy sh -c "workload --size $1 --greedy 40M; [ \$? != 137 ] || exec sleep infinity"; }

scene full-host '64 jobs on a full host, beside a greedy neighbour' seconds=72 mark=60 \
    "guest=$PACKAGED --node-memory 384" "${FULL_HOST[@]}"
scene_full-host() { start_64_jobs 8M; }
mark_full-host() { start_greedy 800M; }

scene full-host-large 'The same with four times the memory' seconds=130 mark=33 \
    "guest=--kernel debian-6.12 --swap 4096 --node-memory 1536" "${FULL_HOST[@]}"
scene_full-host-large() { start_64_jobs 32M; }
mark_full-host-large() { start_greedy 3200M; }
