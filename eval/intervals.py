"""Means with 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

_FEWEST_FOR_BOOTSTRAP = 30  # below this the bootstrap's intervals are too narrow


@dataclass(frozen=True)
class Estimate:
    mean: float
    ci: tuple[float, float] | None  # None for a single value

    def __str__(self) -> str:
        return f"{self.mean:+.2f}" + (f" [{self.ci[0]:+.2f}, {self.ci[1]:+.2f}]" if self.ci else "")

    def fields(self, name: str) -> dict[str, Any]:
        return {name: self.mean, f"{name}_ci": self.ci}


def estimate(values: Sequence[float] | np.ndarray) -> Estimate:
    """A seeded percentile bootstrap over items, or Student's t for a few. Pair by passing differences."""
    data = np.asarray(values, dtype=np.float64)
    mean = float(data.mean())
    if len(data) < 2:
        return Estimate(mean, None)
    if np.ptp(data) == 0:
        low = high = mean
    elif len(data) < _FEWEST_FOR_BOOTSTRAP:
        low, high = stats.t.interval(0.95, len(data) - 1, mean, stats.sem(data))
    else:
        low, high = stats.bootstrap(
            (data,), np.mean, method="percentile", batch=256, rng=0
        ).confidence_interval
    return Estimate(mean, (float(low), float(high)))
