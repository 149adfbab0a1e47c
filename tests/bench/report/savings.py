"""What a trial of the reclaim benchmark freed, and what that cost its jobs."""

from statistics import fmean

from trials import Trial

GOAL_PCT = 90
LATE_SECONDS = 20


def cold_bytes(trial: Trial, job: str) -> int:
    return int(trial.sizes[job]["bytes"]) - int(trial.sizes[job]["hot_bytes"])


def freed_bytes(trial: Trial, job: str, epoch_ms: int) -> int:
    return max(0, cold_bytes(trial, job) - int(trial.line_at(job, epoch_ms)["cold_resident_bytes"]))


def freed_pct(trial: Trial, epoch_ms: int | None = None) -> float:
    """The share of the cold memory that is not resident, at the end or at that time."""
    moment = epoch_ms or trial.epoch_ms("end")
    freed = sum(freed_bytes(trial, job, moment) for job in trial.jobs)
    return 100 * freed / sum(cold_bytes(trial, job) for job in trial.jobs)


def seconds_to_goal(trial: Trial, since: str = "start") -> float | None:
    """Until the goal is reached for good."""
    start, reached = trial.epoch_ms(since), None
    for moment in range(trial.epoch_ms("end"), start - 1, -500):
        if freed_pct(trial, moment) < GOAL_PCT:
            break
        reached = (moment - start) / 1000
    return reached


def hot_refaults(trial: Trial) -> float:
    return trial.job_growth("hot_refaults")


def late_faults(trial: Trial) -> float:
    """Major faults on any page, hot or not, in the last seconds."""
    return trial.job_growth("major_faults", trial.epoch_ms("end") - LATE_SECONDS * 1000)


def stall_pct(trial: Trial) -> float:
    return trial.growth("stall_usec") / trial.seconds() / 1e4


def thousand_accesses_per_second(trial: Trial) -> float:
    return trial.job_growth("accesses") / trial.seconds() / 1000


def spread_pct(trial: Trial) -> float | None:
    """How far the job that gave most or least is from the mean."""
    given = [freed_bytes(trial, job, trial.epoch_ms("end")) for job in trial.jobs]
    mean = fmean(given)
    return 100 * max(abs(each - mean) for each in given) / mean if mean else None


def protection_per_working_set(trial: Trial) -> float:
    hot_bytes = sum(int(size["hot_bytes"]) for size in trial.sizes.values())
    return int(trial.counters["end"]["protected_bytes"]) / hot_bytes
