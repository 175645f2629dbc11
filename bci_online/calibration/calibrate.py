"""Fitting a source model to a person's slice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.calibration.verdict import judge
from bci_online.decoders.geometry import submatrices
from bci_online.decoders.model import Model, Slice
from bci_online.decoders.potato import outliers
from bci_online.eeg.epoch import Epoch
from bci_online.errors import UserError


@dataclass(frozen=True)
class Calibration:
    """A calibrated model, which epochs the potato ``rejected``, and a verdict in plain words."""

    model: Model
    rejected: tuple[bool, ...]
    good: bool
    verdict: str


def calibrate(
    source: Model,
    channels: Sequence[str],
    epochs: Sequence[Epoch],
    labels: Sequence[str] | None = None,
) -> Calibration:
    """Calibrate on a slice's usable epochs, with their class names if it is labeled.

    It starts from the source people even if ``source`` is itself a calibration.
    """
    channels = source.in_order(channels)
    _check_slice(source, len(epochs), labels)
    matrices = np.array([source.features.matrices(epoch.pick(channels)) for epoch in epochs])
    numbers = None if labels is None else np.array([source.classes.index(n) for n in labels])
    trials, rejected = clean_slice(matrices, numbers)
    model = source.fitted_to(channels, trials)
    return Calibration(model, tuple(rejected.tolist()), *judge(model, trials, int(rejected.sum())))


def _check_slice(model: Model, n_trials: int, labels: Sequence[str] | None) -> None:
    if n_trials < 2:
        raise UserError(
            f"Calibration needs two usable trials or more, and has {n_trials}. "
            "Check the electrodes, or raise --calibration-trials."
        )
    if model.source is None:
        if labels is None:
            raise UserError("With --model none only labels can teach: use --calibration labeled.")
        if missing := [name for name in model.classes if name not in labels]:
            raise UserError(
                f"The calibration has no usable trial of {' or '.join(missing)}, and there is no "
                "source model to stand in. Raise --calibration-trials."
            )


def clean_slice(matrices: np.ndarray, labels: np.ndarray | None) -> tuple[Slice, np.ndarray]:
    """Return the slice without the potato's outliers, and a mask of those."""
    rejected = outliers(matrices)
    if labels is None:
        return Slice(matrices[~rejected]), rejected
    # A class that is all outliers is how this person does the task, not an artifact.
    rejected &= np.isin(labels, labels[~rejected])
    return Slice(matrices[~rejected], labels[~rejected]), rejected


def without_slice(source: Model, channels: Sequence[str]) -> Model:
    """Cut a model down to these channels. A saved calibration stays one; a source gets none."""
    channels = source.in_order(channels)
    if source.trials is None:
        return source.fitted_to(channels, None)
    if channels == source.channels:
        return source
    if unknown := [name for name in channels if name not in source.channels]:
        raise UserError(
            f"The calibration was made without {', '.join(unknown)}. "
            "Leave that out with --channels, or calibrate again."
        )
    rows = np.array([source.channels.index(name) for name in channels])
    trials = Slice(submatrices(source.trials.matrices, rows), source.trials.labels)
    return source.fitted_to(channels, trials)
