"""From inputs to epochs. Live sessions, replay, training and validation all cut theirs here."""

from bisect import insort
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bci_online.eeg.channels import MIN_CHANNELS
from bci_online.eeg.features import LATE_S, Epoch, Features, covariance, rows_of, window_samples
from bci_online.eeg.filters import FilterBank
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import BadSpan, Samples
from bci_online.eeg.quality import dead_channels
from bci_online.eeg.ring import RingBuffer
from bci_online.eeg.timeline import Timeline
from bci_online.eeg.trial_status import TrialStatus
from bci_online.eeg.units import UnitCheck

SHORT_WINDOW_S = 0.5
_UNFILTERED_S = 10
_ABSURD_UV = 1e15  # beyond any unit's mistake; it would ring in the filter for many seconds


class Signal:
    """The recent past of ``channels``, which are found among a stream's ``labels``."""

    def __init__(
        self,
        header: StreamHeader,
        labels: Sequence[str],
        channels: tuple[str, ...],
        features: Features,
    ) -> None:
        self.channels = channels
        self.rate = header.rate
        self.keeps_samples = True  # in its epochs; copying them delays a decision
        self.units, self._units_checked = UnitCheck(), 0
        self.timeline = Timeline(header.rate)
        self._columns = np.array([labels.index(name) for name in channels])
        self.described = [header.channels[column] for column in self._columns]
        self._microvolts = header.microvolts[self._columns, None]
        self._raw = RingBuffer((len(channels),), self.timeline.capacity)
        self.use(features)

    def use(self, features: Features) -> None:
        """Cut epochs with these features from now on. The recent past is filtered again."""
        features.check_rate(self.rate)
        n_channels, raw = len(self.channels), self._raw
        self._filter = FilterBank(features.filters, features.order, self.rate, n_channels)
        self.features = features
        self._foreseen: dict[tuple[int, float], np.ndarray] = {}  # by first sample and unit
        shape = len(features.filters), n_channels
        self._filtered = RingBuffer(shape, self.timeline.capacity, by_sample=True)
        self._filtered.count = raw.oldest
        self.catch_up()

    def extend(self, times: np.ndarray, values: np.ndarray) -> None:
        """Append up to ``timeline.room`` raw samples, shape (n_times, n_stream_channels)."""
        block = values.T[self._columns] * self._microvolts
        block[np.abs(block) > _ABSURD_UV] = np.nan
        self._raw.write(block)
        self.timeline.extend(times)
        if self._raw.count - self._filtered.count > _UNFILTERED_S * self.rate:
            self.catch_up()

    def catch_up(self) -> None:
        """Filter the samples that wait. A file's go in long stretches, which is faster."""
        first, count, second = self._filtered.count, self._raw.count, self.timeline.block
        if first == count:
            return
        block, gaps = self._raw.read(first, count), self.timeline.gaps_since(first)
        for start, stop in pairwise(dict.fromkeys((0, *gaps, count - first))):
            if start in gaps:
                self._filter.restart()
            self._filtered.write(self._filter(block[:, start:stop]))
        for stop in range(self._units_checked + second, count + 1, second):
            self.units.update(self._filtered.read(stop - second, stop)[0])
            self._units_checked = stop

    def epoch(self, start: int, stop: int) -> tuple[Epoch, dict[str, TrialStatus]]:
        """Return these samples as an epoch, and its dead channels.

        Old samples stand in for any that are yet to come.
        """
        self.catch_up()
        raw, filtered = self._raw.peek(start, stop), self._filtered.peek(start, stop)
        if (factor := self.units.factor) != 1:
            raw, filtered = raw * factor, filtered * factor
        dead = dead_channels(raw.T, self.rate)
        foreseen = self._foreseen.pop((start, factor), None)
        sums = self.features.early_sums(filtered, self.rate) if foreseen is None else foreseen
        if 0 < stop - self._raw.count <= round(LATE_S * self.rate):
            self._foreseen = {(start, factor): sums}
        epoch = self.features.epoch(filtered, self.rate, self.channels, self.keeps_samples, sums)
        return epoch, {self.channels[row]: state for row, state in dead.items()}

    def short_window(self, stop: int, channels: tuple[str, ...]) -> np.ndarray | None:
        """Return each whole band's covariance over the `SHORT_WINDOW_S` before a sample.

        None if samples are missing. A dead channel has NaN on the diagonal.
        """
        start = stop - round(SHORT_WINDOW_S * self.rate)
        if start < 0 or self.timeline.fault(start, stop):
            return None
        self.catch_up()
        raw = self._raw.read(start, stop) * self.units.factor
        stride = self.features.stride(self.rate)
        bands = self._filtered.read(start, stop)[: len(self.features.bands), :, ::stride]
        if channels != self.channels:
            rows = rows_of(self.channels, channels)
            raw, bands = raw[rows], bands[:, rows]
        window = covariance(bands * self.units.factor)
        for row in dead_channels(raw.T, self.rate):
            window[:, row, row] = np.nan
        return window


@dataclass(frozen=True)
class Cut:
    """What was cut at a cue: an epoch and its dead channels, or the fault that prevented it.

    ``sample`` is the cue's, counted from the first of the file or the live session.
    """

    label: str
    cue_time: float
    onset_s: float
    fault: TrialStatus | None = None
    epoch: Epoch | None = None
    dead: dict[str, TrialStatus] = field(default_factory=dict)
    end_time: float | None = None
    sample: int = 0
    marked_bad: bool = False  # it is decided and flagged, but never fitted on

    def status(self, channels: Sequence[str]) -> TrialStatus:
        """Return ``ok`` if the epoch can be decoded on these channels, or else the reason."""
        dead = (self.dead[name] for name in channels if name in self.dead)
        return self.fault or next(dead, TrialStatus.OK)


def dead_in_most(cuts: Sequence[Cut]) -> dict[str, TrialStatus]:
    """Return the electrodes that a calibration is better off without, and their states."""
    whole = [cut for cut in cuts if cut.epoch]
    counts = Counter(name for cut in whole for name in cut.dead)
    dead = {
        name: state
        for cut in whole
        for name, state in cut.dead.items()
        if counts[name] > len(whole) / 2
    }
    alive = min((len(cut.epoch.channels) for cut in whole if cut.epoch), default=0) - len(dead)
    return dead if alive >= MIN_CHANNELS else {}


@dataclass
class _Cue:
    time: float
    label: str
    sample: int | TrialStatus | None = None


class Chain:
    """Holds cues until their samples are there, whichever came first, and then cuts them."""

    def __init__(self) -> None:
        self.signal: Signal | None = None
        self.origin: float | None = None  # the time of the file's or the session's first sample
        self.cues: list[_Cue] = []
        self.bad_spans: list[BadSpan] = []
        self._count = 0

    def add_cue(self, time: float, label: str) -> None:
        """Wait for the epoch of a cue at this local time."""
        insort(self.cues, _Cue(time, label), key=lambda cue: cue.time)

    def extend(self, samples: Samples) -> Iterator[int]:
        """Take samples on the local clock, stopping wherever there may be something to `pop`.

        Each stop yields the number of samples that the signal had at the stop before.
        """
        if self.origin is None and len(samples.stamps):
            self.origin, self._count = float(samples.stamps[0]), 0
        while self.signal and len(samples.stamps):
            since, due = self.signal.timeline.count, self.samples_until_due()
            part, samples = samples[:due], samples[due:]
            self.signal.extend(part.stamps, part.values)
            self._count += len(part.stamps)
            if not len(samples.stamps):  # so that no decision finds more than its own chunk to do
                self.signal.catch_up()
            yield since
        self._count += len(samples.stamps)

    def samples_until_due(self) -> int:
        """Return a number of further samples before which `pop` can have nothing new."""
        if self.signal is None:
            return 0
        timeline = self.signal.timeline
        length = window_samples(self.signal.features.span, timeline.rate)[1]
        if samples := self.next_epoch():
            length = samples[1] - timeline.count
        elif length <= 0:  # an epoch from before its cue is for training, and can wait
            return timeline.room
        return max(1, min(timeline.room, length))

    def next_epoch(self) -> tuple[int, int] | None:
        """Return the first sample of the next epoch and the one after its last, once known."""
        if not (self.signal and self.cues and isinstance(sample := self.cues[0].sample, int)):
            return None
        first, end = window_samples(self.signal.features.span, self.signal.rate)
        return sample + first, sample + end

    def pop(self, give_up: TrialStatus | None = None) -> Cut | None:
        """Cut the earliest cue if it is due. With ``give_up``, that is its fault if it isn't."""
        if not self.cues:
            return None
        cue = self.cues[0]
        cut = self._cut(cue, self.signal) if self.signal else None
        if cut is None and give_up:
            cut = self._failed(cue, give_up)
        if cut:
            del self.cues[0]
        return cut

    def _cut(self, cue: _Cue, signal: Signal) -> Cut | None:
        timeline = signal.timeline
        if cue.sample is None:
            cue.sample = timeline.locate(cue.time)
        if cue.sample is None:
            return None
        if isinstance(cue.sample, TrialStatus):
            return self._failed(cue, cue.sample)
        first, end = window_samples(signal.features.span, timeline.rate)
        earliest, stop = cue.sample + min(first, 0), cue.sample + end
        if stop > timeline.count:
            return None
        if earliest < timeline.times.oldest:
            return self._failed(cue, TrialStatus.GAP if earliest < 0 else TrialStatus.LATE)
        if fault := timeline.fault(earliest, stop):
            return self._failed(cue, fault)
        epoch, dead = signal.epoch(cue.sample + first, stop)
        end_time = float(timeline.times.read(stop - 1, stop)[0])
        sample = self._count - timeline.count + cue.sample
        start_time = cue.time + signal.features.span[0]
        bad = any(one.start <= end_time and one.stop >= start_time for one in self.bad_spans)
        return Cut(cue.label, cue.time, self._onset(cue), None, epoch, dead, end_time, sample, bad)

    def _failed(self, cue: _Cue, fault: TrialStatus) -> Cut:
        return Cut(cue.label, cue.time, self._onset(cue), fault)

    def _onset(self, cue: _Cue) -> float:
        return 0.0 if self.origin is None else cue.time - self.origin
