"""The report of the frontier benchmark."""

from collections.abc import Sequence
from statistics import fmean

import plot
import savings
import tables
from lineup import heading
from reclaim import LINEUP, METHODS
from trials import Measure, Methods, Results, Trial

JOBS = {"redis": "Redis", "postgresql": "PostgreSQL", "jvm": "A JVM's cache", "kvm": "A KVM guest"}
BUDGETS = ["0.1%", "1%", "3%"]
TUNINGS = {
    "senpai-tuned": ["3 ms", "20 ms", "100 ms"],
    "damon-tuned": ["30 s", "10 s", "3 s"],
    "memherd-idle": BUDGETS,
    "memherd-lru_gen": BUDGETS,
}
STEP_ENDS = ["step1", "step2", "end"]
PLOT_CAPTION = "Memory freed against major faults, at three tunings of each method"


def point(trial: Trial, job: str, step: int) -> tuple[float, float]:
    """Major faults a second and the mean share freed, over the last seconds of a tuning."""
    end = trial.epoch_ms(STEP_ENDS[step])
    moments = range(end - savings.LATE_SECONDS * 1000, end + 1, 1000)
    first, last = trial.line_at(job, moments[0]), trial.line_at(job, end)
    seconds = (int(last["epoch_ms"]) - int(first["epoch_ms"])) / 1000
    freed = fmean(savings.freed_bytes(trial, job, moment) for moment in moments)
    return (int(last["major_faults"]) - int(first["major_faults"])) / seconds, 100 * freed / savings.cold_bytes(trial, job)


def mean_point(runs: Sequence[Trial], job: str, step: int) -> tuple[float, float]:
    faults, freed = zip(*(point(run, job, step) for run in runs))
    return fmean(faults), fmean(freed)


def tunings(results: Results) -> list[tuple[str, int]]:
    return [(name, step) for name in TUNINGS if name in results.get("servers", {}) for step in range(len(STEP_ENDS))]


def measures(_scene: str, _methods: Methods) -> list[Measure]:
    def of_job(job: str, label: str) -> list[Measure]:
        return [
            Measure(f"{label}: freed, %", 1, lambda run: point(run, job, -1)[1], better="more"),
            Measure("Faults/s", 1, lambda run: point(run, job, -1)[0]),
        ]

    return [measure for job, label in JOBS.items() for measure in of_job(job, label)]


def headline(results: Results) -> list[str]:
    return LINEUP.sections(results, ["shipped"], measures)


def details(results: Results) -> list[str]:
    if not (methods := results.get("servers")):
        return []

    def cell(name: str, job: str, step: int) -> str:
        faults, freed = zip(*(point(run, job, step) for run in methods[name]))
        return f"{tables.estimate(freed, 0)}% at {tables.estimate(faults, 0)}/s"

    rows = [
        [METHODS[name].label, TUNINGS[name][step], str(len(methods[name])), *(cell(name, job, step) for job in JOBS)]
        for name, step in tunings(results)
    ]
    return [heading("servers", methods), tables.table(["Method", "Tuning", "Runs", *JOBS.values()], rows, text_columns=2)]


def svg(results: Results) -> str:
    if "servers" not in results:
        return ""

    def panel(job: str) -> plot.Scatter:
        points = [(METHODS[name], *mean_point(results["servers"][name], job, step)) for name, step in tunings(results)]
        return plot.Scatter(JOBS[job], "Major faults a second", points, decades=4, nests=False)

    return plot.draw_scatters("Memory freed against major faults. The top left is best.", [panel(job) for job in JOBS])
