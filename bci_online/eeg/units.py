"""Checking a stream's unit against its amplitude."""

import math
from collections import deque

import numpy as np

_TYPICAL_UV = 10.0  # root mean square in the decoder's band
_PLAUSIBLE_UV = (0.3, 500.0)
_TOLERATED_UV = (0.1, 3000.0)  # wider, so that a borderline signal doesn't flip to and fro


class UnitCheck:
    """Finds the power of 1000 that makes a signal's amplitude that of EEG in microvolts."""

    def __init__(self) -> None:
        self.factor = 1.0
        self._amplitudes: deque[float] = deque(maxlen=31)

    def update(self, filtered: np.ndarray) -> None:
        """Take one second, shape (n_channels, n_times). Half a minute's median decides."""
        centred = filtered - filtered.sum(1, keepdims=True) / filtered.shape[1]
        powers = sorted(power for power in np.vecdot(centred, centred).tolist() if power > 0)
        if not powers or not math.isfinite(power := powers[len(powers) // 2]):
            return
        level = math.sqrt(power / filtered.shape[1])
        low, high = _TOLERATED_UV if self._amplitudes else _PLAUSIBLE_UV
        self._amplitudes.append(level)
        amplitude = sorted(self._amplitudes)[len(self._amplitudes) // 2]
        if not low <= amplitude * self.factor <= high:
            self.factor = 1000.0 ** round(math.log(_TYPICAL_UV / amplitude, 1000))
