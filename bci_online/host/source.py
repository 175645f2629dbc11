"""Resolving a session's settings and its source model, before anything is recorded."""

import hashlib
import secrets
from dataclasses import dataclass
from pathlib import Path

from bci_online.decoders.model import Model, blank_model
from bci_online.decoders.model_file import load_model, model_path
from bci_online.eeg.channels import DEFAULT_CHANNELS
from bci_online.errors import UserError
from bci_online.session.settings import Settings


@dataclass(frozen=True)
class SourceModel:
    """A source model, and the bytes of its file, which a blank one doesn't have."""

    model: Model
    content: bytes | None = None

    @classmethod
    def open(cls, settings: Settings, path: Path | None = None) -> "SourceModel":
        """Load the model that the settings name, or its copy at ``path``."""
        if settings.model != "none":
            name = path or settings.model
            return cls(load_model(name), model_path(name).read_bytes())
        classes = settings.classes or tuple(settings.events) or ("left", "right")
        if len(set(classes)) < max(2, len(classes)) or not all(classes):
            raise UserError("Name two or more different classes, such as --classes left,right.")
        return cls(blank_model(classes, DEFAULT_CHANNELS))

    @property
    def sha256(self) -> str | None:
        """The hash of the model's file."""
        return None if self.content is None else hashlib.sha256(self.content).hexdigest()


def resolved(settings: Settings, model: Model) -> Settings:
    """Fill in the settings that depend on the model or on chance, and check them against it."""
    if settings.classes and set(settings.classes) != set(model.classes):
        raise UserError(
            f"The model's classes are {', '.join(model.classes)}, not "
            f"{', '.join(settings.classes)}. Train a model for those, or start without one: "
            "--model none --calibration labeled."
        )
    if unknown := set(settings.feedback.thresholds) - set(model.classes):
        raise UserError(
            f"feedback.thresholds names {', '.join(sorted(unknown))}, "
            f"but the classes are {', '.join(model.classes)}."
        )
    changes: dict[str, object] = {}
    if model.calibrated and not {"calibration", "calibration_trials"} & settings.model_fields_set:
        changes["calibration"] = "none"
    if settings.timing.seed is None:
        changes["timing"] = settings.timing.model_copy(update={"seed": secrets.randbits(31)})
    return settings.model_copy(update=changes)
