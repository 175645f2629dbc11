"""Knowing a recording by its samples, whatever its format, unit, channel order or cropping.

A fingerprint is the series of intervals between the peaks of a few channels' power. Two recordings
share EEG where a dozen intervals in a row agree, which takes about ten seconds.
"""

import base64
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.spatial import KDTree

from bci_online.eeg.chain import FilterBank
from bci_online.eeg.channels import is_site, resolve_labels
from bci_online.eeg.inputs import Input, Opened, Samples

# Models and summaries store fingerprints, so these numbers are part of their formats.
_SITES = ("C3", "C4", "Cz")
_BAND, _ORDER = (8.0, 30.0), 2
_SMOOTHING_S, _APART_S, _TICK_S = 0.04, 0.4, 0.01

_LOWEST_RATE = 250  # faster signals are strided down towards it
_IN_A_ROW = 12
_FEWEST_DISTINCT = 7  # a test signal or a heartbeat is regular, and alike in any recording


def fingerprint(inputs: Iterable[Input], given_labels: Sequence[str] = ()) -> str:
    """Return the fingerprint of a recording's inputs: about five characters a second."""
    header, blocks, count, same = None, [], 0, False
    for item in inputs:
        if isinstance(item, Opened):
            if header is None:
                header = item.header
                if header.rate <= 2 * _BAND[1]:
                    return ""
                columns = _columns(resolve_labels(header.labels, given_labels))
                band_pass = FilterBank([_BAND], _ORDER, header.rate, len(columns))
                stride = max(1, int(header.rate // _LOWEST_RATE))
            same = item.header.continues(header)
        elif isinstance(item, Samples) and same and len(item.stamps):
            values = item.values[:, columns].T.astype(float)
            values[~(np.abs(values) < np.finfo(np.float32).max)] = np.nan
            blocks.append(band_pass(values)[0, :, -count % stride :: stride] ** 2)
            count += len(item.stamps)
    if header is None or not blocks:
        return ""
    return " ".join(_intervals(power, header.rate / stride) for power in np.hstack(blocks))


def shared_eeg(fingerprints: Sequence[str]) -> list[tuple[int, int]]:
    """Return the pairs of indices, lower first, that share EEG. ``(i, i)`` repeats itself."""
    stretches, places = [], []
    for owner, text in enumerate(fingerprints):
        for channel, part in enumerate(text.split()):
            intervals = np.frombuffer(base64.b64decode(part), np.uint8)
            if len(intervals) >= _IN_A_ROW:
                rows = sliding_window_view(intervals, _IN_A_ROW)
                distinct = 1 + (np.diff(np.sort(rows), axis=1) > 1).sum(axis=1)
                stretches.append(rows[distinct >= _FEWEST_DISTINCT])
                places += [(owner, channel)] * len(stretches[-1])
    if not places:
        return []
    # Equal stretches go into the tree once, or a file that loops would give millions of pairs.
    unique, numbers = np.unique(np.concatenate(stretches), axis=0, return_inverse=True)
    holders: list[set[tuple[int, int]]] = [set() for _ in unique]
    pairs = set()
    for number, place in zip(numbers.ravel().tolist(), places, strict=True):
        pairs |= _owners(holders[number], {place})
        holders[number].add(place)
    for one, other in KDTree(unique).query_pairs(1, p=np.inf):
        pairs |= _owners(holders[one], holders[other])
    return sorted(pairs)


def _owners(places: set[tuple[int, int]], others: set[tuple[int, int]]) -> set[tuple[int, int]]:
    """Pair the recordings of these places. Two channels of one recording may well agree."""
    return {
        (min(a[0], b[0]), max(a[0], b[0])) for a in places for b in others if a[0] != b[0] or a == b
    }


def _columns(labels: Sequence[str]) -> list[int]:
    """Choose the channels that a conversion is surest to have kept."""

    def rank(column: int) -> tuple[bool, bool, str]:
        return labels[column] not in _SITES, not is_site(labels[column]), labels[column]

    return sorted(range(len(labels)), key=rank)[: len(_SITES)]


def _intervals(power: np.ndarray, rate: float) -> str:
    smooth = gaussian_filter1d(power, _SMOOTHING_S * rate)
    highest = maximum_filter1d(smooth, 2 * round(_APART_S * rate) + 1)
    peaks = np.flatnonzero((smooth == highest) & (np.diff(smooth, prepend=0) > 0))
    ticks = np.rint(np.diff(peaks) / rate / _TICK_S).clip(max=255)
    return base64.b64encode(ticks.astype(np.uint8).tobytes()).decode()
