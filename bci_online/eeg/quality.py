"""The cap check: how each electrode is doing, judged on a few seconds of unfiltered EEG."""

from dataclasses import dataclass

import numpy as np

from bci_online.eeg.dead import dead_channels

EEG_BAND = (7.0, 35.0)  # above blinks and sweat, below mains
MAINS_HZ = (50.0, 60.0)
NOISY_MICROVOLTS = 60.0  # RMS in the band; scalp EEG has 3 to 30
NOISY_RATIO = 4.0  # of the band's RMS to the cap's median
MAINS_RATIO = 3.0  # of the hum's RMS to the cap's median in the band


@dataclass(frozen=True)
class CapCheck:
    """Each channel's state: ``good``, ``flat``, ``railed``, ``nan``, ``noisy`` or ``mains``.

    ``power`` is in squared microvolts per hertz, shape (n_frequencies, n_channels).
    """

    states: tuple[str, ...]
    frequencies: np.ndarray
    power: np.ndarray


def assess(values: np.ndarray, rate: float) -> CapCheck:
    """Judge unfiltered microvolts of shape (n_times, n_channels), with at least one sample."""
    dead = dead_channels(values, rate)
    frequencies, power = _spectrum(values, rate)

    def rms(low: float, high: float) -> np.ndarray:
        within = (frequencies >= low) & (frequencies <= high)
        return np.sqrt(power[within].sum(axis=0) * frequencies[1])

    level = rms(*EEG_BAND)
    hum = np.max([rms(mains - 2, mains + 2) for mains in MAINS_HZ], axis=0)
    alive = np.sort(np.delete(level, list(dead)))
    typical = alive[(len(alive) - 1) // 2] if len(alive) else 0.0
    noisy = level > min(NOISY_RATIO * typical, NOISY_MICROVOLTS)
    states = np.where(noisy, "noisy", np.where(hum > MAINS_RATIO * typical, "mains", "good"))
    return CapCheck(
        tuple(dead.get(column, str(state)) for column, state in enumerate(states)),
        frequencies,
        power,
    )


def _spectrum(values: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Welch's method on seconds that overlap by half. Their median ignores a single twitch."""
    values = np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0)
    length = max(4, min(round(rate), len(values)))
    values = np.pad(values, ((max(0, length - len(values)), 0), (0, 0)), "edge")
    segments = np.lib.stride_tricks.sliding_window_view(values, length, axis=0)[:: length // 2]
    segments = segments - segments.mean(axis=-1, keepdims=True)
    taper = np.hanning(length)
    power = np.median(np.abs(np.fft.rfft(segments * taper)) ** 2, axis=0)
    # The median of n exponentially distributed values is this fraction of their mean.
    bias = np.sum(1 / np.arange(len(segments) // 2 + 1, len(segments) + 1))
    return np.fft.rfftfreq(length, 1 / rate), 2 * power.T / (bias * rate * np.sum(taper**2))
