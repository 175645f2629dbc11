"""Band power and slow potentials around each cue, over the whole cap."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import channel_type, is_site, site_of
from bci_online.eeg.features import Epoch, Features, Window, covariance, window_samples
from bci_online.eeg.markers import usual_class
from bci_online.report.statistics import Moments, r_squared

RHYTHMS = {"mu": (8.0, 13.0), "beta": (13.0, 30.0)}
SLOW_BAND = (0.1, 7.0)
WHOLE_BAND = (8.0, 30.0)
FREQUENCIES = np.arange(4.0, 31.0, 2.0)  # of the r² maps
FILTER_ORDER = 2  # a low one delays little
BASELINE_S = 1.0
BIN_S = 0.125
SMOOTHED_S = 0.5
AVERAGED_SITES = 8  # fewer keep the amplifier's reference
_AMPLE_RATE = 125.0  # for the power of signals that are filtered below 30 Hz
_NOISY_POWER = 16  # times the cap's median: such a site stays out of the average reference
_SEGMENT_S = 0.5  # of a spectrum
_HAND_SITES = {  # the site opposite each hand, and then its stand-ins
    "right": "C3 CP3 FC3 C1 C5 CP1 CP5 FC1 FC5 P3 F3",
    "left": "C4 CP4 FC4 C2 C6 CP2 CP6 FC2 FC6 P4 F4",
}
_ROWS_NEAR_EYES = ("Fp", "AFp", "AF", "AFF")


@dataclass(frozen=True)
class Binned:
    """One trial in bins of `BIN_S` from the baseline's start. A dead channel is NaN.

    ``power`` and ``referenced`` have shape (n_rhythms, n_channels, n_bins), as recorded and
    against the average. ``slow`` has shape (n_channels, n_bins), in microvolts.
    """

    label: str
    power: np.ndarray
    referenced: np.ndarray
    slow: np.ndarray


def eye_channels(channels: Sequence[str]) -> list[str]:
    """Return the EOG channels and the sites next to the eyes, or else the other frontal sites."""
    sites = list(filter(None, map(site_of, channels)))
    frontal = [site for site in sites if site.row == "F"]
    near = [name for name in channels if channel_type(name) == "eog"]
    near += (str(one) for one in sites if one.row in _ROWS_NEAR_EYES)
    near += (str(one) for one in frontal if one.number >= 7)
    return near or list(map(str, frontal))


def features(end_s: float) -> Features:
    """Return the bands, from the baseline to ``end_s``."""
    bands = (*RHYTHMS.values(), WHOLE_BAND, SLOW_BAND)
    return Features(bands=bands, order=FILTER_ORDER, window=(-BASELINE_S, end_s))


def binned(cut: Cut, channels: Sequence[str]) -> Binned | None:
    """Reduce a cut made with `features` to its bins, on these channels."""
    if not (epoch := _alive(cut)):
        return None
    alive = epoch.channels
    n_times = epoch.data.shape[-1]
    n_bins = round(n_times / epoch.rate / BIN_S)
    edges = np.linspace(0, n_times, n_bins + 1).round().astype(int)

    def means(values: np.ndarray) -> np.ndarray:
        result = np.full((*values.shape[:-2], len(channels), n_bins), np.nan, np.float32)
        sums = np.add.reduceat(values, edges[:-1], axis=-1)
        result[..., [channels.index(name) for name in alive], :] = sums / np.diff(edges)
        return result

    rhythms, slow = epoch.data[: len(RHYTHMS)], epoch.data[-1]
    reference = _average(rhythms, alive) if averaged(channels) else 0
    return Binned(cut.label, means(rhythms**2), means((rhythms - reference) ** 2), means(slow))


def averaged(channels: Sequence[str]) -> bool:
    """Whether this cap is large enough for an average reference."""
    return sum(map(is_site, channels)) >= AVERAGED_SITES


def log_spectra(cut: Cut, channels: Sequence[str], window: Window) -> np.ndarray:
    """Return the window's log power, (n_channels, n_frequencies). A dead channel is NaN.

    The filter's slopes are left in. They are the same in every trial, so r² doesn't see them.
    """
    epoch = _alive(cut)
    assert epoch
    signal = _whole_band(epoch, window)
    if averaged(channels):
        signal = signal - _average(signal, epoch.channels)
    length = min(round(_SEGMENT_S * epoch.rate), signal.shape[-1])
    segments = sliding_window_view(signal[0], length, axis=-1)[:, :: length // 2]
    # At these very frequencies whatever the rate, which an FFT's bins are not.
    waves = np.exp(-2j * np.pi * np.outer(np.arange(length) / epoch.rate, FREQUENCIES))
    power = np.mean(np.abs(segments * np.hanning(length) @ waves) ** 2, axis=1) / length**2
    result = np.full((len(channels), len(FREQUENCIES)), np.nan)
    result[list(map(channels.index, epoch.channels))] = np.log(power + 1e-20)
    return result


def matrix(cut: Cut, channels: Sequence[str], window: Window) -> np.ndarray | None:
    """Return the window's covariance in the `WHOLE_BAND`, if all these channels are alive."""
    epoch = _alive(cut)
    if not (epoch and channels and set(channels) <= set(epoch.channels)):
        return None
    return covariance(_whole_band(epoch.pick(channels), window)[0])


def _alive(cut: Cut) -> Epoch | None:
    if not (epoch := cut.epoch) or not (alive := [n for n in epoch.channels if n not in cut.dead]):
        return None
    stride = max(1, int(epoch.rate / _AMPLE_RATE))
    return replace(epoch, data=epoch.data[..., ::stride], rate=epoch.rate / stride).pick(alive)


def _whole_band(epoch: Epoch, window: Window) -> np.ndarray:
    start, stop = window_samples((window[0] + BASELINE_S, window[1] + BASELINE_S), epoch.rate)
    return epoch.data[None, len(RHYTHMS), :, start:stop]


def _average(bands: np.ndarray, channels: Sequence[str]) -> np.ndarray | float:
    sites = bands[:, list(map(is_site, channels))]
    if sites.shape[1] < 2:
        return 0.0
    power = np.einsum("bct,bct->c", sites, sites)
    return sites[:, power <= _NOISY_POWER * np.median(power)].mean(axis=1, keepdims=True)


class Rhythms:
    """Sums up trials by their cue.

    Attributes
    ----------
    changes : dict of Moments, shape (n_rhythms, n_channels, n_times)
        Log power against each trial's baseline, in windows of `SMOOTHED_S` around ``times``.
        Averaging logarithms keeps one twitch from outweighing the other trials.
    """

    def __init__(self, channels: Sequence[str], window: Window) -> None:
        self.channels, self.window = channels, window
        self.times = np.empty(0)
        self.changes: dict[str, Moments] = {}
        self._spectra: defaultdict[str, Moments] = defaultdict(Moments)

    def add(self, trial: Binned, spectra: np.ndarray) -> None:
        """Take a trial and its `log_spectra`."""
        windows = sliding_window_view(trial.referenced, round(SMOOTHED_S / BIN_S), axis=-1)
        logs = np.log(windows.mean(axis=-1) + 1e-20)
        ends = BIN_S * np.arange(logs.shape[-1]) + SMOOTHED_S - BASELINE_S
        self.times = ends - SMOOTHED_S / 2
        change = logs - logs[..., ends <= 0].mean(axis=-1, keepdims=True)
        self.changes.setdefault(trial.label, Moments()).add(change)
        self._spectra[trial.label].add(spectra)

    def rows(self) -> dict[str, int]:
        """Return the channels that were alive in most trials, with their rows."""
        if not (classes := list(self.changes.values())):
            return {}
        alive = sum(one.counts[0, :, 0] for one in classes) > sum(one.n for one in classes) / 2
        return {self.channels[row]: row for row in np.flatnonzero(alive).tolist()}

    def scored(self, label: str) -> np.ndarray:
        """Return a class's mean log change in the scored window, (n_rhythms, n_channels)."""
        (start, end), times = self.window, self.times
        within = (times >= min(start, times[-1])) & (times <= end)
        return self.changes[label].mean[..., within].mean(axis=-1)

    def by_side(self) -> np.ndarray:
        """Return the percent change opposite the cued hand, and on its side: (2, n_rhythms).

        Each hand that was cued counts the same. NaN without a hand, or without its site.
        """
        rows = self.rows()
        sites = {hand: _nearest(hand, list(rows)) for hand in _HAND_SITES}
        hands = []
        for label in self.changes:
            if (hand := usual_class(label)) in sites:
                sides = sites[hand], sites["left" if hand == "right" else "right"]
                change, unknown = self.scored(label), np.full(len(RHYTHMS), np.nan)
                hands.append([change[:, rows[site]] if site else unknown for site in sides])
        return percent(np.mean(hands, axis=0)) if hands else np.full((2, len(RHYTHMS)), np.nan)

    def r_squared(self) -> dict[str, list[float]]:
        """Return, by channel, how much of the log power at `FREQUENCIES` the cue explains."""
        if len(classes := [one for one in self._spectra.values() if one.n > 1]) < 2:
            return {}
        shares = r_squared(classes)
        known = {name: row for name, row in self.rows().items() if np.isfinite(shares[row]).all()}
        return {name: shares[row].round(4).tolist() for name, row in known.items()}


def percent(change: np.ndarray) -> np.ndarray:
    """Turn a change of log power into percent, where desynchronisation is negative."""
    return 100 * np.expm1(change)


def hand_sites(channels: Sequence[str]) -> list[str]:
    """Return C3 and C4, or each one's nearest stand-in, or else the first channels."""
    found = [site for hand in _HAND_SITES if (site := _nearest(hand, channels))]
    return found or list(channels[:2])


def _nearest(hand: str, channels: Sequence[str]) -> str | None:
    return next((name for name in _HAND_SITES[hand].split() if name in channels), None)
