"""Choosing a session's model and its calibration, before anything is recorded."""

import secrets
from collections.abc import Collection
from pathlib import Path

from bci_online.decoders.model import Model
from bci_online.decoders.model_file import load_model, model_path
from bci_online.eeg.channels import DEFAULT_CHANNELS
from bci_online.errors import UserError
from bci_online.session.settings import ANONYMOUS, Settings


def open_model(settings: Settings, copy: Path | None = None) -> Model:
    """Load the model that the settings name, or a copy of it. ``none`` is a blank one."""
    if settings.model != "none":
        return load_model(copy) if copy else load_own(settings.model, settings)
    return Model("none", settings.classes_or(("left", "right")), DEFAULT_CHANNELS)


def load_own(path: str, settings: Settings) -> Model:
    """Load a model, unless it is known to be another participant's calibration."""
    model = load_model(path)
    folders = [part[4:] for part in model_path(path).resolve().parts[-3:-1] if part[:4] == "sub-"]
    owner = next(
        (one for one in (model.participant, *folders[::-1]) if one not in ("", ANONYMOUS)), ""
    )
    other = owner and owner.casefold() != settings.participant.casefold()
    known = settings.participant != ANONYMOUS
    if model.target and other and known and not settings.borrow_calibration:
        raise UserError(
            f"{path} is a calibration of participant {owner}, and this is {settings.participant}. "
            "Calibrate anew, or add --borrow-calibration if that is meant."
        )
    return model


def calibration_for(model: Model, settings: Settings, given: Collection[str]) -> str:
    """A saved calibration is used as it is, unless the keys that were given ask for a new one."""
    asked = "calibration" in given or "calibration_trials" in given
    return "none" if model.target and not asked else settings.calibration


def resolved(settings: Settings, model: Model, given: set[str] | None = None) -> Settings:
    """Fill in the settings that depend on the model or on chance, and check them against it.

    ``given`` are the keys that the user set together with the model: by default, all that are set.
    """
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
    kind = calibration_for(model, settings, given or settings.model_fields_set)
    if model.target and not model.source and kind == "unlabeled":
        raise UserError("That calibration has no source people: use --calibration labeled or none.")
    seed = secrets.randbits(31) if settings.timing.seed is None else settings.timing.seed
    timing = settings.timing.model_copy(update={"seed": seed})
    return settings.model_copy(update={"calibration": kind, "timing": timing})
