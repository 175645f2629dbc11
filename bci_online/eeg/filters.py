"""The causal band-pass filters."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.signal import butter, sosfilt


class FilterBank:
    """Butterworth band-passes whose output doesn't depend on how the input is chunked.

    Each channel is measured from its first sample, so a DC offset starts no transient. A channel
    gives zeros while it is NaN, and starts afresh after.

    It gives what SciPy's ``sosfilt`` gives, but by one matrix product per frame of samples for all
    bands, since a call to that costs a decision more than the filtering does. Frames are counted
    from the first sample, and a partly filled one is multiplied again, so every bit is the same
    for any chunks.
    """

    def __init__(
        self, bands: Sequence[tuple[float, float]], order: int, rate: float, n_channels: int
    ) -> None:
        self._length = 32 if len(bands) * n_channels > 8 else 96  # to be worth a call
        self._steps = np.array([_step(band, order, rate, self._length) for band in bands])
        self._frame = np.zeros((len(bands), self._length + 2 * order, n_channels))
        self._filled = 0
        self._zero = np.full(n_channels, np.nan)

    def restart(self) -> None:
        """Forget the past, as after a gap."""
        self._zero[:] = np.nan

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Filter shape (n_channels, n_times) into shape (n_bands, n_channels, n_times)."""
        samples = block.T
        centred = samples - self._zero
        if not np.isnan(centred).any():
            return self._filter(centred)
        missing = np.isnan(samples)
        changes = np.flatnonzero((missing[1:] != missing[:-1]).any(axis=1)) + 1
        parts = []
        for start, stop in pairwise((0, *changes, len(samples))):
            fresh = np.isnan(self._zero) | missing[start]
            self._zero[fresh] = samples[start, fresh]
            self._frame[..., fresh] = 0
            parts.append(self._filter(np.nan_to_num(samples[start:stop] - self._zero)))
        return np.concatenate(parts, axis=-1)

    def _filter(self, centred: np.ndarray) -> np.ndarray:
        frame, length, done = self._frame, self._length, 0
        filtered = np.empty((len(frame), *centred.shape))
        while done < len(centred):
            start = self._filled
            stop = min(length, start + len(centred) - done)
            new = slice(done, done + stop - start)
            frame[:, start:stop] = centred[new]
            stepped = self._steps @ frame
            filtered[:, new] = stepped[:, start:stop]
            if stop == length:
                frame[:, length:] = stepped[:, length:]
            self._filled, done = stop % length, new.stop
        return filtered.mT


@cache
def _step(band: tuple[float, float], order: int, rate: float, length: int) -> np.ndarray:
    """Return the matrix that takes a frame's samples and state to its output and next state."""
    sections = butter(order, band, "bandpass", fs=rate, output="sos")
    units = np.eye(length + 2 * order)
    output, state = sosfilt(sections, units[:length], 0, units[length:].reshape(order, 2, -1))
    return np.vstack([output, state.reshape(2 * order, -1)])
