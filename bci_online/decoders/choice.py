"""From a name such as ``sp-mdm`` or ``mine.py:make`` to a decoder that is ready to train."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import ValidationError

from bci_online.decoders.base import Caps, Decoder
from bci_online.decoders.estimators import DECODERS
from bci_online.decoders.model import Model
from bci_online.decoders.pipeline import (
    PipelineSource,
    Training,
    asked_for,
    names_a_file,
    new_pipeline,
)
from bci_online.decoders.recipe import COMPONENTS_PER_CLASS, mirror_of
from bci_online.decoders.source import Source
from bci_online.decoders.subject import Subject
from bci_online.eeg.features import Features, Window
from bci_online.errors import UserError, require_extra


class OwnPipeline(Decoder):
    """Trains the classifier of epochs that ``spec``, FILE.py:NAME, makes."""

    reads_samples: ClassVar = True

    def __init__(self, *, spec: str) -> None:
        self.spec = spec

    def train(
        self, subjects: Sequence[Subject], blank: Model, sides: Sequence[bool], caps: Caps
    ) -> Source:
        signals = [one.signals for one in subjects if one.signals is not None]
        if len({one.shape[-1] for one in signals}) > 1 or len(signals) < len(subjects):
            raise UserError(
                "A pipeline needs recordings of one sampling rate. --exclude the others."
            )
        training = Training(
            np.concatenate(signals).astype(np.float32),  # as it would be stored
            np.concatenate([one.labels for one in subjects]),
            np.repeat(np.arange(len(subjects)), [len(one.labels) for one in subjects]),
        )
        start, end = blank.features.window
        return PipelineSource(
            np.array([one.mean for one in subjects]),  # feedback is made from these
            np.array([one.class_means for one in subjects]),
            np.array([one.counts for one in subjects]),
            spec=self.spec,
            n_times=training.signals.shape[-1],
            duration_s=end - start,
            pipeline=training.fitted(self.spec),
            training=training,
            asks=frozenset(asked_for(new_pipeline(self.spec))),
        )

    def train_on_own(self, slice_: Subject, blank: Model) -> Source:
        source = self.train([slice_], blank, (), ())
        assert isinstance(source, PipelineSource)
        return replace(source, training=None, asks=frozenset())


def decoder_named(name: str) -> Decoder:
    """Return an untrained decoder in its published form, or say what is amiss."""
    if names_a_file(name):
        new_pipeline(name)
        path, _, function = name.rpartition(":")
        return OwnPipeline(spec=f"{Path(path).resolve()}:{function}")
    if name.lower() not in DECODERS:
        raise UserError(
            f"--decoder can't be {name}: choose from {', '.join(DECODERS)}, or FILE.py:NAME."
        )
    decoder = DECODERS[name.lower()]()
    if decoder.needs:
        require_extra(*decoder.needs, f"Training {name}")
    return decoder


def short_name(name: str) -> str:
    """Return a decoder's name without the folders of its file."""
    return Path(name).name if names_a_file(name) else name.lower()


def features_for(
    decoder: Decoder, band: Window | None, window: Window | None, **others: Any
) -> Features:
    """Return the preprocessing that a decoder needs, in the given band and window or its own."""
    band, window = band or Features().bands[0], window or decoder.window
    if window[0] < 0:
        raise UserError("The window can't begin before the cue. Give --window START,END.")
    table = {"bands": (band, *Features().bands[1:]), "window": window} | others
    try:
        return Features.model_validate(table).with_parts(decoder.parts(band, window))
    except ValidationError as error:
        raise UserError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def improved(decoder: Decoder, blank: Model, n_people: int) -> Decoder:
    """Add mirroring and the spatial filter, to a decoder that takes them."""
    # One person's model is for that person, whose two hemispheres do differ.
    mirror = mirror_of(blank.channels, blank.classes) if n_people > 1 else None
    wanted = {"mirror": mirror, "components": COMPONENTS_PER_CLASS * len(blank.classes)}
    taken = {key: value for key, value in wanted.items() if key in decoder.get_params()}
    return decoder.set_params(**taken, **decoder.tuned)
