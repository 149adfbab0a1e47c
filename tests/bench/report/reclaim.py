"""The report of the reclaim benchmark."""

from statistics import fmean

import locality
import plot
import savings
from lineup import Lineup
from trials import Measure, Methods, Results, any_run

METHODS = {
    "none": plot.Style("no help", "#888888"),
    "blind": plot.Style("blind loop", "#000000"),
    "senpai": plot.Style("Senpai", "#f0d080"),
    "senpai-tuned": plot.Style("Senpai, tuned", "#e69f00"),
    "damon": plot.Style("DAMON", "#e6bcd3"),
    "damon-tuned": plot.Style("DAMON, tuned", "#cc79a7"),
    "hand-set": plot.Style("by hand, 105%", "#d55e00"),
    "hand-set-125": plot.Style("by hand, 125%", "#d55e00"),
    "hand-set-150": plot.Style("by hand, 150%", "#d55e00"),
    "memherd": plot.Style("memherd", "#332288"),
    "memherd-idle": plot.Style("memherd, idle", "#0072b2"),
    "memherd-lru_gen": plot.Style("memherd, lru_gen", "#009e73"),
    "memherd-pressure": plot.Style("memherd, pressure", "#56b4e9"),
}
# At their defaults Senpai and DAMON free nothing in so short a trial, and so have the fewest refaults.
LINEUP = Lineup(plot.labels(METHODS), references=("none", "senpai", "damon"))
HEADLINE_SCENES = ("quarter", "overcommit", "full-host", "full-host-large")
PLOT_CAPTION = "Memory freed against refaults in each scene"

FREED = Measure("Cold freed, %", 1, savings.freed_pct, better="more")
TO_GOAL = Measure(f"Seconds to {savings.GOAL_PCT}%", 1, savings.seconds_to_goal, is_wait=True)
REFAULTS = Measure("Hot refaults", 0, savings.hot_refaults)
LATE = Measure(f"Faults in the last {savings.LATE_SECONDS} s", 0, savings.late_faults)
OOM_KILLS = Measure("OOM kills", 0, lambda run: run.growth("oom_kill"))
PROTECTION = Measure("Protection / working set", 2, savings.protection_per_working_set, better=None)
WORK = Measure("Work, k/s", 1, savings.thousand_accesses_per_second, better="more")
COSTS = [Measure("PSI, %", 2, savings.stall_pct), WORK, Measure("Agent CPU, %", 1, locality.agent_cpu_pct)]
OVERCOMMIT = [
    Measure("Freed before, %", 1, lambda run: savings.freed_pct(run, run.epoch_ms("mark")), better="more"),
    Measure("Second guest's job, s", 1, lambda run: run.growth("job_usec") / 1e6),
    REFAULTS._replace(heading="First guest's refaults"),
]
SCENE_MEASURES = {
    "moving": [FREED, TO_GOAL._replace(of=lambda run: savings.seconds_to_goal(run, "mark")), REFAULTS, LATE],
    "sweep": [FREED, REFAULTS, LATE],
    "redis": [FREED._replace(heading="All freed, %"), REFAULTS._replace(heading="Refaults"), LATE],
    "thirty": [FREED, TO_GOAL, REFAULTS, Measure("Spread, %", 1, savings.spread_pct), OOM_KILLS],
    "neighbour": [PROTECTION, REFAULTS, OOM_KILLS],
    "full-host": [PROTECTION, REFAULTS, OOM_KILLS],
    "full-host-large": [PROTECTION, REFAULTS, OOM_KILLS],
    "overcommit": OVERCOMMIT,
    "overcommit-skew": OVERCOMMIT,
}


def measures(scene: str, _methods: Methods) -> list[Measure]:
    own = SCENE_MEASURES.get(scene, [FREED, TO_GOAL, REFAULTS])
    return own + [cost for cost in COSTS if cost is not WORK or own is not OVERCOMMIT]


def headline(results: Results) -> list[str]:
    return LINEUP.sections(results, HEADLINE_SCENES, measures)


def details(results: Results) -> list[str]:
    return LINEUP.sections(results, [scene for scene in results if scene not in HEADLINE_SCENES], measures)


def panel(scene: str, methods: Methods) -> plot.Scatter:
    cost = LATE if scene in ("moving", "sweep") else REFAULTS
    freed = measures(scene, methods)[0]
    points = [
        (style, fmean(cost.values(methods[name])), fmean(freed.values(methods[name])))
        for name, style in METHODS.items()
        if name in methods
    ]
    return plot.Scatter(any_run(methods).title, cost.heading, points)


def svg(results: Results) -> str:
    panels = [panel(scene, methods) for scene, methods in results.items() if PROTECTION not in measures(scene, methods)]
    return plot.draw_scatters("Cold memory freed against pages refaulted. The top left is best.", panels)
