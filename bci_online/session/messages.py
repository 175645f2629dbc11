"""What the host and the windows' process send each other.

The host sends `View`, `Streams`, `Traces`, `Scene` and `Feedback`. The windows send `Connect`,
`Replay`, `WorkIn`, commands, `Painted`, `Playback`, `Leave` and `Quit`. The windows keep no state
that matters: a new one is complete after its first `View`.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bci_online.eeg.header import StreamHeader
from bci_online.session.events import Notice
from bci_online.session.scores import Score
from bci_online.session.settings import Settings
from bci_online.session.state import Status

SceneKind = Literal[
    "idle",
    "baseline",
    "cross",
    "ready",
    "cue",
    "imagine",
    "feedback",
    "outcome",
    "rest",
    "paused",
    "break",
]


@dataclass(frozen=True)
class Streams:
    """The LSL streams in sight, sent about once a second during the ``setup`` step."""

    eeg: tuple[StreamHeader, ...]
    markers: tuple[StreamHeader, ...]


@dataclass(frozen=True)
class Traces:
    """New unfiltered samples of every channel, shape (n_times, n_channels), in microvolts."""

    values: np.ndarray
    rate: float


@dataclass(frozen=True)
class Scene:
    """What the participant should see from now on.

    The host waits for `Painted` after each scene of kind ``cue``. ``ready`` is the cross with a
    beep, and ``imagine`` the cross from the cue's end to the end of the scored epoch. ``label`` is
    the cued class, None in self-paced feedback. An ``outcome`` scene has its trial's.
    """

    kind: SceneKind = "idle"
    label: str | None = None
    number: int = 0
    outcome: str | None = None


@dataclass(frozen=True)
class Position:
    """Where a replay stands. ``n_trials`` counts the whole recording's."""

    files: tuple[Path, ...]
    seconds: float
    duration: float
    n_trials: int
    speed: float = 1.0
    paused: bool = False


@dataclass(frozen=True)
class View(Status):
    """All that the operator's window shows, sent on each change and about twice a second."""

    # "opening" is the wait after Connect or Replay; "cap" lasts until the first start.
    step: Literal["setup", "opening", "cap", "calibration", "feedback", "result"] = "setup"
    error: str | None = None  # why the last Connect or Replay failed, or why there's no decoding
    folder: Path | None = None
    simulated: bool = False
    position: Position | None = None  # None when live
    link: Literal["ok", "stalled", "lost"] = "ok"
    score: Score = field(default_factory=Score)
    latency_ms: float | None = None  # median, from an epoch's last chunk to its decision
    notices: tuple[Notice, ...] = ()  # the latest, oldest first; notes are among them


@dataclass(frozen=True)
class Connect:
    """Start recording a live session, at the cap check. A rehearsal's EEG is simulated."""

    settings: Settings
    rehearse: bool = False


@dataclass(frozen=True)
class WorkIn:
    """Make this the data folder, between sessions."""

    folder: Path


@dataclass(frozen=True)
class Replay:
    """Replay files, or replay them anew with other settings, such as another model.

    ``changes`` holds only the settings that the user gave, since a recording may bring its own.
    """

    files: tuple[Path, ...]
    changes: dict[str, Any]


@dataclass(frozen=True)
class Painted:
    """Scene ``number`` reached the screen at ``time``, on LSL's local clock."""

    number: int
    time: float


@dataclass(frozen=True)
class Playback:
    """Steer a replay. ``trial`` jumps to just before that trial's cue."""

    paused: bool | None = None
    speed: float | None = None
    trial: int | None = None


@dataclass(frozen=True)
class Leave:
    """Finish, and go back to ``setup`` for the next participant or file."""


@dataclass(frozen=True)
class Quit:
    """Finish, and end the program. The host closes the connection once all is saved."""
