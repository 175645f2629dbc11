"""Choosing a session's model and its calibration, before anything is recorded."""

import secrets
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from bci_online.calibration.rest import NO_REST
from bci_online.decoders.model import Model
from bci_online.decoders.model_file import MODEL_SUFFIX, load_model, model_path
from bci_online.decoders.pipeline import names_a_file
from bci_online.eeg.channels import DEFAULT_CHANNELS
from bci_online.eeg.markers import REST
from bci_online.errors import UserError
from bci_online.files.folder import CALIBRATIONS
from bci_online.session.settings import ANONYMOUS, Settings

_MOST_TARGETS = 4


def open_model(settings: Settings, copy: Path | None = None) -> Model:
    """Load the model that the settings name, or a copy of it. ``none`` is a blank one."""
    if settings.model == "none":
        return _blank(settings)
    if settings.band or settings.window:
        raise UserError("A trained model has its own band and window. Give those to `train`.")
    name = str(copy or (latest_model(settings) if settings.model == "last" else settings.model))
    model = load_model(name, named_file(settings)) if copy else load_own(name, settings)
    if model.source and model.source.obstacle:
        raise UserError(model.source.obstacle)
    if settings.classes or REST in settings.events:
        model = model.for_classes(settings.classes_or(()))
    if settings.decoder and not (names_a_file(settings.decoder) and names_a_file(model.decoder)):
        raise UserError(
            f"--decoder {settings.decoder} goes with --model none --calibration labeled."
        )
    return model


def latest_model(settings: Settings) -> Path | str:
    """Return the participant's latest calibration, or the starter if there is none."""
    if settings.participant == ANONYMOUS:
        raise UserError("--model last needs to know whose. Give --participant.")
    saved = Path(CALIBRATIONS, f"sub-{settings.participant}").glob(f"*{MODEL_SUFFIX}")
    # A name begins with the time of its calibration, which copying the folder leaves as it is.
    return max(saved, key=lambda path: (path.name[:17], path.stat().st_mtime_ns), default="starter")


def _blank(settings: Settings) -> Model:
    blank = Model("none", settings.classes_or(("left", "right")), DEFAULT_CHANNELS)
    if settings.records_only and (settings.decoder or settings.learn):
        raise UserError("With --model none only labels can teach. Add --calibration labeled.")
    if not (settings.decoder or settings.band or settings.window):
        return blank
    from bci_online.decoders import choice  # scikit-learn is slow to import

    decoder = choice.decoder_named(settings.decoder or "mdm")
    blank = replace(blank, features=choice.features_for(decoder, settings.band, settings.window))
    if not settings.decoder:
        return blank
    trainer = choice.improved(decoder, blank, n_people=1).train_on_own
    return replace(blank, decoder=choice.short_name(settings.decoder), trainer=trainer)


def named_file(settings: Settings) -> str | None:
    """Return the FILE.py:NAME that the user gave, if they gave one."""
    return settings.decoder if names_a_file(settings.decoder) else None


def load_own(path: str, settings: Settings) -> Model:
    """Load a model, unless it is known to be another participant's calibration."""
    model = load_model(path, named_file(settings))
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
    asked = "calibration" in given or "calibration_trials" in given or settings.model == "last"
    return "none" if model.target and not asked else settings.calibration


def resolved(settings: Settings, model: Model, given: set[str] | None = None) -> Settings:
    """Fill in the settings that depend on the model or on chance, and check them against it.

    ``given`` are the keys that the user set together with the model: by default, all that are set.
    """
    if unknown := set(settings.feedback.thresholds) - set(model.classes):
        raise UserError(
            f"feedback.thresholds names {', '.join(sorted(unknown))}, "
            f"but the classes are {', '.join(model.classes)}."
        )
    kind = calibration_for(model, settings, given or settings.model_fields_set)
    if model.target and not (model.source or model.learnt) and kind == "unlabeled":
        raise UserError("That calibration has no source people: use --calibration labeled or none.")
    if settings.self_paced and kind == "none" and not model.rest:
        raise UserError(NO_REST)
    if settings.task == "targets" and len(model.classes) > _MOST_TARGETS:
        raise UserError(f"--task targets has room for {_MOST_TARGETS} classes. Use --task cues.")
    seed = secrets.randbits(31) if settings.timing.seed is None else settings.timing.seed
    timing = settings.timing.model_copy(update={"seed": seed})
    return settings.model_copy(update={"calibration": kind, "timing": timing})
