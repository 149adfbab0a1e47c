# shellcheck shell=bash
# Memory that cools gradually: reclaim spends max_pressure, and no more.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 1024 --swap 2048

# judge_skew JOB BUDGET_PERMILLE POINTS: by the job's own figures for the last 30 s.
judge_skew() {
    local lost_usec freed_pct lru_pct size=$((256 * MB))
    lost_usec=$(($(report "$1" lost_usec) - $(report "$1" lost_usec 30)))
    freed_pct=$((100 - $(report "$1" resident_bytes) * 100 / size))
    lru_pct=$((100 - $(report "$1" lru_bytes) * 100 / size))
    finding "$1: freed $freed_pct%, an exact LRU $lru_pct%; lost $((lost_usec / 300 / $2))% of the budget"
    is "the time that $1 lost in 30 s, in microseconds," $lost_usec '<=' $((45000 * $2)) &&
        is "the share of $1 that was freed" $freed_pct '>=' $((lru_pct - $3)) &&
        is "the share of $1 that was freed" $freed_pct '>' 0
}

# spends_the_budget SOURCE POINTS: three jobs, each with an exponent and a budget of its own.
spends_the_budget() {
    local verdict=0
    start_job jobs/steep zipf 256 1.3 5000
    start_job jobs/middling zipf 256 1.0 1000
    start_job jobs/flat zipf 256 0.8 500
    {
        section steep match=jobs/steep reclaim=on cold_after=10s "cold_source=$1" max_pressure=3%
        section middling match=jobs/middling reclaim=on cold_after=10s "cold_source=$1" max_pressure=1%
        section flat match=jobs/flat reclaim=on cold_after=10s "cold_source=$1" max_pressure=0.1%
    } | configure
    start_daemon
    pause 100
    kill -STOP "${job_pid[@]}"
    judge_skew steep 30 "$2" || verdict=1
    judge_skew middling 10 "$2" || verdict=1
    judge_skew flat 1 "$2" || verdict=1
    kill -CONT "${job_pid[@]}"
    expect same "the verdict" $verdict 0
}

# Long.
case_skew_idle() {
    spends_the_budget idle 5
}

# Long.
case_skew_lru_gen() {
    spends_the_budget lru_gen 10
}

# Long.
case_skew_pressure() {
    spends_the_budget pressure 10
}
