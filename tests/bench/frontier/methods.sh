# shellcheck shell=bash
# Each method begins gently, and is made bolder twice. tests/bench/report/frontier.py names the tunings.

# shellcheck disable=SC2034 # the trial reads it
STEPS=3
BUDGETS=(0.1% 1% 3%)
PRESSURES_MS=(3 20 100)
AGES_USEC=(30000000 10000000 3000000)

method senpai-tuned needs=oomd
method damon-tuned
method memherd named
method memherd-idle
method memherd-lru_gen

# tune_memherd SOURCE STEP
tune_memherd() {
    local settings=('reclaim = on' "cold_source = $1" "max_pressure = ${BUDGETS[$2]}")
    if (($2)); then configure_memherd "${settings[@]}" && kill -HUP "$AGENT_PID"; else start_memherd "${settings[@]}"; fi
}

method_memherd() { start_memherd 'reclaim = on'; }
method_memherd-idle() { tune_memherd idle 0; }
retune_memherd-idle() { tune_memherd idle "$1"; }
method_memherd-lru_gen() { tune_memherd lru_gen 0; }
retune_memherd-lru_gen() { tune_memherd lru_gen "$1"; }

method_senpai-tuned() { retune_senpai-tuned 0; }
retune_senpai-tuned() {
    stop_agent
    start_senpai 1 limit_min_bytes=0 interval=0 max_probe=0.05 "pressure_ms=${PRESSURES_MS[$1]}"
}

method_damon-tuned() { start_eager_damon "${AGES_USEC[0]}"; }
retune_damon-tuned() {
    echo "${AGES_USEC[$1]}" >"$DAMON/min_age"
    echo Y >"$DAMON/commit_inputs"
}
