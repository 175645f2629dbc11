"""Band power and slow potentials around each cue, over the whole cap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import channel_type, is_site, site_of
from bci_online.eeg.features import Epoch, Features

RHYTHMS = {"mu": (8.0, 13.0), "beta": (13.0, 30.0)}
SLOW_BAND = (0.1, 7.0)
FILTER_ORDER = 2  # a low one delays little
BASELINE_S = 1.0
BIN_S = 0.125
SMOOTHED_S = 0.5
AVERAGED_SITES = 8  # fewer keep the amplifier's reference
_AMPLE_RATE = 125.0  # for the power of signals that are filtered below 30 Hz
_NOISY_POWER = 16  # times the cap's median: such a site stays out of the average reference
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
    bands = (*RHYTHMS.values(), SLOW_BAND)
    return Features(bands=bands, order=FILTER_ORDER, window=(-BASELINE_S, end_s))


def binned(cut: Cut, channels: Sequence[str]) -> Binned | None:
    """Reduce a cut made with `features` to its bins, on these channels."""
    if not (epoch := cut.epoch) or not (alive := [n for n in epoch.channels if n not in cut.dead]):
        return None
    stride = max(1, int(epoch.rate / _AMPLE_RATE))
    epoch = replace(epoch, data=epoch.data[..., ::stride], rate=epoch.rate / stride).pick(alive)
    n_times = epoch.data.shape[-1]
    n_bins = round(n_times / epoch.rate / BIN_S)
    edges = np.linspace(0, n_times, n_bins + 1).round().astype(int)

    def means(values: np.ndarray) -> np.ndarray:
        result = np.full((*values.shape[:-2], len(channels), n_bins), np.nan, np.float32)
        sums = np.add.reduceat(values, edges[:-1], axis=-1)
        result[..., [channels.index(name) for name in alive], :] = sums / np.diff(edges)
        return result

    rhythms, slow = epoch.data[:-1], epoch.data[-1]
    reference = _average(epoch) if averaged(channels) else 0
    return Binned(cut.label, means(rhythms**2), means((rhythms - reference) ** 2), means(slow))


def averaged(channels: Sequence[str]) -> bool:
    """Whether this cap is large enough for an average reference."""
    return sum(map(is_site, channels)) >= AVERAGED_SITES


def _average(epoch: Epoch) -> np.ndarray | float:
    sites = epoch.data[:-1, list(map(is_site, epoch.channels))]
    if sites.shape[1] < 2:
        return 0.0
    power = np.einsum("bct,bct->c", sites, sites)
    return sites[:, power <= _NOISY_POWER * np.median(power)].mean(axis=1, keepdims=True)


def log_change(trials: Sequence[Binned]) -> tuple[np.ndarray, np.ndarray]:
    """Return times, and log power against each trial's baseline, in windows of `SMOOTHED_S`.

    The shape is (n_trials, n_rhythms, n_channels, n_times). Averaging logarithms keeps one
    twitch from outweighing the other trials.
    """
    power = np.array([trial.referenced for trial in trials])
    windows = np.lib.stride_tricks.sliding_window_view(power, round(SMOOTHED_S / BIN_S), axis=-1)
    logs = np.log(windows.mean(axis=-1) + 1e-20)
    ends = BIN_S * np.arange(logs.shape[-1]) + SMOOTHED_S - BASELINE_S
    return ends - SMOOTHED_S / 2, logs - logs[..., ends <= 0].mean(axis=-1, keepdims=True)


def percent(change: np.ndarray) -> np.ndarray:
    """Turn a change of log power into percent, where desynchronisation is negative."""
    return 100 * np.expm1(change)


def hand_sites(channels: Sequence[str]) -> list[str]:
    """Return C3 and C4, or each one's nearest stand-in, or else the first channels."""
    neighbours = (
        "C3 CP3 FC3 C1 C5 CP1 CP5 FC1 FC5 P3 F3",
        "C4 CP4 FC4 C2 C6 CP2 CP6 FC2 FC6 P4 F4",
    )
    found = [[name for name in side.split() if name in channels][:1] for side in neighbours]
    return [*found[0], *found[1]] or list(channels[:2])
