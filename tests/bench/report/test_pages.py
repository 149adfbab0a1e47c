"""The cost and sizing suites, from raw results to the pages of the manual."""

import unittest
from pathlib import Path

import cost
import pages
import size
import tables
import trials

TREE = Path(__file__).resolve().parents[3]


def head(scene, method):
    host = "host native=false revision=r cores=2 date=d cpu=c"
    return [host, f"trial scene={scene} method={method} rank=1 kernel=k", "title T"]


def cost_text(scene, method, pct):
    """The agent, and each side, uses this share of a CPU throughout."""
    sides = " ".join(f"{side}_peak_kb=5120 {side}_managed_bytes=0" for side in ("small", "large", "all"))
    lines = head(scene, method)
    for at, s in (("start", 0), ("mark", 9), ("end", 60)):
        lines.append(f"counters at={at} epoch_ms={s * 1000} agent_usec=0 wakeups=0 {sides}")
    for s in range(61):
        used = " ".join(f"{who}_usec={round(s * pct * 1e4)}" for who in ("agent", "small", "large"))
        lines.append(f"job name=meter seconds={s} epoch_ms={s * 1000} {used} jobs_system_usec=0 protected=0")
    lines.append("job name=a seconds=60 epoch_ms=60000 local_permille=990")
    lines.append(f"job name=a count=9 p50_usec=1 p99_usec=2 p999_usec={round(pct * 1000)} max_usec=9000")
    return "\n".join(lines)


def size_text(method, needed_mb):
    """The job uses 100 MB, and refaults twice a second under either limit."""
    mb = size.MB
    lines = head("programs", method)
    lines += [f"counters at={at} epoch_ms={s * 1000}" for at, s in (("start", 0), ("step1", 50), ("end", 100))]
    lines += [f"job name=redis seconds={s} epoch_ms={s * 1000} major_faults={2 * s}" for s in range(101)]
    lines.append(
        f"size job=redis source=damon usage_bytes={100 * mb} working_bytes={100 * mb} needed_bytes={needed_mb * mb} "
        f"least_bytes=0 most_bytes={100 * mb} cost_usec=250 budget_pct=0.1 curve={70 * mb}:30,{100 * mb}:0"
    )
    return "\n".join(lines)


def cost_runs(scene, **percents):
    return {name: [trials.parse(cost_text(scene, name, pct)) for pct in each] for name, each in percents.items()}


class Pages(unittest.TestCase):
    def test_cost_with_uneven_runs_and_missing_methods(self):
        results = {
            "settled": cost_runs("settled", senpai=[4, 5, 6], numad=[9], memherd=[1, 2, 3]),
            "stalls": cost_runs("stalls", balancing=[7]),
            **{scene: cost_runs(scene, memherd=[0, 1]) for scene in ("size", "budget", "nothing")},
        }
        summary, scenes = pages.manual("cost", cost, results, TREE).values()
        self.assertRegex(summary, r"memherd minus that\* .* -3.00 \(p = 0.021\)")
        self.assertRegex(scenes, r"Agent CPU, % +\| +3 \| +2.00 ± 2.48")
        self.assertRegex(scenes, r"large \| +2 \|.* 1.00 \(n = 1\)")

    def test_only_the_suites_own_part_is_rewritten(self):
        files = pages.manual("cost", cost, {"settled": cost_runs("settled", senpai=[1])}, TREE)
        for path, new in files.items():
            old = path.read_text(encoding="utf-8")
            self.assertEqual(new.partition("<!-- begin bench-cost")[0], old.partition("<!-- begin bench-cost")[0])
            self.assertEqual(new.partition("<!-- end bench-cost")[2], old.partition("<!-- end bench-cost")[2])

    def test_a_scene_that_was_not_run_keeps_its_table_and_provenance(self):
        first, second = (f"{tables.PROVENANCE} {when}" for when in ("then", "long ago"))
        old = "\n\n".join([first, "### A", "a", "### B", "b", "bb", "### C", "c", second, "### D", "d"])
        self.assertEqual(pages.still_current(old, ["### A", "### D"]), [first, "### B", "b", "bb", "### C", "c"])
        self.assertEqual(pages.still_current(old, ["### A", "### B", "### C"]), [second, "### D", "d"])

    def test_a_job_has_one_row_for_all_its_runs(self):
        runs = {"memherd-alone": [80, 85, 90], "memherd-daemon": [90]}
        results = {"programs": {name: [trials.parse(size_text(name, mb)) for mb in each] for name, each in runs.items()}}
        (scenes,) = pages.manual("size", size, results, TREE).values()
        self.assertRegex(scenes, r"Redis \| +3 \|.* 85 ± 12 \| +-15 \(p = 0.035\) \| +4.0 ± 0.0 \| +2.0 ± 0.0")
        self.assertRegex(scenes, r"Redis \| +1 \| +100 \| +100 \| +90 \| +4.0 \| +2.0")
        self.assertIn("28.0 (n = 1)", scenes)

    def test_a_page_without_the_marks_is_refused(self):
        with self.assertRaises(ValueError):
            pages.filled(TREE / "LICENSE", "cost", [])
