"""Smooth motion from levels that arrive only a few times a second."""

from collections.abc import Sequence

import numpy as np


class Glide:
    """Moves at an even speed from where it is to the latest levels. It never runs ahead of them."""

    def __init__(self, size: int) -> None:
        self._from = self._to = np.zeros(size)
        self._start = self._end = 0.0

    def aim(self, levels: Sequence[float], now: float, seconds: float) -> None:
        """Set out for these levels, to be there in so many seconds."""
        self._from, self._to = self.at(now), np.nan_to_num(levels)
        self._start, self._end = now, now + seconds

    def moving(self, now: float) -> bool:
        """Whether it is still on its way."""
        return now < self._end

    def at(self, now: float) -> np.ndarray:
        """Return the levels to draw at this time."""
        if not self.moving(now):
            return self._to
        return self._from + (self._to - self._from) * (now - self._start) / (
            self._end - self._start
        )
