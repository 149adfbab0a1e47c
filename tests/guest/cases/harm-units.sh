# shellcheck shell=bash
# Protecting a unit changes none of its other settings.
# Guest: --kernel debian-6.12 --node-memory 384 --systemd --light

readonly UNIT=system.slice/roomy.service

# The unit's limits were raised behind systemd's back, as container runtimes do, and it has grown into them.
scene_unit_keeps_its_settings() {
    write_unit roomy.service '[Service]' MemoryMax=24M CPUWeight=50 "StandardOutput=file:$SCRATCH/roomy.log" \
        "ExecStart=/bin/sh -c 'until [ -e $SCRATCH/go ]; do sleep 0.2; done; exec $PROGRAMS/workload --size 64M --pace 1'"
    systemctl daemon-reload
    systemctl start roomy
    write "$CGROUPS/$UNIT/memory.max" 200M
    write "$CGROUPS/$UNIT/cpu.idle" 1
    : >"$SCRATCH/go"
    await 30 mentions "$SCRATCH/roomy.log" 'seconds=[0-9]'
    mkdir -p "${CONFIG%/*}"
    section roomy match=$UNIT protect=on cold_after=10s >"$CONFIG"
    begin_managing
    once 40 value_is $UNIT memory.min '>=' $((48 * MB))
    observe state "$(systemctl show --value -p ActiveState roomy)"
    observe limit "$(group_value $UNIT memory.max)"
    observe idle "$(group_value $UNIT cpu.idle)"
    observe drop_ins "$(systemctl show --value -p DropInPaths roomy system.slice | xargs)"

    # A value that is added to the unit's own file takes effect.
    sed -i 's/^MemoryMax=.*/MemoryMax=200M\nMemoryMin=100M/' "$UNITS/roomy.service"
    systemctl daemon-reload
    observe own_minimum "$(group_value $UNIT memory.min)"
    ! is_managed || stop_daemon
    observe changed_on_disk "$(systemctl show --value -p NeedDaemonReload roomy system.slice | xargs)"
    systemctl stop roomy
}

case_harm_unit_settings() {
    both_ways scene_unit_keeps_its_settings
    expect unchanged state limit idle drop_ins own_minimum changed_on_disk
}
