"""The causal band-pass filters."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.signal import butter, sosfilt

from bci_online.errors import UserError


class FilterBank:
    """Butterworth band-passes whose output doesn't depend on how the input is chunked.

    Each channel is measured from its first sample, so a DC offset starts no transient. A channel
    gives zeros while it is NaN, and starts afresh after.
    """

    def __init__(
        self, bands: Sequence[tuple[float, float]], order: int, rate: float, n_channels: int
    ) -> None:
        top = max(high for _, high in bands)
        if rate <= 2 * top:
            raise UserError(
                f"The EEG is sampled at {rate:g} Hz, too slowly for a band that reaches "
                f"{top:g} Hz. Record at more than {2 * top:g} Hz."
            )
        self._sections = [butter(order, band, "bandpass", fs=rate, output="sos") for band in bands]
        self._state = np.zeros((len(bands), order, n_channels, 2))
        self._zero = np.full((n_channels, 1), np.nan)

    def restart(self) -> None:
        """Forget the past, as after a gap."""
        self._zero[:] = np.nan

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Filter shape (n_channels, n_times) into shape (n_bands, n_channels, n_times)."""
        centred = block - self._zero
        missing = np.isnan(centred)
        if not missing.any():
            return self._filter(centred)
        missing = np.isnan(block)
        changes = np.flatnonzero((missing[:, 1:] != missing[:, :-1]).any(axis=0)) + 1
        parts = []
        for start, stop in pairwise((0, *changes, block.shape[1])):
            fresh = np.isnan(self._zero[:, 0]) | missing[:, start]
            self._zero[fresh, 0] = block[fresh, start]
            self._state[:, :, fresh] = 0
            parts.append(self._filter(np.nan_to_num(block[:, start:stop] - self._zero)))
        return np.concatenate(parts, axis=-1)

    def _filter(self, centred: np.ndarray) -> np.ndarray:
        filtered = np.empty((len(self._sections), *centred.shape))
        for band, sections in enumerate(self._sections):
            filtered[band], self._state[band] = sosfilt(sections, centred, zi=self._state[band])
        return filtered
