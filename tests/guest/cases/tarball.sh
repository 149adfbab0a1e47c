# shellcheck shell=bash
# The tarball's life, on a host without libcgroup.
# Guest: --nodes 2 --cpus-per-node 2 --node-memory 512 --swap 256 --kernel debian-6.12 --systemd --light
# Needs: tarball

readonly WORKER=system.slice/worker.service

worker_is_managed() {
    value_is $WORKER memory.min '>=' $((12 * MB)) && value_is $WORKER memory.swap.current '>=' $((8 * MB)) &&
        shows '.groups[0] | .moved_bytes > 0'
}

# Long.
case_tarball() {
    local pid unpacked=$SCRATCH/unpacked
    keep_journal
    PATH=/usr/local/bin:${PATH#"$PROGRAMS":}
    rm /usr/lib/*/libcgroup.so*
    expect same "the status of the plain build" "$("$PROGRAMS/memherd" --version 2>/dev/null || echo $?)" 127
    mkdir "$unpacked"
    tar -C "$unpacked" --strip-components=1 -xf "$PROGRAMS/memherd.tar.gz"
    "$unpacked/setup" install

    write_unit worker.service '[Service]' "ExecStart=$PROGRAMS/workload --size 24M --pace 0.5 --start interleave --hot 50"
    section quick place=on reclaim=on protect=on cold_after=3s | configure
    systemctl daemon-reload
    systemctl enable -q --now memherd
    systemctl start worker
    memherd enable --runtime worker --as quick
    within 60 worker_is_managed

    pid=$(service_pid)
    # Its daemon-reload has systemd write its own value, for an instant.
    "$unpacked/setup" install
    within 20 is_another_daemon "$pid"
    throughout 3 value_is $WORKER memory.min '>=' $((8 * MB))
    journalctl -u memherd -o cat >"$DAEMON_LOG"
    expect logged 'stop restored=0 reason=handover'
    expect unlogged '^restore .*memory.min'

    "$unpacked/setup" uninstall
    expect value_is $WORKER memory.min == 0
    expect value_is system.slice memory.min == 0
    expect same "what is left" "$(find /usr/local/{bin,lib/systemd} /etc/systemd -name 'memherd*')" ''
}
