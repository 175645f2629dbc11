"""One connection's signal: chosen channels in microvolts, filtered and buffered."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bci_online.eeg.dead import dead_channels
from bci_online.eeg.epoch import Epoch
from bci_online.eeg.features import Features
from bci_online.eeg.filter import FilterBank
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.ring import RingBuffer
from bci_online.eeg.timeline import Timeline
from bci_online.eeg.units import UnitCheck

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
        self.units = UnitCheck()
        self.timeline = Timeline(header.rate)
        self._columns = np.array([labels.index(name) for name in channels])
        self.described = [header.channels[column] for column in self._columns]
        self._microvolts = np.array([[channel.microvolts] for channel in self.described])
        self._filter = FilterBank(features.bands, features.order, header.rate, len(channels))
        capacity = self.timeline.capacity
        self._raw = RingBuffer((len(channels),), capacity)
        self._filtered = RingBuffer((len(features.bands), len(channels)), capacity)

    def extend(self, times: np.ndarray, values: np.ndarray) -> None:
        """Append up to ``timeline.room`` raw samples, shape (n_times, n_stream_channels)."""
        block = values.T[self._columns] * self._microvolts
        block[np.abs(block) > _ABSURD_UV] = np.nan
        self._raw.write(block)
        gaps = self.timeline.extend(times)
        for start, stop in pairwise(dict.fromkeys((0, *gaps, len(times)))):
            if start in gaps:
                self._filter.restart()
            self._filtered.write(self._filter(block[:, start:stop]))
        count, second = self.timeline.count, self.timeline.block
        if count % second == 0:
            self.units.update(self._filtered.read(count - second, count)[0])

    def epoch(self, start: int, stop: int) -> tuple[Epoch, dict[str, str]]:
        """Return these samples as an epoch, and its dead channels."""
        raw = self._raw.read(start, stop)
        factor = self.units.factor
        dead = dead_channels((raw if factor == 1 else raw * factor).T, self.rate)
        epoch = Epoch(self._filtered.read(start, stop) * factor, self.rate, self.channels)
        return epoch, {self.channels[row]: state for row, state in dead.items()}
