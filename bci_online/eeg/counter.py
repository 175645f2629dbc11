"""Evenly spaced time stamps for a board that numbers its samples, and delivers them in bursts."""

import math

import numpy as np

# What the clock makes up in a second: too little to look like a loss, or else like a gap.
_SLEW_S, _HURRIED_SLEW_S = 0.0009, 0.004
_BEHIND_S = 0.02
_SURELY_BEHIND_S = 0.1  # for a whole second
_LONGEST_BURST_S = 0.9


class PacketCounter:
    """Numbers samples by a counter that rises by ``step``, and starts again at ``modulus``."""

    def __init__(self, step: int, modulus: int | None) -> None:
        self._step, self._modulus = step, modulus
        self._reading: float | None = None
        self._counted = 0.0
        self._number = -1.0

    def __call__(self, readings: np.ndarray) -> np.ndarray:
        """Return the next samples' numbers, which skip those of the lost ones."""
        before = readings[0] if self._reading is None else self._reading
        rises = np.nan_to_num(np.diff(readings, prepend=before))
        rises = rises % self._modulus if self._modulus else np.where(rises < 0, self._step, rises)
        counted = self._counted + np.cumsum(rises) / self._step
        # A sample that repeats a reading, as a Daisy's may, still takes a place of its own.
        places = np.arange(len(readings))
        numbers = np.maximum.accumulate(np.maximum(counted - places, self._number + 1)) + places
        self._reading, self._counted, self._number = readings[-1], counted[-1], numbers[-1]
        return numbers


class SampleClock:
    """Turns samples' numbers into local time, by following the samples that arrive soonest."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._origin = -math.inf
        self._least_lag = math.inf
        self._settled_at = 0.0

    def __call__(self, numbers: np.ndarray, now: float) -> np.ndarray:
        """Return the stamps of samples that have just arrived. None is later than ``now``."""
        elapsed = numbers / self._rate
        lag = now - elapsed[-1] - self._origin
        if lag > _LONGEST_BURST_S:  # the start, or a loss of more than the counter can tell
            self._origin, self._least_lag, self._settled_at = now - elapsed[-1], math.inf, now
            return self._origin + elapsed
        stamps = np.minimum(self._origin + elapsed, now)
        self._origin += min(0.0, lag)
        self._least_lag = min(self._least_lag, max(0.0, lag))
        if now - self._settled_at >= 1:
            least = self._least_lag
            slew = _HURRIED_SLEW_S if least > _BEHIND_S else _SLEW_S
            self._origin += least if least > _SURELY_BEHIND_S else min(least, slew)
            self._least_lag, self._settled_at = math.inf, now
        return stamps
