# shellcheck shell=bash
# What the commands report, against what the job really does.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --light

start_known_job() { start_job jobs/a taskset -c "$(node_cpus 1)" workload --size 160M --hot 25 --pace 0.3 --start 1; }

# agrees_with_job JSON_OBJECT. The program and its libraries come on top of the job's 160 MB.
agrees_with_job() {
    local resident hot on_node_1
    read -r resident hot on_node_1 < <(jq -r '[.resident_bytes, .hot_bytes,
        (.nodes[] | select(.id == 1) | .resident_bytes)] | map(tostring) | join(" ")' <<<"$1")
    near resident_bytes "$resident" $((160 * MB)) 5 && near hot_bytes "$hot" $((40 * MB)) 15 &&
        near "resident_bytes of node 1" "$on_node_1" $((160 * MB)) 5
}

case_inspect() {
    local pages
    start_known_job
    await_jobs
    pages=$(buffer_pages a)
    expect agrees_with_job "$(memherd inspect "${job_pid[a]}" --seconds 2 --json)"
    expect agrees_with_job "$(memherd inspect jobs/a --seconds 2 --json)"
    expect pages_are a "$pages"
}

status_agrees() {
    local group
    group=$(memherd status --json | jq -c '.groups[] | select(.cgroup == "jobs/a")')
    agrees_with_job "$group" && near cold_bytes "$(jq .cold_bytes <<<"$group")" $((120 * MB)) 10 &&
        is protected_bytes "$(jq .protected_bytes <<<"$group")" '>' 0 == "$(group_value jobs/a memory.min)"
}

case_status() {
    start_known_job
    manage protect=on cold_after=3s
    start_daemon
    within 10 has_published
    within 30 status_agrees
}

case_second_daemon() {
    start_small_job jobs/a
    manage place=on
    start_daemon
    within 30 is_confined a
    expect refuses 'already|another|running' memherd run --config "$CONFIG"
    expect refuses 'already|another|running' memherd restore
    throughout 1 is_confined a
}
