"""Where a session is, what moves it, and all that others may know of it."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Command
from bci_online.session import commands
from bci_online.session.settings import Settings

if TYPE_CHECKING:
    from bci_online.session.control_scores import ControlScore
    from bci_online.session.events import Trial


class State(StrEnum):
    """Where a session is."""

    CAP_CHECK = "cap check"
    CALIBRATING = "calibrating"
    RUNNING = "running"
    PAUSED = "paused"
    BETWEEN_RUNS = "between runs"
    OVER = "over"


ACTIVE = (State.CALIBRATING, State.RUNNING)
IN_RUN = (*ACTIVE, State.PAUSED)
_IDLE = (State.CAP_CHECK, State.BETWEEN_RUNS)

# The states in which each command is obeyed, and the one that it leads to. Elsewhere it is
# ignored. RUNNING stands for CALIBRATING for as long as a calibration is due.
TRANSITIONS: dict[type[Command], tuple[tuple[State, ...], State]] = {
    commands.Start: (_IDLE, State.RUNNING),
    commands.Recalibrate: (_IDLE + IN_RUN, State.RUNNING),
    commands.Pause: (ACTIVE, State.PAUSED),
    commands.Stop: (IN_RUN, State.PAUSED),
    commands.Resume: ((State.PAUSED,), State.RUNNING),
    commands.Abort: (IN_RUN, State.BETWEEN_RUNS),
    commands.EndRun: (IN_RUN, State.BETWEEN_RUNS),
    commands.NextFile: (_IDLE + IN_RUN, State.CAP_CHECK),
    commands.Finish: (_IDLE + IN_RUN, State.OVER),
}


@dataclass(frozen=True)
class Status:
    """A snapshot of the engine."""

    settings: Settings
    state: State = State.CAP_CHECK
    classes: tuple[str, ...] = ()
    run: int = 0
    trials: tuple["Trial", ...] = ()
    waiting: int = 0  # cues whose epoch has not ended
    epoch_end_s: float = 0.0
    notes: tuple[tuple[float, str], ...] = ()  # each with its time, which counts as onsets do
    unmatched: Counter[str] = field(default_factory=Counter)  # markers that are no cues

    header: StreamHeader | None = None
    problem: str | None = None  # why the stream gives no epochs
    labels: tuple[str, ...] = ()  # one per channel, in standard spelling; "" if unnamed
    used: tuple[str, ...] = ()  # the electrodes that the decoder reads
    dropped: tuple[str, ...] = ()
    unit_factor: float = 1.0  # what the header's unit is off by
    seconds: float = 0.0  # of samples so far
    measured_rate: float | None = None  # lately
    overall_rate: float | None = None
    gaps: int = 0
    lost_samples: int = 0

    calibration: str = "none"  # the kind that this session's own is, or will be
    model_number: int = 0
    calibration_due: bool = False
    usable: tuple[str, ...] = ()  # the classes of the slice's trials that count so far
    progress: tuple[int, int] = (0, 0)  # done and due
    verdict: str | None = None
    calibration_good: bool = True
    reused: bool = False  # an earlier calibration is in use, or has decided
    scored_own_slice: bool = False
    drift: float | None = None  # away from the calibration; over 1 calls for a new one
    worst_drift: float | None = None
    calibration_of: str | None = None  # the owner of a saved calibration that was loaded

    threshold: float | None = None  # of self-paced commands
    n_selections: int = 0
    control: "ControlScore | None" = None  # if a self-paced session has cues after its calibration
    steering: bool = False  # a trial's outcome is still open
    points: int = 0  # of this run
    best_points: int = 0  # of any run so far
    difficulty: float | None = None

    @property
    def running(self) -> bool:
        """Whether a run is under way, perhaps paused."""
        return self.state in IN_RUN

    @property
    def paused(self) -> bool:
        """Whether that run is paused."""
        return self.state is State.PAUSED
