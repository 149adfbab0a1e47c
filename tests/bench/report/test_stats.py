import math
import unittest

import stats


class StatsTest(unittest.TestCase):
    def test_welch_matches_a_published_pair(self) -> None:
        before = [33786, 34903, 34254, 34608, 33149, 34530, 33867, 33691, 33284, 34490]
        after = [35192, 36691, 35771, 36399, 36321, 35177, 35792, 36145, 36594, 36207]
        test = stats.welch(before, after)
        assert test is not None
        self.assertEqual(f"{test.t:.4f} {test.df:.3f} {test.p:.3e}", "-7.8327 17.828 3.529e-07")

    def test_tails_match_the_closed_forms_for_few_runs(self) -> None:
        for t in (0, 0.3, 2, 50):
            self.assertAlmostEqual(stats.two_sided_p(t, 1), 1 - 2 * math.atan(t) / math.pi)
            self.assertAlmostEqual(stats.two_sided_p(t, 2), 1 - t / math.sqrt(2 + t * t))

    def test_critical_values_match_the_tables(self) -> None:
        for df, t in ((1, 12.706), (2, 4.303), (9, 2.262), (120, 1.980)):
            self.assertAlmostEqual(stats.critical_t(df), t, places=3)

    def test_interval_of_three_runs(self) -> None:
        self.assertAlmostEqual(stats.margin([9, 10, 11]) or 0, 4.303 / math.sqrt(3), places=3)

    def test_too_little_data_gives_no_statistic(self) -> None:
        self.assertIsNone(stats.margin([1]))
        self.assertIsNone(stats.welch([1], [2, 3]))
        self.assertIsNone(stats.welch([1, 1], [2, 2]))
