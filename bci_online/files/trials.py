"""A recording's trials, cut by the live chain."""

from collections.abc import Sequence
from itertools import chain

from bci_online.eeg.chain import Cut
from bci_online.eeg.epoch import Window
from bci_online.eeg.features import Features
from bci_online.eeg.markers import CUE_CODES, CueMatcher, no_cues_message
from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.files.xdf_session import SessionRecording
from bci_online.session.intake import Intake
from bci_online.session.settings import Settings


def classes_of(recording: Recording, settings: Settings) -> tuple[str, ...]:
    """Return the classes that the settings name, or else those that the markers spell."""
    if settings.classes or settings.events:
        return settings.classes or tuple(settings.events)
    if isinstance(recording, SessionRecording):
        return recording.classes
    markers = recording.markers(settings)
    found = set(map(CueMatcher(tuple(CUE_CODES), {}), markers))
    if len(classes := tuple(name for name in CUE_CODES if name in found)) < 2:
        raise UserError(f"{recording.path}: {no_cues_message(('left', 'right'), markers)}")
    return classes


def read_cuts(
    recording: Recording,
    settings: Settings,
    classes: Sequence[str],
    features: Features,
    window: Window,
) -> list[Cut]:
    """Return a cut for each cue. A session's own labels and events hold unless others are given."""
    if own := recording.settings:
        events = {name: markers for name, markers in own.events.items() if name in classes}
        given = {"labels": settings.labels or own.labels, "events": settings.events or events}
        settings = settings.model_copy(update=given)
    intake = Intake(settings, classes, features, window)
    if isinstance(recording, SessionRecording):
        intake.matcher.use_codes_of(recording.classes)
    taken = chain.from_iterable(map(intake.take, recording.inputs(settings, intake.matcher)))
    cuts = [item for item in taken if isinstance(item, Cut)]
    cuts += intake.cuts(give_up="incomplete")
    if intake.problem and not any(cut.epoch for cut in cuts):
        raise UserError(f"{recording.path}: {intake.problem}")
    return cuts
