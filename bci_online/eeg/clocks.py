"""Walking a run's clocks: local time, gaps, and the sample of each marker."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bci_online.eeg.inputs import ClockOffset, Input, Marker, Opened, Samples
from bci_online.eeg.timeline import Timeline
from bci_online.eeg.trial_status import TrialStatus


class Clocks:
    """Keeps each sender's latest offset."""

    def __init__(self) -> None:
        self._offsets: defaultdict[str, float] = defaultdict(float)

    def local(self, item: Input) -> Input:
        """Take the next input, and return it with its stamps corrected."""
        match item:
            case Samples():
                return self.samples(item)
            case Marker(stamp, _, sender):
                return replace(item, stamp=stamp + self._offsets[sender])
            case ClockOffset(sender, _, offset):
                self._offsets[sender] = offset
        return item

    def samples(self, samples: Samples) -> Samples:
        """Correct the EEG's stamps. One that is not finite becomes a plain jump."""
        finite = np.where(np.isfinite(samples.stamps), samples.stamps, 0)
        return Samples(finite + self._offsets["eeg"], samples.values)


def on_local_clock(inputs: Iterable[Input]) -> Iterator[Input]:
    """Yield the inputs with their stamps corrected, and so without their clock offsets."""
    return (item for item in map(Clocks().local, inputs) if not isinstance(item, ClockOffset))


class Track:
    """Follows inputs that are on the local clock, and numbers samples across reconnections.

    Attributes
    ----------
    gaps : list of int
        The samples that follow a gap or a reconnection.
    placed : list of (int, object)
        What was marked, with its sample. One in a gap is at the gap's end, and one that came
        before the first sample is at -1.
    waiting : list of (float, object)
        What was marked at a time that the samples have not reached.
    """

    def __init__(self) -> None:
        self.timelines: list[Timeline] = []
        self.count = 0
        self.gaps: list[int] = []
        self.placed: list[tuple[int, Any]] = []
        self.waiting: list[tuple[float, Any]] = []

    def take(self, item: Input) -> None:
        """Take the next input."""
        if isinstance(item, Opened):
            self.gaps += [self.count] if self.count else []
            self.timelines.append(Timeline(item.header.rate))
        elif isinstance(item, Samples):
            timeline, times = self.timelines[-1], item.stamps
            while len(times):
                block, times = times[: timeline.room], times[timeline.room :]
                reported = timeline.gaps
                jumps = timeline.extend(block)
                if timeline.gaps > reported:
                    self.gaps += [self.count + position for position in jumps]
                self.count += len(block)
                self._place()

    def mark(self, time: float, what: Any) -> None:
        """Find the sample at ``time``, now or once it has come."""
        self.waiting.append((time, what))
        if self.timelines:
            self._place()

    def _place(self) -> None:
        timeline = self.timelines[-1]
        connected_at = self.count - timeline.count
        marks, self.waiting = self.waiting, []
        for time, what in marks:
            match timeline.locate(time):
                case None:
                    self.waiting.append((time, what))
                case TrialStatus.GAP:
                    self.placed.append((connected_at or -1, what))
                case int(sample):
                    self.placed.append((connected_at + sample, what))
                case _:
                    self.placed.append((self.count - 1, what))
