# shellcheck shell=bash
# shellcheck disable=SC2034 # the methods read the settings
# In a scene with a small and a large side, the two run in one guest.

PACKAGED='--swap 512 --kernel debian-6.12'
SHORT_DAEMON_SETTINGS=() SHORT_GROUP_SETTINGS=()

# A calm group begins to rest after 160 s, and is read as seldom as it will be after twice that.
scene settled 'Two busy jobs, once settled' seconds=400 "guest=$PACKAGED" guest-only
scene_settled() {
    start_job a workload --size 320M --start interleave --report 16
    start_job b workload --size 320M --start interleave --report 16
}

# numad ignores a process that uses half a CPU or less, as this one mostly does.
scene stalls 'A job that times its own mmap, faults and munmap' seconds=60 one-length \
    "guest=$PACKAGED" methods=none,balancing,damon-tuned,memherd-place,memherd guest-only
scene_stalls() {
    SHORT_GROUP_SETTINGS=('cold_after = 20s')
    start_job a workload --size 384M --hot 75 --run 256 --pace 2 --start interleave --stalls --report 12
}

# pair_of SMALL-OPTIONS LARGE-OPTIONS: two jobs that use their memory once in two seconds.
pair_of() {
    SIDES=(small large)
    # shellcheck disable=SC2086 # they are words
    start_job small workload --pace 2 --run 16 --report 64 --start 0 $1
    # shellcheck disable=SC2086
    start_job large workload --pace 2 --run 16 --report 64 --start 1 $2
}

scene size '400 MB and 4 GB' seconds=104 guest='--shape 2:768,2:4608' methods=memherd guest-only
scene_size() {
    MEMHERD_SETTINGS=('place = on' 'protect = on')
    pair_of '--size 400M --hot 50' '--size 4000M --hot 50'
}

scene reserve '100 MB, and 100 MB in a mapping of 16 TB' seconds=96 methods=memherd guest-only
scene_reserve() { pair_of '--size 100M' '--size 100M --reserve 16'; }

# crowd NAME JOBS THREADS
crowd() {
    start_tool "$1" bench-crowd "$GROUP_DIR/jobs/$1" "$2" "$3"
    await 200 grep -qs ready "$SCRATCH/$1.output" || die "the crowd $1 did not get ready"
}

scene threads '50 and 500 threads' seconds=96 methods=memherd
scene_threads() {
    SIDES=(small large) MEMHERD_SETTINGS=('place = on' 'protect = on')
    crowd small 1 50
    crowd large 1 500
}

scene groups '50 and 500 groups' seconds=128 guest='--node-memory 3456' methods=memherd guest-only
scene_groups() {
    SIDES=(small large) MEMHERD_SETTINGS=('place = on' 'protect = on') MEMHERD_BUDGET=100%
    crowd small 50 1
    crowd large 500 1
}

scene budget 'A group of 3,000 threads beside five small ones, under a budget of 3%' seconds=64 methods=memherd
scene_budget() {
    SIDES=(all) MEMHERD_SETTINGS=('place = on' 'protect = on') MEMHERD_BUDGET=3%
    crowd all-huge 1 3000
    crowd all-few 5 1
}

# The calls that the cost is made of are timed here too, and on the host, as is the policy.
scene nothing 'Nothing opted in' seconds=40 mark=25 methods=memherd
scene_nothing() {
    SIDES=(all)
    (enter tools bench-calls) | sed 's/^call/guest-call/'
    crowd other 20 1
}
on_host_nothing() {
    bench-calls
    bench-policy
}
