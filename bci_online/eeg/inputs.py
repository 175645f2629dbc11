"""The one ordered sequence of inputs that a session consists of, live or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bci_online.eeg.header import StreamHeader

Source = Literal["eeg", "markers", "local"]


@dataclass(frozen=True, slots=True)
class Opened:
    """The EEG stream starts, or returns. Each file of a replay is a ``new_run``."""

    header: StreamHeader
    new_run: bool = False


@dataclass(frozen=True, slots=True)
class Samples:
    """Raw samples, shape (n_times, n_channels), with the sender's time stamps."""

    stamps: np.ndarray
    values: np.ndarray

    def __getitem__(self, part: slice) -> "Samples":
        return Samples(self.stamps[part], self.values[part])

    def local_times(self, offset: float) -> np.ndarray:
        """Return the stamps on the local clock. One that is not finite becomes a plain jump."""
        return np.where(np.isfinite(self.stamps), self.stamps, 0) + offset

    @staticmethod
    def join(chunks: Sequence["Samples"]) -> "Samples":
        """Return consecutive chunks as one."""
        if len(chunks) == 1:
            return chunks[0]
        stamps = np.concatenate([chunk.stamps for chunk in chunks])
        return Samples(stamps, np.concatenate([chunk.values for chunk in chunks]))


@dataclass(frozen=True, slots=True)
class Marker:
    """A marker, stamped on the clock of ``source``. Built-in cues are ``local``."""

    stamp: float
    text: str
    source: Source = "local"


@dataclass(frozen=True, slots=True)
class ClockOffset:
    """What to add to a source's stamps from now on, measured at ``stamp`` on its clock."""

    source: Source
    stamp: float
    offset: float


@dataclass(frozen=True, slots=True)
class Lost:
    """The EEG stream is gone, as of local time ``stamp``."""

    stamp: float = 0.0


@dataclass(frozen=True, slots=True)
class Command:
    """Something that the operator did, at local time ``stamp``.

    ============== ========================= ===================================================
    name           value                     effect
    ============== ========================= ===================================================
    labels         list of str               name the stream's first channels
    drop           list of str               leave exactly these electrodes out
    start                                    start a run: calibration if one is due, then a block
    pause, resume                            cues stop after the current trial, and go on
    abort                                    end the run now, giving up the current trial
    recalibrate                              forget the calibration, and start a new one
    reuse          path of a calibration     decode with that instead of calibrating
    note           str                       keep a time-stamped note
    ============== ========================= ===================================================
    """

    name: Literal[
        "labels", "drop", "start", "pause", "resume", "abort", "recalibrate", "reuse", "note"
    ]
    value: Any = None
    stamp: float = 0.0


Input = Opened | Samples | Marker | ClockOffset | Lost | Command
