"""What repeated measurements say, and how surely."""

import math
import random
import statistics
from collections.abc import Sequence
from typing import NamedTuple

TRIMMED_SHARE = 0.1
RESAMPLES = 4000
# With fewer, the bootstrap's interval is too narrow.
LEAST_PAIRS = 20


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def median_and_range(values: Sequence[float]) -> Estimate:
    return Estimate(statistics.median(values), min(values), max(values))


def trimmed_mean(values: Sequence[float]) -> float:
    cut = int(len(values) * TRIMMED_SHARE)
    return statistics.fmean(sorted(values)[cut:len(values) - cut])


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> Estimate:
    """From pairs, with a 95% confidence interval by the bootstrap."""
    logs = [math.log(our / their) for our, their in zip(ours, theirs, strict=True)]
    value = math.exp(trimmed_mean(logs))
    if len(logs) < LEAST_PAIRS:
        return Estimate(value, -math.inf, math.inf)
    draw = random.Random(0)
    cuts = statistics.quantiles([trimmed_mean(draw.choices(logs, k=len(logs)))
                                 for _ in range(RESAMPLES)], n=40)
    return Estimate(value, math.exp(cuts[0]), math.exp(cuts[-1]))


def percent_lost(bare: Sequence[float], profiled: Sequence[float]) -> Estimate:
    value, low, high = (100 * (1 - kept) for kept in ratio(profiled, bare))
    return Estimate(value, high, low)
