"""What every kind of recording offers."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from bci_online.eeg.fingerprint import Fingerprinter
from bci_online.eeg.header import Channel, StreamHeader, check_limits
from bci_online.eeg.inputs import Input, Marker, Samples
from bci_online.eeg.markers import CUE_CODES, CueMatcher
from bci_online.session.settings import Settings

REPEATS_ITSELF = "holds some EEG twice, so trials may count twice. Crop it to one pass."
NO_CUES = CueMatcher((), {})  # for reading the samples alone


class Recording(ABC):
    """A file that can be turned into the engine's inputs.

    Attributes
    ----------
    settings : Settings or None
        Those that it was recorded with, if it is one of this program's sessions.
    warnings : list of str
        What has so far been found wrong with the file, though it could be read.
    """

    settings: Settings | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []

    def warn(self, text: str) -> None:
        """Add to the warnings, each once."""
        if text not in self.warnings:
            self.warnings.append(text)

    def fingerprint(self, settings: Settings) -> str:
        """Return what identifies its samples in any format, for `eeg.fingerprint.shared_eeg`."""
        printer = Fingerprinter(self.with_own(settings).labels)
        for item in self.inputs(settings, NO_CUES):
            printer.take(item)
        return printer.fingerprint()

    @cached_property
    def sha256(self) -> str:
        """The hash of the file that holds the samples."""
        with self._data_file().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @property
    def simulated(self) -> bool:
        """Whether it is a rehearsal, with the simulated participant or on ``play``."""
        return any(header.simulated for header in self.headers())

    @abstractmethod
    def headers(self) -> list[StreamHeader]:
        """Return all its streams."""

    @abstractmethod
    def eeg(self, settings: Settings) -> StreamHeader:
        """Return the EEG's header, or say why there is no one EEG stream."""

    @abstractmethod
    def markers(self, settings: Settings, matcher: CueMatcher | None = None) -> Counter[str]:
        """Count the markers that could be cues or, with ``matcher``, those of the cues' source."""

    @abstractmethod
    def inputs(self, settings: Settings, matcher: CueMatcher | None = None) -> Iterator[Input]:
        """Yield what a live session would have received. ``matcher`` finds the cues' stream."""

    def cued_classes(self, settings: Settings) -> tuple[str, ...]:
        """Return the classes that its markers spell."""
        found = set(map(CueMatcher(tuple(CUE_CODES), {}), self.markers(settings)))
        return tuple(name for name in CUE_CODES if name in found)

    def with_own(self, settings: Settings) -> Settings:
        """Return the settings with a session's own labels and events, unless others are given."""
        if self.settings is None:
            return settings
        classes = settings.classes or self.settings.events
        events = {name: own for name, own in self.settings.events.items() if name in classes}
        labels = settings.labels or self.settings.labels
        return settings.model_copy(update={"labels": labels, "events": settings.events or events})

    def _data_file(self) -> Path:
        return self.path


class OneStreamRecording(Recording):
    """A file that holds just one stream of EEG, with its markers."""

    def __init__(self, path: Path, rate: float, channels: tuple[Channel, ...]) -> None:
        super().__init__(path)
        check_limits(path.name, len(channels), rate)
        self._header = StreamHeader(path.name, "EEG", rate, channels, "double64")

    def headers(self) -> list[StreamHeader]:
        return [self._header]

    def eeg(self, settings: Settings) -> StreamHeader:
        return self._header

    def markers(self, settings: Settings, matcher: CueMatcher | None = None) -> Counter[str]:
        return Counter(marker.text for marker in self._markers(settings, matcher))

    @abstractmethod
    def _markers(self, settings: Settings, matcher: CueMatcher | None) -> list[Marker]:
        """Return all that could be cues or, with ``matcher``, those of the cues' source."""


def in_time_order(items: Iterable[Input], markers: Iterable[Marker]) -> Iterator[Input]:
    """Put each marker just before the first sample that is not older than it."""
    waiting = deque(sorted(markers, key=lambda marker: marker.stamp))
    for item in items:
        while isinstance(item, Samples) and waiting:
            reached = item.stamps >= waiting[0].stamp
            if not reached.any():
                break
            if split := int(np.argmax(reached)):
                yield item[:split]
                item = item[split:]
            yield waiting.popleft()
        yield item
    yield from waiting
