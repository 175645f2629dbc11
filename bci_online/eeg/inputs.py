"""The one ordered sequence of inputs that a session consists of, live or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from bci_online.eeg.header import StreamHeader

Sender = Literal["eeg", "markers", "local"]


@dataclass(frozen=True, slots=True)
class Opened:
    """The EEG stream starts, or returns."""

    header: StreamHeader


@dataclass(frozen=True, slots=True)
class Samples:
    """Raw samples, shape (n_times, n_channels), with the sender's time stamps."""

    stamps: np.ndarray
    values: np.ndarray

    def __getitem__(self, part: slice) -> "Samples":
        return Samples(self.stamps[part], self.values[part])

    @staticmethod
    def join(chunks: Sequence["Samples"]) -> "Samples":
        """Return consecutive chunks as one."""
        if len(chunks) == 1:
            return chunks[0]
        stamps = np.concatenate([chunk.stamps for chunk in chunks])
        return Samples(stamps, np.concatenate([chunk.values for chunk in chunks]))


@dataclass(frozen=True, slots=True)
class Marker:
    """A marker, stamped on the clock of ``sender``.

    The built-in protocol's are ``local``. They name the class that they ``cue``, and so do those
    of another program's file, which are matched before any is handed on.
    """

    stamp: float
    text: str
    sender: Sender = "local"
    cue: str | None = None


@dataclass(frozen=True, slots=True)
class ClockOffset:
    """What to add to a sender's stamps from now on, measured at ``stamp`` on its clock."""

    sender: Sender
    stamp: float
    offset: float


@dataclass(frozen=True, slots=True)
class Lost:
    """The EEG stream is gone, as of local time ``stamp``."""

    stamp: float = 0.0


@dataclass(frozen=True, slots=True)
class BadSpan:
    """A stretch that a file marks as bad, in local time. It comes before its samples."""

    start: float
    stop: float


@dataclass(frozen=True)
class Command:
    """One of `session.commands`, given at local time ``stamp``. Without one, it is a request."""

    stamp: float = field(default=0.0, kw_only=True)


Input = Opened | Samples | Marker | ClockOffset | Lost | BadSpan | Command
