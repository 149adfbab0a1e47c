"""The report of the cost benchmark."""

from collections.abc import Callable, Sequence
from statistics import fmean

import tables
import usage
from trials import Measure, Results, Trial, any_run

METHODS = {
    "none": "no help",
    "balancing": "kernel balancing",
    "numad": "numad",
    "senpai": "Senpai",
    "damon-active": "DAMON, active",
    "damon-tuned": "DAMON, tuned",
    "memherd-place": "memherd, placing only",
    "memherd": "memherd, idle",
    "memherd-lru_gen": "memherd, lru_gen",
}
CALLS = {
    "frame": "Find a page's frame",
    "flags": "Read a frame's flags",
    "idle": "Mark a frame idle and read it",
    "thread": "Read a thread",
    "pulse": "Take a group's pulse",
    "counters": "Read a group's counters",
    "pagemap": "`pagemap` in blocks, a page",
    "numa_maps": "`numa_maps`, a page",
    "smaps": "`smaps_rollup`, a page",
}
SMALL_GROUPS = 5

Methods = dict[str, list[Trial]]


def agent_pct(trial: Trial) -> float:
    return usage.late_pct(trial, "agent_usec")


def system_pct(trial: Trial) -> float:
    return usage.late_pct(trial, "jobs_system_usec")


def local_pct(trial: Trial) -> float:
    return fmean(int(lines[-1]["local_permille"]) / 10 for name, lines in trial.jobs.items() if name != "meter")


def by_method(methods: Methods, measures: Sequence[Measure]) -> str:
    rows = [
        [label, str(len(methods[name])), *(tables.estimate(each.values(methods[name]), each.decimals) for each in measures)]
        for name, label in METHODS.items()
        if name in methods
    ]
    return tables.table(["Method", "Runs", *(measure.heading for measure in measures)], rows)


def settled(methods: Methods) -> list[str]:
    base_pct = fmean(map(system_pct, methods["none"])) if "none" in methods else 0
    measures = [
        Measure("Agent CPU, %", 2, agent_pct),
        Measure("Jobs' system CPU, %", 2, system_pct),
        Measure("Cost, %", 2, lambda run: agent_pct(run) + system_pct(run) - base_pct),
        Measure("Local, %", 0, local_pct),
    ]
    parts = [by_method(methods, measures)]
    if "memherd" in methods:
        stretches = usage.windows(methods["memherd"][0], "agent_usec", 16)[::16]
        heading = ["memherd, idle: the 16 s up to", *(f"{end:.0f} s" for end, _ in stretches)]
        parts.append(tables.table(heading, [["Agent CPU, %", *(f"{pct:.2f}" for _, pct in stretches)]]))
    return parts


def stalls(methods: Methods) -> list[str]:
    def figure(key: str, unit: int) -> Callable[[Trial], float]:
        return lambda run: int(run.findings["stalls"][0][key]) / unit

    keys = {"p50_usec": "Median, ms", "p99_usec": "99%, ms", "p999_usec": "99.9%, ms", "max_usec": "Longest, ms"}
    measures = [Measure("Rounds", 0, figure("count", 1))]
    measures += [Measure(heading, 2, figure(key, 1000)) for key, heading in keys.items()]
    return [by_method(methods, [*measures, Measure("Local, %", 0, local_pct)])]


def sides(methods: Methods) -> list[str]:
    def measures(side: str) -> list[Measure]:
        return [
            Measure("Managed, MB", 0, lambda run: int(run.counters["end"][f"{side}_managed_bytes"]) / 2**20),
            Measure("CPU, %", 2, lambda run: usage.late_pct(run, f"{side}_usec")),
            Measure("Times the small", 2, lambda run: usage.late_pct(run, f"{side}_usec") / usage.late_pct(run, "small_usec")),
            Measure("All its CPU, s", 1, lambda run: int(usage.meter(run, f"{side}_usec")[-1][f"{side}_usec"]) / 1e6),
            Measure("Peak memory, MB", 1, lambda run: usage.peak_mb(run, side)),
            Measure("Allowed, MB", 1, lambda run: usage.allowed_mb(run, side)),
        ]

    runs = methods["memherd"]
    rows = [
        [side, str(len(runs)), *(tables.estimate(each.values(runs), each.decimals) for each in measures(side))]
        for side in ("small", "large")
    ]
    return [tables.table(["Side", "Runs", *(measure.heading for measure in measures(""))], rows)]


def budget(methods: Methods) -> list[str]:
    measures = [
        Measure(f"Most CPU in {usage.BUDGET_SECONDS} s, %", 2, usage.worst_pct),
        Measure("Seconds until the small are protected", 0, lambda run: usage.seconds_to_protect(run, SMALL_GROUPS)),
        Measure("Peak memory, MB", 1, lambda run: usage.peak_mb(run, "all")),
    ]
    return [by_method(methods, measures)]


def nothing(methods: Methods) -> list[str]:
    measures = [
        Measure("Seconds", 0, lambda run: run.seconds("mark")),
        Measure("CPU, ms", 1, lambda run: run.growth("agent_usec", "mark") / 1000),
        Measure("Wake-ups", 0, lambda run: run.growth("wakeups", "mark")),
        Measure("Peak memory, MB", 1, lambda run: usage.peak_mb(run, "all")),
    ]
    runs = methods["memherd"]

    def figures(kind: str, key: str, name: str, value: str, unit: int) -> str:
        found = [float(each[value]) / unit for run in runs for each in run.findings.get(kind, []) if each[key] == name]
        return tables.estimate(found, 1)

    calls = [
        [label, *(figures(kind, "name", name, "nsec", 1) for kind in ("call", "guest-call"))]
        for name, label in CALLS.items()
    ]
    states = [
        [state, *(figures("policy", "state", state, value, 1000) for value in ("median_usec", "worst_usec"))]
        for state in (each["state"] for each in runs[0].findings["policy"])
    ]
    return [
        by_method(methods, measures),
        "#### The kernel's calls",
        tables.table(["Call", "On the host, ns", "In the guest, ns"], calls),
        "#### The policy on the host, for 64 nodes, 2,000 groups and 50,000 threads",
        tables.table(["State", "Median plan, ms", "Longest, ms"], states),
    ]


SECTIONS = {"settled": settled, "stalls": stalls, "budget": budget, "nothing": nothing}


def markdown(results: Results, _plot_name: str) -> str:
    parts = [tables.provenance(results)]
    for scene, methods in results.items():
        parts += [f"#### {any_run(methods).title} (`{scene}`)", *SECTIONS.get(scene, sides)(methods)]
    return "\n\n".join(parts) + "\n"
