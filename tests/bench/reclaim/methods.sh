# shellcheck shell=bash
# The ways to take cold memory back, and to protect a working set.

method none
method blind
method senpai needs=oomd
method senpai-tuned needs=oomd
method damon
method damon-tuned
method hand-set
method memherd-idle
method memherd-lru_gen
method memherd-pressure

# A scene may change these.
MEMHERD_SETTINGS=('reclaim = on')

method_none() { :; }

method_memherd-idle() { start_memherd "${MEMHERD_SETTINGS[@]}" 'cold_source = idle'; }
method_memherd-lru_gen() { start_memherd "${MEMHERD_SETTINGS[@]}" 'cold_source = lru_gen'; }
method_memherd-pressure() { start_memherd "${MEMHERD_SETTINGS[@]}" 'cold_source = pressure'; }

# Each second it asks every job for a thirty-second of the size that it began with.
method_blind() {
    # shellcheck disable=SC2016 # for the inner shell
    start_agent bash -c 'declare -A step; trap "exit 0" TERM
        for job; do step[$job]=$(($(<"$job/memory.current") / 32)); done
        while sleep 1; do for job; do echo "${step[$job]}" >"$job/memory.reclaim"; done; done 2>/dev/null; exit 0' \
        blind "$GROUP_DIR"/jobs/*/
}

# start_senpai SECONDS KEY=VALUE...
start_senpai() {
    local argument arguments="\"cgroup\": \"$GROUP/jobs/*\", \"log_interval\": \"1\""
    for argument in "${@:2}"; do arguments+=", \"${argument%=*}\": \"${argument#*=}\""; done
    cat >"$SCRATCH/oomd.json" <<END
{"rulesets": [{"name": "bench", "silence-logs": "engine", "post_action_delay": "0",
  "detectors": [["always", {"name": "continue", "args": {}}]],
  "actions": [{"name": "senpai", "args": {$arguments}}]}]}
END
    start_agent env "LD_LIBRARY_PATH=$(library_path "$CACHE/bench/oomd")" INLINE_LOGGING=1 \
        sh -c '"$@" & trap "exit 0" TERM; wait' oomd \
        "$CACHE/bench/oomd/usr/bin/oomd" --config "$SCRATCH/oomd.json" --interval "$1" --runtime-dir "$SCRATCH"
}

method_senpai() { start_senpai 5; }

method_senpai-tuned() {
    start_senpai 1 limit_min_bytes=0 interval=0 max_probe=0.05 pressure_ms=10
}

verify_senpai() { grep -q 'probe attempts' "$SCRATCH/agent/output.log" || die "Senpai looked at no job"; }
verify_senpai-tuned() { verify_senpai; }

DAMON=/sys/module/damon_reclaim/parameters

# start_damon KEY=VALUE...: its kernel thread joins the agent's cgroup, which counts its CPU time.
start_damon() {
    local setting
    for setting; do switch "$DAMON/${setting%=*}" "${setting#*=}"; done
    switch $DAMON/enabled Y
    cat $DAMON/kdamond_pid >"$GROUP_DIR/agent/cgroup.procs"
}

method_damon() { start_damon; }

# The watermarks keep it at work however much memory is free.
method_damon-tuned() {
    start_damon wmarks_high=1000 wmarks_mid=1000 wmarks_low=0 wmarks_interval=100000 quota_ms=0 \
        quota_sz=0 min_age=3000000 sample_interval=30000 aggr_interval=3000000
}

verify_damon() {
    [ "$(<$DAMON/kdamond_pid)" -gt 0 ] || die "DAMON_RECLAIM was not running"
    echo N >$DAMON/enabled
}

verify_damon-tuned() {
    [ "$(<$DAMON/nr_reclaim_tried_regions)" -gt 0 ] || die "DAMON_RECLAIM tried no region"
    verify_damon
}

# The value that only someone who knows each job's working set could choose: that, and 5% for the program.
method_hand-set() {
    local name sum=0 bytes
    for name in "${WORKLOADS[@]}"; do
        [[ $(<"$SCRATCH/$name.job") =~ hot_bytes=([0-9]+) ]]
        bytes=$((BASH_REMATCH[1] * 105 / 100)) sum=$((sum + bytes))
        echo $bytes >"$GROUP_DIR/jobs/$name/memory.min"
    done
    echo $sum | tee "$GROUP_DIR/memory.min" >"$GROUP_DIR/jobs/memory.min"
}
