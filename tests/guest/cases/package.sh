# shellcheck shell=bash
# The Debian package's life on Debian's kernel, with Debian's Redis unit.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 256 --kernel debian-6.12 --systemd
# Needs: debs redis

readonly REDIS=system.slice/redis-server.service
declare -A job_group job_masks

# The host's own database would take minutes to read. This one knows just the libraries.
forget_other_packages() {
    local name names records
    read -ra names < <(dpkg-deb -f "$PROGRAMS/memherd.deb" Depends | sed 's/([^)]*)//g; s/,//g')
    # shellcheck disable=SC2016 # for dpkg-query
    records=$(dpkg-query -W -f 'Package: ${Package}\nStatus: install ok installed\nVersion: ${Version}
Architecture: all\nMaintainer: none\nDescription: none\n\n' "${names[@]}")
    mount -t tmpfs none /var/lib/dpkg
    mkdir /var/lib/dpkg/{info,updates}
    echo "$records" >/var/lib/dpkg/status
    for name in "${names[@]}"; do : >"/var/lib/dpkg/info/$name.list"; done
    rm -f /etc/dpkg/dpkg.cfg.d/*
}

# 48 MB of values, half on each node. The load keeps to a third of them, from both halves.
start_redis() {
    local node pid
    install_redis
    systemctl enable -q --now redis-server
    pid=$(systemctl show --value -p MainPID redis-server)
    for node in 0 1; do
        taskset -apc "$(node_cpus $node)" "$pid" >/dev/null
        redis-cli eval "for key = 1, 3000 do redis.call('setrange', '$node:' .. key, 8000, 'x') end" 0 >/dev/null
    done
    taskset -apc 0-3 "$pid" >/dev/null
    job_group[redis]=$REDIS job_masks[redis]=$(group_masks $REDIS)
    redis-cli -r -1 -i 0.4 eval "for key = 1, 2000 do
        redis.call('getbit', key % 2 .. ':' .. math.ceil(key / 2), 32000 + key) end" 0 >/dev/null &
}

redis_is_managed() {
    local away node
    node=$(thread_node "$(<"$CGROUPS/$REDIS/cgroup.procs")")
    value_is $REDIS memory.swap.current '>=' $((16 * MB)) &&
        value_is $REDIS memory.min '>=' $((4 * MB)) && value_is system.slice memory.min '>=' $((4 * MB)) || return 1
    [[ $(<"$CGROUPS/$REDIS/memory.numa_stat") =~ ^anon\ N0=([0-9]+)\ N1=([0-9]+) ]]
    away=${BASH_REMATCH[2 - node]}
    is "Redis's memory on the other node" "$away" '<' $((2 * MB))
}

case_package() {
    local pid edited
    keep_journal
    # From here on, memherd is the one that the package installs.
    PATH=${PATH#"$PROGRAMS":}
    forget_other_packages
    start_redis
    dpkg -i "$PROGRAMS"/{memherd,numad}.deb >/dev/null
    expect property_is memherd ActiveState active
    expect same "numad's advice for a job of all CPUs" "$(numad -w 4:100)" 0-1

    { printf '%s\n' '[daemon]' interval=1s cpu_budget=25% && section caches place=on reclaim=on protect=on cold_after=4s; } >>"$CONFIG"
    edited=$(<"$CONFIG")
    systemctl reload memherd
    memherd enable redis --as caches
    within 60 redis_is_managed
    within 10 shows '.groups[0] | .moved_bytes > 0 and .reclaimed_bytes > 0 and .protected_bytes > 0'

    pid=$(service_pid)
    systemctl daemon-reload
    await 1 redis_is_managed

    watch_least $REDIS memory.min
    crash_service
    expect least_is $REDIS memory.min '>=' $((4 * MB))
    pid=$(service_pid)
    dpkg -i "$PROGRAMS/later.deb" >/dev/null
    expect same "the configuration" "$(<"$CONFIG")" "$edited"
    within 20 is_another_daemon "$pid"
    throughout 3 value_is $REDIS memory.min '>=' $((4 * MB))
    expect same "the log of stops" "$(journalctl -q -o cat MEMHERD_EVENT=stop)" 'stop restored=0 reason=handover'

    dpkg --purge memherd-numad memherd >/dev/null
    expect has_own_affinity redis
    expect drop_ins_are
    expect property_is redis-server MemoryMin 0
    expect property_is system.slice MemoryMin 0
    expect same "what is left" "$(echo /{etc,run}/memherd* /usr/bin/{memherd,numad}* /etc/systemd/system/*/memherd*)" ''
    expect same "the number of keys" "$(redis-cli dbsize)" 6000
}
