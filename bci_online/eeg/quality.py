"""Signal quality: dead electrodes in an epoch, and the cap check on unfiltered EEG."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.trial_status import TrialStatus
from bci_online.eeg.triggers import is_trigger
from bci_online.eeg.units import UnitCheck

_STRETCH_S = 0.25  # living EEG is never constant for this long
_FAINT_UV = 0.5
_FAINT_SHARE = 0.02  # of the other channels' swing, so that a wrong unit makes nothing flat
_RAIL_UV = 1000.0
_CLIPPED_SHARE = 0.1
EEG_BAND = (7.0, 35.0)  # above blinks and sweat, below mains
MAINS_HZ = (50.0, 60.0)
NOISY_MICROVOLTS = 60.0  # RMS in the band; scalp EEG has 3 to 30
NOISY_RATIO = 4.0  # of the band's RMS to the cap's median
BRIDGED = 1e-3  # of `unlikeness`; sound neighbours have about 0.03
_ALL_ALIKE = 0.01  # the median pair of a sound cap has over 0.1
MAINS_RATIO = 3.0  # of the hum's RMS to the cap's median in the band
_MOST_SPECTRA = 256
CHECKED_S = 4.0
EVERY_S = 15.0
SPECTRUM_HZ = np.arange(1.0, 71.0)


def dead_channels(values: np.ndarray, rate: float) -> dict[int, TrialStatus]:
    """Return ``flat``, ``railed`` or ``nan`` for each column that is dead for some of the time.

    Parameters
    ----------
    values : ndarray, shape (n_times, n_channels)
        Unfiltered, in microvolts.
    """
    signal = values.T
    length = max(2, round(rate * _STRETCH_S))
    starts = np.arange(0, max(1, len(values) - length + 1), length)
    highs = np.maximum.reduceat(signal, starts, axis=1)
    lows = np.minimum.reduceat(signal, starts, axis=1)
    with np.errstate(invalid="ignore"):
        swings = highs - lows
    holds_extreme = (highs[:, 1:] == highs[:, :-1]) | (lows[:, 1:] == lows[:, :-1])
    if swings.min() > _FAINT_UV and swings.max() < np.inf and not holds_extreme.any():
        return {}  # the usual case, which each decision waits for

    swing = swings.sum(axis=1) / len(starts)
    finite = np.isfinite(swing)
    typical = np.sort(swing[finite])[finite.sum() // 2] if finite.any() else 0.0
    flat = (swings.min(axis=1) == 0) | (swing < min(_FAINT_UV, _FAINT_SHARE * typical))
    dead = {}
    for row in np.flatnonzero(~finite | flat | holds_extreme.any(axis=1)).tolist():
        at_rail = (signal[row] == highs[row].max()) | (signal[row] == lows[row].min())
        if not finite[row]:
            dead[row] = TrialStatus.NAN
        elif (at_rail & (np.abs(signal[row]) >= _RAIL_UV)).mean() > _CLIPPED_SHARE:
            dead[row] = TrialStatus.RAILED
        elif flat[row]:
            dead[row] = TrialStatus.FLAT
    return dead


@dataclass(frozen=True)
class CapCheck:
    """Each channel's state: good, flat, railed, nan, noisy, mains or bridged.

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
    sound = np.flatnonzero([state == "good" and n not in dead for n, state in enumerate(states)])
    taper = np.hanning(len(values))[:, None]  # or a drift that all share would leak into the band
    spectra = np.fft.rfft((values[:, sound] - values[:, sound].mean(axis=0)) * taper, axis=0)
    hertz = np.fft.rfftfreq(len(values), 1 / rate)
    spectra = spectra[(hertz >= EEG_BAND[0]) & (hertz <= EEG_BAND[1])]
    unlike = unlikeness((spectra.T @ spectra.conj()).real)
    states = states.astype(object)
    states[sound[(unlike < BRIDGED).any(axis=0) | all_alike(unlike)]] = "bridged"
    return CapCheck(
        tuple(dead.get(column, str(state)) for column, state in enumerate(states)),
        frequencies,
        power,
    )


def unlikeness(covariance: np.ndarray) -> np.ndarray:
    """Return the power of each pair's difference, as a share of the pair's power, or 1."""
    powers = covariance.diagonal()
    shares = 1 - 2 * covariance / (powers[:, None] + powers + 1e-30)
    np.fill_diagonal(shares, 1)
    return shares


def all_alike(unlike: np.ndarray) -> bool:
    """Whether one signal drowns all channels, as when the reference is loose."""
    return len(unlike) > 2 and np.median(unlike[np.triu_indices(len(unlike), 1)]) < _ALL_ALIKE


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


class CapMonitor:
    """Checks a few seconds of one stream's raw samples now and then. All is kept by column."""

    def __init__(self, header: StreamHeader) -> None:
        self.header = header
        self.states: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._n_samples = 0
        self._spectra: list[np.ndarray] = []
        self._kept_every = 1
        self._factors: Counter[float] = Counter()
        self._collected: list[np.ndarray] = []

    @property
    def unit_factor(self) -> float:
        """What the header's unit had to be multiplied by to give the amplitude of EEG."""
        return self._factors.most_common(1)[0][0] if self._factors else 1.0

    def take(self, values: np.ndarray) -> None:
        """Take the next samples, shape (n_times, n_channels), and check those that are due."""
        for excerpt in self.excerpts(values):
            self.check(excerpt)

    def excerpts(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Take the next samples, and yield those that are due for a `check`."""
        length, period = (round(seconds * self.header.rate) for seconds in (CHECKED_S, EVERY_S))
        while len(values):
            phase = self._n_samples % period
            step = (length if phase < length else period) - phase
            part, values = values[:step], values[step:]
            self._n_samples += len(part)
            if phase < length:
                self._collected.append(part)
                if len(part) == step:
                    yield np.concatenate(self._collected)
                    self._collected = []

    def check(self, values: np.ndarray) -> None:
        """Judge an excerpt."""
        microvolts, units = values * self.header.microvolts, UnitCheck()
        stride = max(1, int(self.header.rate / 100))
        units.update(np.nan_to_num(np.diff(microvolts[::stride], axis=0)).T)
        check = assess(microvolts * units.factor, self.header.rate)
        self._factors[units.factor] += 1
        for column, state in enumerate(check.states):
            self.states[column][state] += 1
        if (self._factors.total() - 1) % self._kept_every:
            return
        spectra = [np.interp(SPECTRUM_HZ, check.frequencies, one, right=0) for one in check.power.T]
        self._spectra.append(np.array(spectra, np.float32))
        if len(self._spectra) == _MOST_SPECTRA:  # an even spread serves for their median
            self._spectra, self._kept_every = self._spectra[::2], 2 * self._kept_every

    def faults(self, column: int) -> str:
        """Say what was wrong with a channel, and how often."""
        states = self.states[column]
        return ", ".join(
            f"{state} in {count} of {states.total()} checks"
            for state, count in states.most_common()
            if state != "good"
        )

    def mostly_bad(self, column: int) -> bool:
        """Whether a channel failed more than half of its checks."""
        return self.states[column]["good"] < self.states[column].total() / 2

    def bad_channels(self, labels: Sequence[str]) -> str:
        """Name the channels that are mostly bad, state by state."""
        named = defaultdict(list)
        electrodes = (column for column, label in enumerate(labels) if not is_trigger(label))
        for column in filter(self.mostly_bad, electrodes):
            worst = next(state for state, _ in self.states[column].most_common() if state != "good")
            named[worst].append(labels[column] or f"channel {column + 1}")
        return "; ".join(f"{state}: {', '.join(names)}" for state, names in named.items())

    def spectra(self) -> np.ndarray | None:
        """Return the median power at `SPECTRUM_HZ`, shape (n_channels, n_frequencies)."""
        return np.median(self._spectra, axis=0) if self._spectra else None
