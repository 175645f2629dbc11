"""What a model file's ``model.json`` holds, and the names that its arrays share."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from bci_online.decoders.learning import KEPT_BLOCKS
from bci_online.decoders.recipe import Mirror
from bci_online.eeg.features import Features
from bci_online.eeg.header import MAX_CHANNELS

FORMAT_VERSION = 2
MAX_CLASSES = 32
SIDES = {False: "unaligned", True: "aligned"}
_BASE64_WORDS = r"^(?:[A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==| )*$"

Arrays = dict[str, np.ndarray]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Origin(BaseModel):
    """The parts of a model's origin that the program reads."""

    model_config = ConfigDict(extra="allow")

    people: list[str] = []
    files: list[str] = []
    fingerprints: list[Annotated[str, Field(pattern=_BASE64_WORDS)]] = []
    credit: str = ""


class MemberEntry(BaseModel):
    """A member's values that are no arrays."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    segment: int = Field(ge=0)
    weight: float
    floor: float = Field(default=0, ge=0)


class BlockEntry(BaseModel):
    """A block of trials that the model has learnt from."""

    channels: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CHANNELS)
    n_taught: int = Field(ge=0)


class LearntEntry(BaseModel):
    """What was learnt, less its arrays."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    trust: float
    members: tuple[MemberEntry, ...]
    blocks: tuple[BlockEntry, ...] = Field(min_length=1, max_length=KEPT_BLOCKS)


class PipelineEntry(BaseModel):
    """A user's pipeline. ``spec`` is only ever shown."""

    spec: Name
    n_times: int = Field(gt=0)
    duration_s: float = Field(gt=0)
    asks: frozenset[str]


class Header(BaseModel):
    """The content of ``model.json``."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    version: Literal[1, 2]
    decoder: Name
    classes: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    channels: tuple[Name, ...] = Field(max_length=MAX_CHANNELS)
    source_channels: tuple[Name, ...] = Field(max_length=MAX_CHANNELS)
    features: Features
    origin: Origin
    participant: str = Field(default="", max_length=200)
    mirror: Mirror | None = None
    components: int | None = Field(default=None, ge=1)
    pull: float | None = Field(default=None, ge=0, le=1)
    members: tuple[MemberEntry, ...] = ()
    source_classes: tuple[Name, ...] = Field(default=(), max_length=MAX_CLASSES)
    learnt: LearntEntry | None = None
    pipeline: PipelineEntry | None = None
