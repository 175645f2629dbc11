"""A stretch of filtered EEG around a cue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

Window = tuple[float, float]


def window_samples(window: Window, rate: float) -> tuple[int, int]:
    """Return a window's first sample and the one after its last, counted from the cue."""
    return round(window[0] * rate), round(window[1] * rate)


@dataclass(frozen=True)
class Epoch:
    """Band-passed EEG at the amplifier's own rate.

    Attributes
    ----------
    data : ndarray, shape (n_bands, n_channels, n_times)
        In microvolts, as float64.
    """

    data: np.ndarray
    rate: float
    channels: tuple[str, ...]

    def pick(self, channels: Sequence[str]) -> "Epoch":
        """Keep these channels, in this order."""
        if tuple(channels) == self.channels:
            return self
        rows = [self.channels.index(name) for name in channels]
        return replace(self, data=self.data[:, rows], channels=tuple(channels))
