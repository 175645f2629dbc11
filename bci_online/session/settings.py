"""Everything that a study file or a flag can set."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from bci_online.eeg.markers import parse_events
from bci_online.errors import UserError


def _names(value: Any) -> Any:
    """Accept ``C3,C4`` wherever a list of names is wanted."""
    return (
        [name.strip() for name in value.strip(" ,").split(",")] if isinstance(value, str) else value
    )


ANONYMOUS = "anonymous"
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Pair = Annotated[tuple[float, float], BeforeValidator(_names)]
Seconds = Annotated[float, Field(ge=0, le=3600)]
Probability = Annotated[float, Field(gt=0, le=1)]


class Section(BaseModel):
    """A table of a study file: frozen, and strict about its keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Timing(Section):
    """The built-in Graz protocol, in seconds."""

    baseline: Seconds = 20.0
    cross: Seconds = 3.0
    calibration_cross: Seconds = 2.0  # at most ``cross``
    beep: Seconds = 1.0  # before the cue; 0 for none
    cue: Seconds = 1.25
    feedback: Seconds = 2.75  # from the end of the scored epoch
    rest: tuple[Seconds, Seconds] = (1.5, 3.5)
    between_blocks: Seconds = 0.0  # where no operator starts the next
    trials_per_class: int = Field(default=20, ge=1, le=10_000)
    blocks: int = Field(default=1, ge=1, le=1000)
    seed: int | None = Field(default=None, ge=0)  # drawn, and recorded, when not given

    @model_validator(mode="after")
    def _rest_is_a_range(self) -> Self:
        if self.rest[0] > self.rest[1]:
            raise ValueError("rest is [shortest, longest]")
        return self


class FeedbackSettings(Section):
    """How short sliding windows are summed into a cued trial's evidence."""

    rate: float = Field(default=16.0, ge=1, le=100)
    smoothing: float | None = Field(default=None, ge=0, lt=1)  # None: a memory of 1.2 s
    unsure: float = Field(default=0.0, ge=0, lt=1)  # windows this close to chance are skipped
    threshold: Probability = 0.7
    thresholds: dict[str, Probability] = {}  # by class, where it differs

    def threshold_of(self, name: str) -> float:
        """Return the evidence at which this class is selected."""
        return self.thresholds.get(name, self.threshold)


class ControlSettings(Section):
    """What makes a self-paced command."""

    false_per_minute: float = Field(default=2.0, ge=0.01, le=10)
    threshold: float | None = Field(default=None, gt=0, le=20)  # in place of that target
    dwell: Seconds = 0.5
    shortest_interval: Seconds = 1.0
    prompt_rest: tuple[Seconds, Seconds] = (6.0, 10.0)


class TargetSettings(Section):
    """The task in which a cursor is steered to a target."""

    timeout: float = Field(default=8.0, ge=1, le=120)
    difficulty: float = Field(default=2.0, ge=1, le=5)
    follow_performance: bool = False


class Words(Section):
    """Every text on the participant's screen."""

    instructions: str = (
        "Look at the cross, and keep still. At each cue, imagine the feeling of that movement, "
        "without moving. Blink between trials."
    )
    wait: str = "Please wait"
    baseline: str = "Relax, and look at the cross"
    paused: str = "Paused"
    block_break: str = "Take a break"
    finished: str = "Thank you"
    hold_still: str = "Hold still"
    hit: str = "Correct"
    miss: str = "Missed"
    timeout: str = "Time is up"
    points: str = "Points"
    best: str = "Your best"
    classes: dict[str, str] = {}  # what each class is called, where that differs


class Display(Section):
    """The participant's window."""

    screen: int | None = Field(
        default=None, ge=1
    )  # full screen there; None: the second, if there is one
    photodiode: bool = False
    cue_position: Annotated[Literal["central", "lateral"], _ANY_CASE] = "central"
    feedback: Annotated[Literal["bar", "hand"], _ANY_CASE] = "bar"
    feedback_from_cue: bool = False


class Settings(Section):
    """A session's settings, frozen and checked.

    Parameters
    ----------
    **keys
        Those of a study file, which the manual's page on settings describes. A table such as
        ``timing`` or ``offline`` is a dict, and a list of names may be one string: ``"C3,C4"``.
    """

    model: str = "starter"
    stream: Name | None = None
    markers: Name | None = None
    events: dict[str, tuple[str, ...]] = {}
    classes: Names = ()  # only with model "none"; otherwise the model's
    labels: Names = ()
    channels: Names = ()
    drop: Names = ()
    calibration: Annotated[Literal["unlabeled", "labeled", "none"], _ANY_CASE] = "unlabeled"
    calibration_trials: int = Field(default=12, ge=2, le=10_000)
    adaptive: bool = False
    learn: bool = False
    learn_every: int = Field(default=20, ge=1, le=10_000)
    decoder: Name | None = None
    band: Pair | None = None
    window: Pair | None = None
    self_paced: bool = False
    prompts: bool = False
    task: Annotated[Literal["cues", "targets"], _ANY_CASE] = "cues"
    group: Name | None = None
    sham: bool = False
    sham_success: float = Field(default=0.7, ge=0, le=1)
    allocation: Name | None = None
    board: Name | None = None
    port: Name | None = None
    cap: Name | None = None
    send: Names = ()
    participant: str = ANONYMOUS
    borrow_calibration: bool = False
    out: str | None = None
    publish: bool = False
    duration: float | None = Field(default=None, gt=0)
    timing: Timing = Timing()
    feedback: FeedbackSettings = FeedbackSettings()
    control: ControlSettings = ControlSettings()
    targets: TargetSettings = TargetSettings()
    display: Display = Display()
    words: Words = Words()
    offline: dict[str, Any] = {}  # read and checked by train and validate

    @property
    def records_only(self) -> bool:
        """Whether the session gives cues without decoding them."""
        return self.model == "none" and self.calibration != "labeled"

    def classes_or(self, otherwise: Sequence[str]) -> tuple[str, ...]:
        """Return the classes that are named, alone or with their events, or else these."""
        classes = self.classes or tuple(self.events) or tuple(otherwise)
        if len(set(classes)) < max(2, len(classes)) or not all(classes):
            raise UserError("Name two classes or more, each once, such as --classes left,right.")
        return classes

    @property
    def task_name(self) -> str:
        """The key of the participant's task."""
        return "self-paced" if self.self_paced else self.task

    @property
    def blind(self) -> bool:
        """Whether no screen may tell real feedback from sham."""
        return self.allocation is not None

    def without_arm(self) -> Self:
        """Return the settings as a blinded session may show them."""
        return self.model_copy(update={"group": None, "sham": False})

    @property
    def has_outcomes(self) -> bool:
        """Whether what the participant was shown is kept beside each decision."""
        return self.task == "targets" or self.sham or self.blind

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if (self.sham or self.blind) and self.send:
            raise ValueError("sham feedback, or an allocation file, can't go with --send")
        if self.has_outcomes and (self.self_paced or self.records_only):
            raise ValueError("--task targets and sham feedback need cued trials that are decoded")
        if self.prompts and not self.self_paced:
            raise ValueError("--prompts goes with --self-paced")
        return self

    @field_validator("events", mode="before")
    @classmethod
    def _events(cls, value: Any) -> Any:
        return parse_events(value) if isinstance(value, str | dict) else value

    @field_validator("model", "out")
    @classmethod
    def _path(cls, value: str | None) -> str | None:
        if value is not None and not (value and value.isprintable()):
            raise ValueError("give a path; in a study file, write a Windows path in single quotes")
        return value

    @field_validator("model")
    @classmethod
    def _model_name(cls, value: str) -> str:
        name = value.strip().lower()
        return (
            name
            if name in ("none", "last", "starter", "starter-sp-mdm", "starter-spd-mani-net")
            else value
        )

    @field_validator("participant")
    @classmethod
    def _participant(cls, value: str) -> str:
        value = value.strip().removeprefix("sub-")
        if not (value.replace("-", "").replace("_", "").isalnum() and len(value) <= 64):
            raise ValueError("use up to 64 letters, digits, - and _, such as P01")
        return value
