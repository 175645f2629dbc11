"""What the engine returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from bci_online.calibration.calibrate import Calibration

Phase = Literal["calibration", "test"]


@dataclass(frozen=True)
class Cued:
    """A marker has begun a trial."""

    label: str


@dataclass(frozen=True)
class Trial:
    """One cue and what came of it: a row of ``predictions.csv``.

    ``status`` is ``ok``, ``artifact`` (decided, but flagged), or why there is no decision.
    ``cue_time`` and ``end_time``, the time of the epoch's last sample, are on the local clock.
    """

    run: int
    trial: int
    onset_s: float
    phase: Phase
    label: str
    status: str
    cue_time: float
    end_time: float | None = None
    prediction: str | None = None
    probabilities: tuple[float, ...] = ()


@dataclass(frozen=True)
class Calibrated:
    """A calibration is ready."""

    calibration: "Calibration"


@dataclass(frozen=True)
class Feedback:
    """One sliding window, with the evidence accumulated up to it.

    ``held`` means an artifact or a fault: the evidence stays as it was. After a fault there are
    no ``probabilities``. ``selection`` is the class whose threshold the evidence has just reached.
    """

    time: float
    probabilities: tuple[float, ...]
    evidence: tuple[float, ...]
    held: bool = False
    selection: str | None = None


@dataclass(frozen=True)
class Notice:
    """Something that the operator should read, in plain text."""

    text: str
    level: Literal["info", "warning", "error"] = "warning"


Event = Cued | Trial | Calibrated | Feedback | Notice
