# shellcheck shell=bash
# A Redis server of about 130 MB whose keys are read as Zipf's law has it, about 1,000 a second.

REDIS_KEYS=16000
REDIS_VALUE_BYTES=8000
REDIS_BIN=$CACHE/bench/redis/usr/bin

# Prints lines like the workload's. No page is known to be cold, so all of the server's memory counts as that.
watch_redis() {
    local stat second count bytes
    for ((second = 0; ; second++)); do
        stat=$(<"$GROUP_DIR/jobs/redis/memory.stat")
        [[ $stat =~ ^anon\ ([0-9]+).*pgmajfault\ ([0-9]+) ]]
        bytes=${BASH_REMATCH[1]} count=${BASH_REMATCH[2]}
        ((second)) || echo "ready bytes=$bytes hot_bytes=0"
        echo "seconds=$second epoch_ms=$((${EPOCHREALTIME/[.,]/} / 1000)) cold_resident_bytes=$bytes" \
            "hot_refaults=$count major_faults=$count accesses=$(tail -n 1 "$SCRATCH/client.output")"
        sleep 1
    done
}

scene redis 'Redis with skewed keys' seconds=45 needs=redis "guest=$SWAPPING" "methods=$RECLAIMERS" guest-only
scene_redis() {
    local client=("$REDIS_BIN/redis-cli" -e -s "$SCRATCH/socket")
    LD_LIBRARY_PATH=$(library_path "$CACHE/bench/redis")
    export LD_LIBRARY_PATH
    start_server redis "$REDIS_BIN/redis-server" --port 0 --save '' --dir "$SCRATCH" --unixsocket "$SCRATCH/socket"
    await 60 test -S "$SCRATCH/socket" || die "Redis did not start"
    "${client[@]}" eval "for key = 1, $REDIS_KEYS do
        redis.call('setrange', 'key:' .. key, $REDIS_VALUE_BYTES, 'x') end" 0 >/dev/null
    start_tool client stdbuf -oL "${client[@]}" -r -1 -i 0.1 eval "for i = 1, 100 do
        redis.call('bitcount', 'key:' .. math.floor($REDIS_KEYS ^ math.random())) end
        return redis.call('incrby', 'reads', 100)" 0
    await 60 test -s "$SCRATCH/client.output" || die "the client did not start"
    watch_redis >"$SCRATCH/redis.job" &
    COMPANIONS+=($!)
}
