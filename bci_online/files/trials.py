"""A recording's trials, cut by the live chain."""

from collections.abc import Callable, Sequence
from itertools import chain

from bci_online.decoders.model import Model
from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import DEFAULT_CHANNELS
from bci_online.eeg.features import Features
from bci_online.eeg.fingerprint import Fingerprinter
from bci_online.eeg.markers import CueMatcher
from bci_online.eeg.timeline import STEPPED_BACK
from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.session.commands import Finish
from bci_online.session.engine import Engine
from bci_online.session.events import Epoched, Event, Notice
from bci_online.session.settings import Settings


def cutter(
    settings: Settings,
    classes: Sequence[str],
    features: Features,
    take: Callable[[Cut], None],
    channels: Sequence[str] = DEFAULT_CHANNELS,
) -> Engine:
    """Return an engine that decodes nothing, and hands each trial's cut to ``take``."""
    blank = Model("none", tuple(classes), tuple(channels), features)
    engine = Engine(settings.model_copy(update={"calibration": "none"}), blank)
    engine.outputs.append(lambda event: take(event.cut) if isinstance(event, Epoched) else None)
    return engine


def read_cuts(
    recording: Recording, settings: Settings, classes: Sequence[str], features: Features
) -> tuple[list[Cut], tuple[str, ...], str]:
    """Return a cut for each cue, the names of all the channels, and the samples' fingerprint."""
    settings = recording.with_own(settings.model_copy(update={"classes": tuple(classes)}))
    cuts: list[Cut] = []
    engine = cutter(settings, classes, features, cuts.append)

    def note_clock(event: Event) -> None:
        if isinstance(event, Notice) and event.text.startswith(STEPPED_BACK):
            recording.warn(f"{recording.path}: {event.text}")

    engine.outputs.append(note_clock)
    printer = Fingerprinter(settings.labels)
    for item in chain(recording.inputs(settings, CueMatcher(classes, settings.events)), [Finish()]):
        engine.feed(item)
        printer.take(item)
    status = engine.status()
    if status.problem and not any(cut.epoch for cut in cuts):
        raise UserError(f"{recording.path}: {status.problem}")
    return cuts, status.labels, printer.fingerprint()
