"""What can be asked of a session. A recording keeps each command under its name in `NAMES`."""

from collections.abc import Sequence
from dataclasses import dataclass

from bci_online.eeg.inputs import Command


class Start(Command):
    """Start a run: the calibration if one is due, then a block."""


class Pause(Command):
    """Stop cues after the current trial, and selections at once."""


class Stop(Command):
    """Stop everything now, the current trial too, until `Resume`."""


class Resume(Command):
    """Go on after a pause."""


class Abort(Command):
    """End the run now, giving up the current trial."""


class EndRun(Command):
    """The task has come to the end of its run."""


class Recalibrate(Command):
    """Forget the calibration, and start a run with a new one."""


class NextFile(Command):
    """A replay goes on with another recording."""


class Finish(Command):
    """End the session. Trials whose samples never came keep their row."""


@dataclass(frozen=True)
class Relabel(Command):
    """Name the stream's first channels."""

    labels: Sequence[str]


@dataclass(frozen=True)
class Drop(Command):
    """Leave exactly these electrodes out."""

    channels: Sequence[str]


@dataclass(frozen=True)
class Reuse(Command):
    """Decode with a saved calibration instead of calibrating."""

    path: str


@dataclass(frozen=True)
class Note(Command):
    """Keep a time-stamped note."""

    text: str


@dataclass(frozen=True)
class SetThreshold(Command):
    """Move the threshold of self-paced commands, in standard deviations of the person's rest."""

    threshold: float


NAMES = {Relabel: "labels", SetThreshold: "threshold", EndRun: "end-run"} | {
    kind: kind.__name__.lower()
    for kind in (Start, Pause, Stop, Resume, Abort, Recalibrate, Drop, Reuse, Note)
}
