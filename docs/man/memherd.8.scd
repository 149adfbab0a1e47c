memherd(8)

# NAME

memherd - place, reclaim and protect the memory of cgroups

# SYNOPSIS

*memherd* _COMMAND_ [_ARGUMENT_...]

*numad* *-w* _NCPUS_[:_MB_]

# DESCRIPTION

For the cgroups that opt in, memherd keeps hot memory on the NUMA node where it
is used, gives cold memory back before there is pressure, and protects each
working set from its neighbours. It never overrides a pin, a memory policy, a
cpuset or higher protection, and it can undo every setting that it made.

A _CGROUP_ is a path below the cgroup root, the name of a running systemd unit,
VM or container, a container's short id, or _NAMESPACE_/_POD_[/_CONTAINER_].
With *--json*, sizes are in bytes, and what was not measured is null.

# COMMANDS

*run* [*--config* _FILE_] [*--dry-run*] [*--record* _FILE_] [*--verbose*] [*--kubernetes-node* _NAME_]
	Run the daemon in the foreground. SIGHUP reloads the configuration. SIGTERM
	undoes every setting and exits. SIGUSR2 exits, and leaves the settings and
	what was learned to the next daemon. A dry run reports its decisions and
	changes nothing. *--record* writes each cycle to a new file, up to 256 MiB.
	In a pod, *--kubernetes-node* follows the annotations of that node's pods.

*status* [*--json*]
	Show each managed group's memory by node, and what was done to it. A dead
	daemon's status is marked as stale.

*top*
	Show the same live, with the chosen group's curve. The arrow keys choose a
	group, *s* changes the order, and *q* quits.

*explain* _CGROUP_
	Show a group's recent decisions with their figures, and why an action is
	holding back.

*doctor* [*--json*]
	Check the kernel, swap, cgroups and rival daemons, and give the fix for each
	finding. It needs no root.

*inspect* _PID_|_CGROUP_ [*--seconds* _N_] [*--json*]
	Watch a job for _N_ seconds, and tell what managing it would gain. It needs
	no daemon and changes nothing.

*size* [_CGROUP_] [*--seconds* _N_] [*--json*]
	Say what a workload would lose at each size, and the size that keeps its
	budget. It takes the daemon's curve, or else watches for _N_ seconds. Without
	_CGROUP_ it lists all managed groups.

*enable* _CGROUP_ [*--as* _GROUP_] [*--runtime*] [*--config* _FILE_]
	Manage a cgroup with the settings of a section: _GROUP_, or the one that
	matches it, or *[group default]*. The choice wins over globs and outlasts
	restarts; with *--runtime* it ends with the cgroup. Returns once *status*
	shows it.

*disable* _CGROUP_ [*--runtime*] [*--config* _FILE_]
	Leave a cgroup alone, and undo its settings.

*pause* [_CGROUP_], *resume* [_CGROUP_]
	Hold all action on one cgroup or on all, as for a backup. *pause* returns
	once the daemon has stopped acting. Settings stay in force.

*warm* [_CGROUP_]
	Bring back what the swap holds of one cgroup or of all groups, as far as
	limits and free memory allow. Reclaim then waits for one cold age.

*check-config* [_FILE_] [*--matches*] [*--quiet*]
	Print the effective settings, or the first error with its file and line.
	*--matches* lists the cgroups that would be managed. *--quiet* prints only
	errors and warnings.

*metrics*
	Print the status in Prometheus's text format.

*topology* [*--sysroot* _DIR_] [*--json*]
	List the NUMA nodes, of this host or of a copy of another's sys and proc.

*advise* *-w* _NCPUS_[:_MB_] [*--sysroot* _DIR_]
	Print the best nodes for a new job. Under the name *numad* this is the only
	command, which is what libvirt needs for placement='auto'.

*replay* _FILE_ [*--json*]
	Run the policy on what *run --record* wrote, print its actions, and say
	where they first differ from the recorded ones. It needs no root.

*restore*
	Undo the settings that a dead daemon left behind.

*standby*
	Guard _memory.min_ whenever no daemon runs, until it is stopped. The service
	starts it itself.

*--help*, *--version*
	After a command, *--help* lists its options.

# EXIT STATUS

0 on success, 1 on failure, and 2 for wrong usage. *replay* exits with 3 if an
action differs from the recorded one.

# ENVIRONMENT

*NO_COLOR*
	Unless empty, there is no colour.

*MEMHERD_RUNDIR*
	A folder to use in place of _/run/memherd_.

# FILES

_/etc/memherd/memherd.conf_, _/etc/memherd/conf.d/_
	The configuration, and what *enable* and *disable* store.

_/run/memherd/_
	The daemon's lock, status, pauses, learned state and undo journal.

_/usr/share/doc/memherd/_
	The manual, example configurations, a Grafana dashboard and alert rules.

# EXAMPLES

Opt a unit in, and see what happens to it:

```
memherd doctor
memherd enable redis-server
memherd explain redis-server
```

Let a unit opt itself in:

```
[Service]
ExecStartPre=+memherd enable --runtime %n
```

# SEE ALSO

*memherd.conf*(5), *numactl*(8), *systemd.resource-control*(5)
