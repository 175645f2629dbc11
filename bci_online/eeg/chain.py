"""From inputs to epochs. Live sessions, replay, training and validation all cut theirs here."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bci_online.eeg.channels import MIN_CHANNELS
from bci_online.eeg.epoch import Epoch, Window, window_samples
from bci_online.eeg.inputs import ClockOffset, Marker, Samples
from bci_online.eeg.signal import Signal


@dataclass(frozen=True)
class Cut:
    """What was cut at a cue: an epoch and its dead channels, or the fault that prevented it."""

    label: str
    cue_time: float
    onset_s: float
    fault: str | None = None
    epoch: Epoch | None = None
    dead: dict[str, str] = field(default_factory=dict)
    end_time: float | None = None

    def status(self, channels: Sequence[str]) -> str:
        """Return ``ok`` if the epoch can be decoded on these channels, or else the reason."""
        return self.fault or next((self.dead[name] for name in channels if name in self.dead), "ok")


def dead_in_most(cuts: Sequence[Cut]) -> dict[str, str]:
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
    sample: int | str | None = None


class Chain:
    """Holds cues until their samples are there, whichever came first, then cuts ``window``."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.signal: Signal | None = None
        self.origin: float | None = None  # the time of the file's or the session's first sample
        self._offsets: defaultdict[str, float] = defaultdict(float)
        self._cues: list[_Cue] = []

    @property
    def waiting(self) -> int:
        """The number of cues that are not yet cut."""
        return len(self._cues)

    def set_offset(self, offset: ClockOffset) -> None:
        """Correct a source's stamps by this from now on."""
        self._offsets[offset.source] = offset.offset

    def local_time(self, marker: Marker) -> float:
        """Return a marker's time on the clock that the samples' times are on."""
        return marker.stamp + self._offsets[marker.source]

    def add_cue(self, time: float, label: str) -> None:
        """Wait for the epoch of a cue at this local time."""
        insort(self._cues, _Cue(time, label), key=lambda cue: cue.time)

    def extend(self, samples: Samples) -> Iterator[None]:
        """Take samples in, stopping wherever there may be something to `pop`."""
        times = samples.local_times(self._offsets["eeg"])
        if self.origin is None and len(times):
            self.origin = float(times[0])
        start = 0
        while self.signal and start < len(times):
            stop = start + self.samples_until_due()
            self.signal.extend(times[start:stop], samples.values[start:stop])
            start = stop
            yield

    def samples_until_due(self) -> int:
        """Return a number of further samples before which `pop` can have nothing new."""
        if self.signal is None:
            return 0
        timeline = self.signal.timeline
        length = window_samples(self.window, timeline.rate)[1]
        if self._cues and isinstance(sample := self._cues[0].sample, int):
            length += sample - timeline.count
        return max(1, min(timeline.room, length))

    def pop(self, give_up: str | None = None) -> Cut | None:
        """Cut the earliest cue if it is due. With ``give_up``, that is its fault if it isn't."""
        if not self._cues:
            return None
        cue = self._cues[0]
        cut = self._cut(cue, self.signal) if self.signal else None
        if cut is None and give_up:
            cut = self._failed(cue, give_up)
        if cut:
            del self._cues[0]
        return cut

    def _cut(self, cue: _Cue, signal: Signal) -> Cut | None:
        timeline = signal.timeline
        if cue.sample is None:
            cue.sample = timeline.locate(cue.time)
        if cue.sample is None:
            return None
        if isinstance(cue.sample, str):
            return self._failed(cue, cue.sample)
        first, end = window_samples(self.window, timeline.rate)
        earliest, stop = cue.sample + min(first, 0), cue.sample + end
        if stop > timeline.count:
            return None
        if earliest < timeline.times.oldest:
            return self._failed(cue, "gap" if earliest < 0 else "late")
        if fault := timeline.fault(earliest, stop):
            return self._failed(cue, fault)
        epoch, dead = signal.epoch(cue.sample + first, stop)
        end_time = float(timeline.times.read(stop - 1, stop)[0])
        return Cut(cue.label, cue.time, self._onset(cue), None, epoch, dead, end_time)

    def _failed(self, cue: _Cue, fault: str) -> Cut:
        return Cut(cue.label, cue.time, self._onset(cue), fault)

    def _onset(self, cue: _Cue) -> float:
        return 0.0 if self.origin is None else cue.time - self.origin
