"""What the engine tells, and the outputs that it tells it to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from bci_online.eeg.inputs import Command
from bci_online.eeg.trial_status import TrialStatus
from bci_online.session.state import State

if TYPE_CHECKING:
    from bci_online.calibration.verdict import Calibration
    from bci_online.decoders.model import Model
    from bci_online.eeg.chain import Cut

Phase = Literal["calibration", "test"]


@dataclass(frozen=True)
class Cued:
    """A marker has begun a trial.

    Attributes
    ----------
    label : str
        The cued class.
    time : float
        On LSL's local clock.
    """

    label: str
    time: float


@dataclass(frozen=True)
class Trial:
    """One cue and what came of it: a row of ``predictions.csv``.

    A slice's trials are told together once it is complete, since each one's status depends on all.

    Attributes
    ----------
    run, trial : int
        Both count from 1.
    onset_s : float
        The cue, in seconds after the first sample of the file or the live session.
    phase : {"calibration", "test"}
    label, prediction : str
        The cued class, and the decided one or None.
    status : TrialStatus
        A string: ``ok``, ``artifact`` (decided, but flagged), or why there is no decision.
    cue_time, end_time : float
        The cue and the epoch's last sample, on LSL's local clock.
    probabilities : tuple of float, length n_classes
        In the order of the model's classes. Empty without a decision.
    overlaps : bool
        Whether its epoch overlaps an earlier one, so that it is not independent.
    model : int or None
        The number of the frozen model that decided, from 1.
    outcome : {"hit", "miss", "timeout"} or None
        What the participant was shown, with targets or sham feedback. It follows the event.
    time_to_outcome_s : float or None
    """

    run: int
    trial: int
    onset_s: float
    phase: Phase
    label: str
    status: TrialStatus
    cue_time: float
    end_time: float | None = None
    prediction: str | None = None
    probabilities: tuple[float, ...] = ()
    overlaps: bool = False
    model: int | None = None
    outcome: str | None = None
    time_to_outcome_s: float | None = None


@dataclass(frozen=True)
class Calibrated:
    """A calibration is ready.

    Attributes
    ----------
    calibration : Calibration
        Its ``good`` is a bool, and its ``verdict`` a sentence or two.
    """

    calibration: "Calibration"


@dataclass(frozen=True)
class Feedback:
    """One sliding window, with the evidence accumulated up to it.

    Attributes
    ----------
    time : float
        Of its last sample, on LSL's local clock.
    probabilities, evidence : tuple of float, length n_classes
        The window's own, and their sum with a leak. While it is held there are no probabilities.
        Self-paced, the evidence is in standard deviations of the person's rest.
    held : bool
        An artifact or a fault: the evidence stays as it was.
    selection : str or None
        The class whose threshold the evidence has just reached.
    levels : tuple of float, length n_classes
        What to draw: 0 is no evidence, and 1 is the threshold or the cursor's target.
    """

    time: float
    probabilities: tuple[float, ...]
    evidence: tuple[float, ...]
    held: bool = False
    selection: str | None = None
    levels: tuple[float, ...] = ()


@dataclass(frozen=True)
class Notice:
    """Something that the operator should read.

    Attributes
    ----------
    text : str
        Plain text.
    level : {"info", "warning", "error"}
    """

    text: str
    level: Literal["info", "warning", "error"] = "warning"


@dataclass(frozen=True)
class Updated:
    """A model has learnt from further trials."""

    model: "Model"


@dataclass(frozen=True)
class Selection:
    """A self-paced command. ``time_s`` counts as a trial's onset does."""

    feedback: Feedback
    time_s: float
    run: int


@dataclass(frozen=True)
class Outcome:
    """What the participant is shown of a trial: a ``hit``, a ``miss`` or a ``timeout``."""

    trial: int
    outcome: str
    time_s: float
    points: int


@dataclass(frozen=True)
class Pulse:
    """A live session is alive: once a second, and whenever its samples stop or return."""

    receiving: bool


@dataclass(frozen=True)
class Epoched:
    """A trial's epoch has ended. ``in_slice`` tells that its `Trial` is held back for now."""

    trial: int
    cut: "Cut"
    in_slice: bool


@dataclass(frozen=True)
class Marked:
    """The built-in protocol has sent a GDF code."""

    code: int
    time: float


@dataclass(frozen=True)
class StateChanged:
    """The session has moved, by a command or by the calibration's beginning or end."""

    state: State
    cause: Command | None


PublicEvent = Cued | Trial | Calibrated | Feedback | Notice
Event = PublicEvent | Updated | Selection | Outcome | Pulse | Epoched | Marked | StateChanged


Output = Callable[[Event], None]
