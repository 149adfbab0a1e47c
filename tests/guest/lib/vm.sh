# shellcheck shell=bash
# One real QEMU process inside the guest, which runs firmware.S.

readonly VM_BACKEND_MB=48

vm_firmware=firmware.bin vm_cores=2
vm_pid='' vm_group='' vm_monitor=''
vm_vcpus=()    # thread ids
vm_backends=() # addresses in the QEMU process

# ask_vm COMMAND REGEX: prints the first group of REGEX in the monitor's answer.
ask_vm() {
    : >"$SCRATCH/monitor"
    echo "$1" >&"$vm_monitor"
    await 30 mentions "$SCRATCH/monitor" "$2"
    echo "${BASH_REMATCH[1]}"
}

find_vcpus() {
    local thread
    for thread in "/proc/$vm_pid/task"/*; do
        if [[ $(<"$thread/comm") =~ ^CPU\ ([0-9]+)/ ]]; then vm_vcpus[BASH_REMATCH[1]]=${thread##*/}; fi
    done
}

pin_vcpu() { taskset -pc "$2" "${vm_vcpus[$1]}" >/dev/null; }

# backend_pages BACKEND [NODE]
backend_pages() {
    local entry pages=0
    for entry in $(mapping_pages "$vm_pid" "${vm_backends[$1]}"); do
        if [[ $# -eq 1 || $entry == N$2=* ]]; then pages=$((pages + ${entry#*=})); fi
    done
    echo $pages
}

backend_is_full() {
    is "the size of backend $1" $(($(backend_pages "$1") * PAGE)) '>=' $(((VM_BACKEND_MB - 1) * MB))
}

# start_vm CGROUP NODES: a VM with this many guest nodes, each with vm_cores vCPUs and a memory backend.
# Every backend starts half on node 0 and half on node 1, and no thread is pinned.
start_vm() {
    local node vcpu numa=() accel=kvm
    # Under emulation, KVM needs more than a minute to fault in the memory of a wider VM.
    [ "$2" -eq 1 ] || accel=tcg,thread=multi
    for ((node = 0; node < $2; node++)); do
        numa+=(-object "memory-backend-ram,id=ram-node$node,size=${VM_BACKEND_MB}M"
            -numa "node,nodeid=$node,cpus=$((vm_cores * node))-$((vm_cores * (node + 1) - 1)),memdev=ram-node$node")
    done
    make_group "$1"
    mkfifo "$SCRATCH/commands"
    exec {vm_monitor}<>"$SCRATCH/commands"
    in_group "$1" qemu-system-x86_64 -name guest=test,debug-threads=on -accel "$accel" -machine pc,smm=off \
        -nodefaults -display none -bios "$PROGRAMS/$vm_firmware" -S -monitor stdio \
        -smp "$((vm_cores * $2)),sockets=$2,cores=$vm_cores" -m $((VM_BACKEND_MB * $2)) "${numa[@]}" \
        <&"$vm_monitor" >>"$SCRATCH/monitor" 2>"$SCRATCH/qemu.log" &
    vm_pid=$! vm_group=$1

    for ((node = 0; node < $2; node++)); do
        vm_backends[node]=$(ask_vm "gpa2hva $((node * VM_BACKEND_MB * MB))" ' is (0x[0-9a-f]+)[[:space:]]')
    done
    find_vcpus
    for vcpu in "${!vm_vcpus[@]}"; do pin_vcpu "$vcpu" "$(node_cpus $((vcpu % 2)))"; done
    echo cont >&"$vm_monitor"
    await 60 each backend_is_full "${!vm_backends[@]}"
    # All threads, because KVM starts one of its own from a vCPU, which hands its pin down.
    taskset -apc "$(<"$CGROUPS/cpuset.cpus.effective")" "$vm_pid" >/dev/null
}

# start_libvirt_vm NODES: in threaded cgroups, one for each vCPU and one for the other threads.
start_libvirt_vm() {
    local group='machine.slice/machine-qemu\x2d1\x2dtest.scope/libvirt' vcpu
    start_vm "$group" "$1"
    write "$CGROUPS/$group/cgroup.subtree_control" '+cpu +cpuset'
    mkdir "$CGROUPS/$group/emulator"
    write "$CGROUPS/$group/emulator/cgroup.type" threaded
    write "$CGROUPS/$group/emulator/cgroup.procs" "$vm_pid"
    for vcpu in "${!vm_vcpus[@]}"; do
        mkdir "$CGROUPS/$group/vcpu$vcpu"
        write "$CGROUPS/$group/vcpu$vcpu/cgroup.type" threaded
        write "$CGROUPS/$group/vcpu$vcpu/cgroup.threads" "${vm_vcpus[vcpu]}"
    done
}

vcpu_node() { thread_node "${vm_vcpus[$1]}"; }

# 95% of the vCPU's backend lies where it runs.
vcpu_is_placed() {
    local node
    node=$(vcpu_node "$1")
    is "the share of vCPU $1's backend on its node $node, in percent," \
        $(($(backend_pages $(($1 / 2)) "$node") * PAGE * 100 / (VM_BACKEND_MB * MB))) '>=' 95
}

vm_is_placed() { each vcpu_is_placed "${!vm_vcpus[@]}"; }

vm_masks_are() { same "the VM's affinity, as numbers," "$(group_masks "$vm_group")" "$1"; }

vm_sweeps() { ask_vm "xp $((2 * MB))" ': (0x[0-9a-f]{8})'; }

vm_has_swept_since() { is "the VM's count of sweeps" $(($(vm_sweeps))) '>' $(($1)); }
