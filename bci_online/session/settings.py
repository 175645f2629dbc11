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
    trials_per_class: int = Field(default=20, ge=1, le=10_000)
    blocks: int = Field(default=1, ge=1, le=1000)
    seed: int | None = Field(default=None, ge=0)  # drawn, and recorded, when not given

    @model_validator(mode="after")
    def _rest_is_a_range(self) -> Self:
        if self.rest[0] > self.rest[1]:
            raise ValueError("rest is [shortest, longest]")
        return self


class FeedbackSettings(Section):
    """What happens to the frozen model's sliding-window predictions."""

    rate: float = Field(default=16.0, ge=1, le=100)
    smoothing: float = Field(default=0.9, ge=0, lt=1)
    unsure: float = Field(default=0.05, ge=0, lt=1)  # windows this close to chance are skipped
    threshold: Probability = 0.7
    thresholds: dict[str, Probability] = {}  # by class, where it differs

    def threshold_of(self, name: str) -> float:
        """Return the evidence at which this class is selected."""
        return self.thresholds.get(name, self.threshold)


class Display(Section):
    """The participant's window."""

    screen: int | None = Field(
        default=None, ge=1
    )  # full screen there; None: the second, if there is one
    photodiode: bool = False
    cue_position: Annotated[Literal["central", "lateral"], _ANY_CASE] = "central"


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
    participant: str = ANONYMOUS
    borrow_calibration: bool = False
    out: str | None = None
    publish: bool = False
    duration: float | None = Field(default=None, gt=0)
    timing: Timing = Timing()
    feedback: FeedbackSettings = FeedbackSettings()
    display: Display = Display()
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
        return "self-paced" if self.self_paced else "cues"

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
