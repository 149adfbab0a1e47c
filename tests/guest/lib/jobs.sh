# shellcheck shell=bash
# Jobs: one workload in a cgroup of its own, named after the last part of the cgroup's path.

declare -A job_pid job_group
declare -A job_masks # what the job's affinity is without memherd

# start_job CGROUP COMMAND...: returns at once, so that several jobs fill their memory together.
start_job() {
    local job=${1##*/}
    make_group "$1"
    : >"$SCRATCH/$job.log"
    in_group "$@" >>"$SCRATCH/$job.log" 2>&1 &
    job_pid[$job]=$! job_group[$job]=$1 job_masks[$job]=$(inherited_mask "${@:2}")
}

# Prints the affinity that a command will have: this shell's, unless it begins with `taskset -c LIST`.
inherited_mask() {
    local range cpu mask=0
    if [ "$1" != taskset ]; then
        thread_mask $$
        return
    fi
    for range in ${3//,/ }; do
        for ((cpu = ${range%-*}; cpu <= ${range#*-}; cpu++)); do mask=$((mask | 1 << cpu)); done
    done
    echo $mask
}

# A small, slow, badly placed job that any working daemon puts right in a few seconds. Beside a job
# that must be left alone, it proves that memherd was awake.
start_small_job() { start_job "$1" workload --size 48M --start interleave --pace 0.5 "${@:2}"; }

# pin JOB CPUS, as an administrator would.
pin() {
    taskset -apc "$2" "${job_pid[$1]}" >/dev/null
    job_masks[$1]=$(inherited_mask taskset -c "$2")
}

has_started() {
    [ -d "/proc/${job_pid[$1]}" ] || fail "the job $1 has ended"
    mentions "$SCRATCH/$1.log" 'seconds=[0-9]'
}

await_jobs() { await 60 each has_started "${!job_pid[@]}"; }

# Ends jobs, and fails unless their data is intact.
stop_jobs() {
    local job
    for job; do kill -TERM "${job_pid[$job]}" || fail "the job $job ended early"; done
    for job; do
        wait "${job_pid[$job]}" || fail "the job $job exited with status $?"
        expect mentions "$SCRATCH/$job.log" checksum=ok
        unset "job_pid[$job]"
    done
}

# report JOB KEY [AGE]: prints a value from the job's latest report, or the one AGE reports before.
report() {
    local lines line
    mapfile -t lines <"$SCRATCH/$1.log"
    line=$((${#lines[@]} - 1 - ${3:-0}))
    if ((line >= 0)) && [[ " ${lines[line]}" =~ \ $2=([^ ]+) ]]; then echo "${BASH_REMATCH[1]}"; fi
}

# mean_local_pct JOB SECONDS
mean_local_pct() {
    local age sum=0
    for ((age = 0; age < $2; age++)); do sum=$((sum + $(report "$1" local_permille $age))); done
    echo $((sum / $2 / 10))
}

# Prints the pages of the job's buffer by node.
buffer_pages() {
    [[ $(<"$SCRATCH/$1.log") =~ address=(0x[0-9a-f]+) ]] && mapping_pages "${job_pid[$1]}" "${BASH_REMATCH[1]}"
}

# megabytes_on JOB NODE
megabytes_on() {
    local pages=0
    [[ ! $(buffer_pages "$1") =~ N$2=([0-9]+) ]] || pages=${BASH_REMATCH[1]}
    echo $((pages * PAGE / MB))
}

# Prints each different affinity among the threads of a cgroup's processes.
group_masks() {
    local pid thread mask masks=()
    for pid in $(<"$CGROUPS/$1/cgroup.procs"); do
        for thread in "/proc/$pid/task"/*; do
            if mask=$(thread_mask "${thread##*/}" 2>/dev/null); then masks[mask]=1; fi
        done
    done
    echo "${!masks[*]}"
}

# Prints the nodes on which the job has done its work in the last second.
work_nodes() { report "$1" cpu_nodes; }
