"""The last seconds of the signal, as the windows need them."""

import numpy as np

from bci_online.session.messages import Traces

KEPT_SECONDS = 6
_LOWEST_RATE = 250  # enough for the screen, and for mains at 60 Hz
_BAND = (1.0, 40.0)


class RecentSignal:
    """Unfiltered microvolts, averaged down to under 500 Hz. ``count`` counts all since a reset."""

    def __init__(self) -> None:
        self.reset()

    def reset(self, source_rate: float = _LOWEST_RATE, n_channels: int = 0) -> None:
        """Forget all samples."""
        self._source_rate = source_rate
        self._stride = max(1, int(source_rate // _LOWEST_RATE))
        self.rate = source_rate / self._stride
        self.values = self._spare = np.empty((0, n_channels))
        self.count = 0
        self._kernel = _band_pass(self.rate)

    def extend(self, traces: Traces) -> None:
        """Append samples."""
        n_channels = traces.values.shape[1]
        if (traces.rate, n_channels) != (self._source_rate, self.values.shape[1]):
            self.reset(traces.rate, n_channels)
        fresh = np.concatenate([self._spare, traces.values])
        whole = len(fresh) // self._stride
        fresh, self._spare = np.split(fresh, [whole * self._stride])
        with np.errstate(invalid="ignore"):
            fresh = fresh.reshape(whole, self._stride, n_channels).mean(axis=1)
        self.values = np.concatenate([self.values, fresh])[-self.samples(KEPT_SECONDS) :]
        self.count += whole

    def samples(self, seconds: float) -> int:
        """Return how many of the kept samples last that long."""
        return max(1, round(seconds * self.rate))

    def filtered(self, n_times: int, columns: list[int]) -> np.ndarray:
        """Return the latest samples band-passed for the eye, shape (len(columns), n_times)."""
        needed = n_times + len(self._kernel) - 1
        # Repeating the first sample keeps a DC offset from showing as a step.
        rows = np.arange(len(self.values) - needed, len(self.values)).clip(min=0)
        signal = self.values[rows].T[columns]
        windows = np.lib.stride_tricks.sliding_window_view(signal, len(self._kernel), axis=1)
        return np.einsum("ctk,k->ct", windows, self._kernel[::-1])


def _band_pass(rate: float) -> np.ndarray:
    """A short low-pass less a trailing mean: a filter with 60 ms of delay that needs no SciPy."""
    low, high = _BAND
    half = round(0.06 * rate)
    smooth = np.sinc(min(1, 2 * high / rate) * np.arange(-half, half + 1))
    smooth *= np.hamming(len(smooth))
    length = max(2, round(rate / low / 3))
    without_mean = np.eye(1, length)[0] - 1 / length
    return np.convolve(smooth / smooth.sum(), without_mean)
