"""``train``: a source model from other people's recordings."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Console

from bci_online import __version__
from bci_online.decoders.base import Decoder
from bci_online.decoders.choice import decoder_named, short_name
from bci_online.decoders.model import Model
from bci_online.decoders.pipeline import PipelineSource
from bci_online.decoders.subject import Subject
from bci_online.decoders.windowed import WindowedSource
from bci_online.decoders.windowed_training import with_rest
from bci_online.eeg.channels import DEFAULT_CHANNELS
from bci_online.eeg.features import Features
from bci_online.eeg.markers import REST
from bci_online.errors import UserError
from bci_online.files.study import checked
from bci_online.offline.data import load_data
from bci_online.offline.settings import Offline
from bci_online.runtime.progress import track
from bci_online.runtime.terminal import say
from bci_online.session.settings import Settings
from bci_online.threads import one_thread

_CAP_SIZES = (2, 3, 5, 8, 13, 21, 32)
_SMALL_CAP = ("C3", "C4", "Cz", "CP3", "CP4", "FC3", "FC4", "CPz")


def train(data: str | Path, settings: Settings) -> Model:
    """Fit a source model on other people's recordings.

    Parameters
    ----------
    data : str or Path
        A folder with one subfolder per person, or ``moabb:NAME``.
    settings : Settings
        Its ``offline`` table names the decoder.

    Returns
    -------
    Model
        For `decoders.model_file.save_model`.
    """
    offline = Offline.of(settings)
    if len(offline.decoders) > 1:
        raise UserError(f"train fits one decoder. Choose it: --decoder {offline.decoders[0]}")
    if offline.zero_phase:
        raise UserError("A zero-phase filter can't run live. Set zero_phase = false to train.")
    if offline.rest and offline.decoders != ("windowed-sp-mdm",):
        raise UserError("--rest goes with --decoder windowed-sp-mdm.")
    (name,) = offline.decoders
    features = offline.features(name)
    with one_thread():
        loaded = load_data(data, settings, offline, features, decoder_named(name).reads_samples)
        channels, subjects = loaded.channels, loaded.subjects(loaded.people)
        loaded.check_classes(subjects.values())
        blank = Model(
            short_name(name), loaded.classes, channels, features, source_channels=channels
        )
        decoder = offline.decoder(name, blank, len(subjects))
        prepare(decoder, blank, list(subjects.values()))
        origin = {
            "people": list(subjects),
            "files": loaded.files,
            "fingerprints": loaded.fingerprints,
            "credit": loaded.credit,
            "program": f"bci-online {__version__}",
        }
        if net := decoder.get_params().get("net"):
            origin["net"] = net.model_dump_json()
        caps = typical_caps(channels) if decoder.by_subject else [np.arange(len(channels))]
        with Console().status(f"Training {name}") as line:
            decoder.on_epoch = lambda epoch, loss: line.update(
                f"Training {name}: epoch {epoch}, held-out loss {loss:.3f}"
            )
            source = decoder.train(list(subjects.values()), blank, (False, True), caps)
        if isinstance(source, WindowedSource) and offline.rest:
            source = with_rest(
                source, _rests(data, settings, offline, blank, subjects), blank.classes
            )
    if isinstance(source, PipelineSource) and (source := source.kept_for_storing()).training:
        say(
            "This pipeline asks for a slice or can't be stored, so the model holds the training "
            f"trials instead, to fit it again. Run it with --decoder {name} beside --model."
        )
    return replace(blank, origin=origin, source=source)


def _rests(
    data: str | Path, settings: Settings, offline: Offline, blank: Model, people: Iterable[str]
) -> list[np.ndarray]:
    """Read each person's epochs again, shifted so that they end at the cue."""
    features, (_, end) = blank.features, blank.features.span
    if REST in blank.classes:
        raise UserError("Rest is one of these classes already. Leave --rest out.")
    whole, *_ = shifted = [(band, (a - end, b - end)) for band, (a, b) in features.segments]
    earlier = features.model_dump() | {"window": whole[1], "parts": shifted[len(features.bands) :]}
    loaded = load_data(data, settings, offline, checked(Features, earlier))
    subjects = replace(loaded, channels=blank.channels).subjects(loaded.people)
    if lacking := [name for name in people if name not in subjects]:
        raise UserError(f"There is no EEG before the cues of {', '.join(lacking)}. --exclude them.")
    return [subjects[name].trials for name in people]


def prepare(decoder: Decoder, blank: Model, subjects: Sequence[Subject]) -> None:
    """Have the decoder summarise each subject once, and not in each fold or worker."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # LAPACK lets other threads run
        done = pool.map(lambda subject: decoder.prepare(subject, blank), subjects)
        for _ in track(done, "Averaging people", len(subjects)):
            pass


def typical_caps(channels: Sequence[str]) -> list[np.ndarray]:
    """Return the rows of ever larger caps that grow outwards from the hand areas."""

    def rank(row: int) -> tuple[int, bool]:
        name = channels[row]
        return (*_SMALL_CAP, name).index(name), name not in DEFAULT_CHANNELS

    order = np.array(sorted(range(len(channels)), key=rank))
    return [order[:size] for size in _CAP_SIZES if size < len(order)] + [order]
