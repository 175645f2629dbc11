"""Knowing a recording by its samples, whatever its format, unit, channel order or cropping.

A fingerprint is the series of intervals between the peaks of a few channels' power. Two recordings
share EEG where a dozen intervals in a row agree, which takes about ten seconds.
"""

import base64
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.spatial import KDTree

from bci_online.eeg.channels import is_site, resolve_labels
from bci_online.eeg.filters import FilterBank
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Input, Opened, Samples

# Models and summaries store fingerprints, so these numbers are part of their formats.
_SITES = ("C3", "C4", "Cz")
_BAND, _ORDER = (8.0, 30.0), 2
_SMOOTHING_S, _APART_S, _TICK_S = 0.04, 0.4, 0.01

_LOWEST_RATE = 250  # faster signals are strided down towards it
_STRETCH = 100_000
_IN_A_ROW = 12
_INDEXED = 5  # a tree of all twelve dimensions is slow to search
_FEWEST_DISTINCT = 7  # a test signal or a heartbeat is regular, and alike in any recording


class Fingerprinter:
    """Takes a recording's inputs, and gives its fingerprint: about five characters a second."""

    def __init__(self, given_labels: Sequence[str] = ()) -> None:
        self._given_labels = given_labels
        self._header: StreamHeader | None = None
        self._unchanged = False
        self._power: list[np.ndarray] = []
        self._count = 0
        self._first = self._settled = 0  # of `_power`: its first sample, and the first unsearched
        self._peaks: list[list[np.ndarray]] = []  # by stretch and channel

    def take(self, item: Input) -> None:
        """Take the next input. Only a stream like the first counts."""
        if isinstance(item, Opened) and item.header.rate > 2 * _BAND[1]:
            if self._header is None:
                self._header = header = item.header
                self._columns = _columns(resolve_labels(header.labels, self._given_labels))
                self._filter = FilterBank([_BAND], _ORDER, header.rate, len(self._columns))
                self._stride = max(1, int(header.rate // _LOWEST_RATE))
                self._rate = header.rate / self._stride
            self._unchanged = item.header.continues(self._header)
        elif isinstance(item, Opened):
            self._unchanged = False
        elif isinstance(item, Samples) and self._unchanged and len(item.stamps):
            values = item.values[:, self._columns].T.astype(float)
            values[~(np.abs(values) < np.finfo(np.float32).max)] = np.nan
            kept = slice(-self._count % self._stride, None, self._stride)
            self._power.append(self._filter(values)[0, :, kept] ** 2)
            self._count += len(item.stamps)
            if self._count // self._stride - self._settled > _STRETCH:  # or hours would fill memory
                self._settle()

    def fingerprint(self) -> str:
        """Return that of the samples so far."""
        if not (self._header and self._power):
            return ""
        by_channel = zip(*self._peaks, self._new_peaks(np.inf), strict=True)
        return " ".join(_intervals(np.concatenate(peaks), self._rate) for peaks in by_channel)

    def _settle(self) -> None:
        """Keep only the peaks of all but the last moments, which later samples can still change."""
        power, margin = np.hstack(self._power), round(2 * _APART_S * self._rate)
        settled = self._first + power.shape[1] - margin
        self._peaks.append(self._new_peaks(settled))
        self._power = [power[:, -2 * margin :].copy()]
        self._first, self._settled = settled - margin, settled

    def _new_peaks(self, stop: float) -> list[np.ndarray]:
        found = (self._first + _peaks(power, self._rate) for power in np.hstack(self._power))
        return [peaks[(peaks >= self._settled) & (peaks < stop)] for peaks in found]


def shared_eeg(fingerprints: Sequence[str], n_compared: int = 0) -> list[tuple[int, int]]:
    """Return the pairs of indices, lower first, that share EEG. ``(i, i)`` repeats itself.

    Pairs within the first ``n_compared`` are left out, which saves most of their time.
    """
    stretches, places = [], []
    for owner, text in enumerate(fingerprints):
        for channel, part in enumerate(text.split()):
            intervals = np.frombuffer(base64.b64decode(part), np.uint8)
            if len(intervals) >= _IN_A_ROW:
                rows = sliding_window_view(intervals, _IN_A_ROW)
                distinct = 1 + (np.diff(np.sort(rows), axis=1) > 1).sum(axis=1)
                stretches.append(rows[distinct >= _FEWEST_DISTINCT])
                places += [(owner, channel)] * len(stretches[-1])
    if not places or places[-1][0] < n_compared:
        return []
    rows = np.concatenate(stretches)
    if n_old := bisect_left(places, (n_compared, 0)):
        distances, _ = KDTree(rows[n_old:, :_INDEXED]).query(
            rows[:, :_INDEXED], p=np.inf, distance_upper_bound=1.5
        )
        kept = np.flatnonzero(np.isfinite(distances))
        rows, places = rows[kept], [places[number] for number in kept]
    # Equal stretches go into the tree once, or a file that loops would give millions of pairs.
    as_bytes = np.ascontiguousarray(rows).view(f"S{_IN_A_ROW}")[:, 0]  # which sort faster
    _, firsts, numbers, counts = np.unique(as_bytes, True, True, True)
    unique, pairs = rows[firsts], set()
    near = KDTree(unique[:, :_INDEXED]).query_pairs(1, p=np.inf, output_type="ndarray")
    differences = unique[near[:, 0]].astype(int) - unique[near[:, 1]]
    near = near[(np.abs(differences) <= 1).all(axis=1)]
    holders: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
    for row in np.flatnonzero((counts[numbers] > 1) | np.isin(numbers, near)).tolist():
        pairs |= _owners(holders[numbers[row]], {places[row]})
        holders[numbers[row]].add(places[row])
    for one, other in near.tolist():
        pairs |= _owners(holders[one], holders[other])
    return sorted(pair for pair in pairs if pair[1] >= n_compared)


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


def _peaks(power: np.ndarray, rate: float) -> np.ndarray:
    smooth = gaussian_filter1d(power, _SMOOTHING_S * rate)
    highest = maximum_filter1d(smooth, 2 * round(_APART_S * rate) + 1)
    return np.flatnonzero((smooth == highest) & (np.diff(smooth, prepend=0) > 0))


def _intervals(peaks: np.ndarray, rate: float) -> str:
    ticks = np.rint(np.diff(peaks) / rate / _TICK_S).clip(max=255)
    return base64.b64encode(ticks.astype(np.uint8).tobytes()).decode()
