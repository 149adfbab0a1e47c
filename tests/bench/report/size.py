"""The report of the sizing benchmark."""

from collections.abc import Callable, Sequence

import tables
from trials import Measure, Record, Results, Trial

JOBS = {"zipf-099": "Zipf, 0.99", "zipf-130": "Zipf, 1.3", "redis": "Redis", "postgresql": "PostgreSQL", "jvm": "A JVM's cache"}
METHODS = {"memherd-alone": "By itself, for 60 s", "memherd-daemon": "From the daemon, after 6 min"}
STEPS = {"step1": 1.0, "end": 0.8}
LATE_MS = 45_000
MB = 2**20


def foretold(curve: str, size: float) -> float | None:
    """Refaults a second, on the straight line between two points. None below the curve."""
    points = [(float(bytes_), float(rate)) for bytes_, rate in (point.split(":") for point in curve.split(","))]
    if size < points[0][0]:
        return None
    for (low, high_rate), (high, low_rate) in zip(points, points[1:]):
        if size <= high:
            return high_rate + (low_rate - high_rate) * (size - low) / (high - low)
    return points[-1][1]


def measured(trial: Trial, job: str, moment: str) -> float:
    first, last = (trial.line_at(job, trial.epoch_ms(moment) - ms) for ms in (LATE_MS, 0))
    return 1000 * (int(last["major_faults"]) - int(first["major_faults"])) / (int(last["epoch_ms"]) - int(first["epoch_ms"]))


def sized(trial: Trial, job: str) -> Record:
    return next(size for size in trial.findings["size"] if size["job"] == job)


def megabytes(heading: str, job: str, key: str) -> Measure:
    return Measure(heading, 0, lambda run: int(sized(run, job)[key]) / MB)


def forecast(heading: str, job: str, moment: str) -> Measure:
    return Measure(
        heading, 1, lambda run: foretold(sized(run, job)["curve"], STEPS[moment] * int(sized(run, job)["needed_bytes"]))
    )


def allowed_rate(size: Record) -> float:
    return float(size["budget_pct"]) * 1e4 / float(size["cost_usec"])


def cells(measures: Sequence[Measure], runs: Sequence[Trial]) -> dict[str, str]:
    return {measure.heading: tables.cell(measure, runs) for measure in measures}


def verdict(job: str, runs: Sequence[Trial]) -> dict[str, str]:
    working, needed = megabytes("cAdvisor, MB", job, "working_bytes"), megabytes("Needed, MB", job, "needed_bytes")
    row = cells([megabytes("Usage, MB", job, "usage_bytes"), working, needed], runs)
    if len(runs) > 1:
        row["Needed minus cAdvisor"] = tables.difference(needed.values(runs), working.values(runs), 0)
    rates = [
        Measure("Refaults/s allowed", 1, lambda run: allowed_rate(sized(run, job))),
        Measure("Measured at that size", 1, lambda run: measured(run, job, "step1")),
    ]
    return row | cells(rates, runs)


def forecasts(job: str, runs: Sequence[Trial]) -> dict[str, str]:
    measures = [
        megabytes("Least, MB", job, "least_bytes"),
        megabytes("Most, MB", job, "most_bytes"),
        forecast("Foretold at that size", job, "step1"),
        forecast("Foretold at a fifth less", job, "end"),
        Measure("Measured at a fifth less", 1, lambda run: measured(run, job, "end")),
    ]
    return {"Source": ", ".join(sorted({sized(run, job)["source"] for run in runs})), **cells(measures, runs)}


def by_job(runs: Sequence[Trial], figures: Callable[[str, Sequence[Trial]], dict[str, str]]) -> str:
    jobs = [size["job"] for size in runs[0].findings["size"]]
    rows = [{"Job": JOBS.get(job, job), "Runs": str(len(runs)), **figures(job, runs)} for job in jobs]
    return tables.table(list(rows[0]), [list(row.values()) for row in rows])


def details(results: Results) -> list[str]:
    parts = []
    for method, runs in results["programs"].items():
        parts += [f"### {METHODS.get(method, method)}", by_job(runs, verdict), by_job(runs, forecasts)]
    return parts
