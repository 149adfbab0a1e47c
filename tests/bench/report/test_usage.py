"""The cost benchmark's measures, on a trial whose figures can be worked out by hand."""

import unittest

import trials
import usage


def trial(usec_at):
    lines = [
        "host native=false",
        "counters at=start epoch_ms=2000 agent_usec=0",
        "counters at=end epoch_ms=100000 all_peak_kb=5120 all_managed_bytes=10485760000",
    ]
    lines += [
        f"job name=meter seconds={s} epoch_ms={s * 1000} agent_usec={usec_at(s)} protected={s // 10}"
        for s in range(1, 103)
    ]
    return trials.parse("\n".join(lines))


class Measures(unittest.TestCase):
    def test_late_rate_leaves_out_the_start(self):
        self.assertAlmostEqual(usage.late_pct(trial(lambda s: min(s, 50) * 90000 + s * 1000), "agent_usec"), 0.1)

    def test_worst_window_is_found_wherever_it_lies(self):
        self.assertAlmostEqual(usage.worst_pct(trial(lambda s: 600000 * (s >= 41) + 900000 * (s >= 70))), 5)
        self.assertAlmostEqual(usage.worst_pct(trial(lambda s: 600000 * (s >= 41) + 900000 * (s >= 72))), 3)
        self.assertAlmostEqual(usage.worst_pct(trial(lambda s: 300000 * (s >= 4))), 0)

    def test_protection_and_memory(self):
        run = trial(lambda s: 0)
        self.assertEqual(usage.seconds_to_protect(run, 5), 48)
        self.assertIsNone(usage.seconds_to_protect(run, 11))
        self.assertEqual((usage.peak_mb(run, "all"), usage.allowed_mb(run, "all")), (5, 12))
