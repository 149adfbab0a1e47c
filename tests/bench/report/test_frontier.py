"""The frontier benchmark's points, on a trial whose figures can be worked out by hand."""

import unittest

import frontier
import trials


def trial():
    """Each tuning lasts 30 s, frees another tenth at once, and has ten times the faults of the one before."""
    lines = [
        "host native=false revision=r cores=2 date=d cpu=c",
        "trial scene=servers method=memherd-idle rank=1 kernel=k",
        "title T",
    ]
    lines += [f"counters at={at} epoch_ms={i * 30000}" for i, at in enumerate(["start", *frontier.STEP_ENDS])]
    for job in frontier.JOBS:
        lines.append(f"job name={job} ready bytes=100 hot_bytes=0")
        faults = 0
        for second in range(1, 91):
            step = (second - 1) // 30
            faults += 10**step
            lines.append(
                f"job name={job} seconds={second} epoch_ms={second * 1000} "
                f"cold_resident_bytes={90 - 10 * step} major_faults={faults}"
            )
    return trials.parse("\n".join(lines))


class Points(unittest.TestCase):
    def test_a_point_is_from_the_end_of_its_tuning(self):
        self.assertEqual([frontier.point(trial(), "jvm", step) for step in range(3)], [(1, 10), (10, 20), (100, 30)])

    def test_the_report_has_each_tuning(self):
        results = {"servers": {"memherd-idle": [trial()]}}
        self.assertRegex(frontier.details(results)[1], r"memherd, idle +\| 1% +\| +1 (\| +20% at 10/s ){4}")
        self.assertEqual(frontier.svg(results).count("<circle"), 12)

    def test_the_headline_is_from_the_end_of_the_trial(self):
        table = frontier.headline({"shipped": {"memherd": [trial()]}})[1]
        self.assertRegex(table, r"memherd +\| +1 (\| +30.0 \| +100.0 ){4}")
