# shellcheck shell=bash
# The benchmark of memory that cools gradually: what each method frees from real programs.

# shellcheck source=methods.sh
. "${BASH_SOURCE[0]%/*}/methods.sh"

prepare_suite() { :; }

on_host_servers() { compile_cache; }
on_host_shipped() { compile_cache; }

scene shipped 'Four programs under skewed load' seconds=80 needs=redis,postgresql,java \
    'guest=--kernel debian-6.12 --swap 2048 --modules kvm-amd' methods=senpai-tuned,damon-tuned,memherd guest-only
# shellcheck disable=SC2034 # the trial and the methods read them
scene_shipped() {
    STEPS=1 SHORT_DAEMON_SETTINGS=() SHORT_GROUP_SETTINGS=('cold_after = 20s')
    scene_servers
}

scene servers 'The same at three tunings' seconds=210 needs=redis,postgresql,java 'guest=--swap 2048' guest-only
scene_servers() {
    local name
    vm_command kvm 66 skewed
    start_server kvm "${VM[@]}"
    start_skewed_jvm
    start_skewed_redis
    start_skewed_postgresql
    await 120 test -s "$SCRATCH/kvm.ready" || die "the VM did not start"
    await 120 grep -q ready "$SCRATCH/jvm.output" || die "the JVM did not start"
    for name in redis postgresql jvm kvm; do watch_memory $name; done
}
