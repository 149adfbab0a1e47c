"""Means, confidence intervals and Welch's t-test."""

import functools
import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import NamedTuple


class Welch(NamedTuple):
    t: float
    df: float
    p: float


def two_sided_p(t: float, df: float) -> float:
    """The chance that Student's t lies further from zero than this."""
    # With t = sqrt(df) / tan(angle), the tail is the integral of sin^(df - 1) from 0 to that
    # angle. Taking angle = end * u^2 smooths the integrand near 0, which suits Simpson's rule.
    end = math.atan2(math.sqrt(df), abs(t))
    steps = 2000

    def integrand(u: float) -> float:
        return math.pow(math.sin(end * u * u), df - 1) * 2 * end * u

    inner = sum((4 if i % 2 else 2) * integrand(i / steps) for i in range(1, steps))
    area = (inner + integrand(1)) / (3 * steps)
    scale = 2 * math.exp(math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) / math.sqrt(math.pi)
    return min(1.0, scale * area)


@functools.cache
def critical_t(df: float) -> float:
    """The t whose two-sided p is 0.05."""
    low, high = 1.9, 13.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, df) > 0.05 else (low, middle)
    return low


def margin(values: Sequence[float]) -> float | None:
    """Half the width of the mean's 95% interval. One value gives none."""
    if len(values) < 2:
        return None
    return critical_t(len(values) - 1) * math.sqrt(variance(values) / len(values))


def welch(a: Sequence[float], b: Sequence[float]) -> Welch | None:
    """Tests whether the means differ. There is no test without two values each and some spread."""
    if min(len(a), len(b)) < 2:
        return None
    error_a, error_b = variance(a) / len(a), variance(b) / len(b)
    if error_a + error_b == 0:
        return None
    t = (fmean(a) - fmean(b)) / math.sqrt(error_a + error_b)
    df = (error_a + error_b) ** 2 / (error_a**2 / (len(a) - 1) + error_b**2 / (len(b) - 1))
    return Welch(t, df, two_sided_p(t, df))
