"""A recording that is an array of samples, with columns of codes beside it."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np

from bci_online.eeg.header import Channel
from bci_online.eeg.inputs import Input, Marker, Opened, Samples
from bci_online.eeg.markers import CueMatcher
from bci_online.files.base import OneStreamRecording, in_time_order
from bci_online.files.cue_source import choose_cues
from bci_online.session.commands import Start
from bci_online.session.settings import Settings

_VALUES_PER_BLOCK = 1 << 21


class ArrayRecording(OneStreamRecording):
    """Samples of shape (n_times, n_channels), in memory or mapped from a file.

    ``values`` less ``zeros`` are in each channel's unit, once multiplied by its factor. Each of
    ``codes`` has a number for every sample, and gives a marker where it changes to other than 0.
    """

    def __init__(
        self,
        path: Path,
        rate: float,
        channels: tuple[Channel, ...],
        samples: Samples,
        codes: Mapping[str, np.ndarray],
        zeros: np.ndarray | float = 0.0,
    ) -> None:
        super().__init__(path, rate, channels)
        self._samples, self._zeros = samples, zeros
        self._sources = {
            name: [
                Marker(float(samples.stamps[row]), f"{column[row]:.10g}", "markers")
                for row in np.flatnonzero((np.diff(column, prepend=0) != 0) & (column != 0))
            ]
            for name, column in codes.items()
        }

    def inputs(self, settings: Settings, matcher: CueMatcher | None = None) -> Iterator[Input]:
        markers = self._markers(settings, matcher)
        yield from (Opened(self._header), Start())
        yield from in_time_order(self._blocks(), markers)

    def _markers(self, settings: Settings, matcher: CueMatcher | None) -> list[Marker]:
        asked = (settings.markers or "").casefold()
        named = {name: own for name, own in self._sources.items() if name.casefold() == asked}
        sources = named or self._sources
        if matcher:
            return choose_cues(self.path, sources, dict, matcher)
        return list(chain(*sources.values()))

    def _blocks(self) -> Iterator[Samples]:
        step = _VALUES_PER_BLOCK // len(self._header.channels)
        for start in range(0, len(self._samples.stamps), step):
            block = self._samples[start : start + step]
            yield Samples(block.stamps, np.asarray(block.values, float) - self._zeros)
