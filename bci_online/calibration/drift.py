"""How far the EEG has moved since the calibration, and following it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bci_online.decoders.geometry import congruence, logm, power, towards, whitener
from bci_online.decoders.model import Model
from bci_online.eeg.epoch import Epoch

_FEWEST_EPOCHS = 4
_TOO_FAR = 1.5  # times the spread of the calibration's own trials
_ADAPTATION_RATE = 0.05


def drift(model: Model, epochs: Sequence[Epoch]) -> float | None:
    """Return how far the last few epochs' centre lies from the model's reference.

    Above 1, a new calibration is due. None without a calibration, or with too few epochs.
    """
    if model.trials is None or model.classifier is None or len(epochs) < _FEWEST_EPOCHS:
        return None
    matrices = np.array([model.matrices(epoch)[0] for epoch in epochs])
    recent, own = (
        logm(congruence(stack, model.classifier.recentering))
        for stack in (matrices, model.trials.matrices[:, 0])
    )
    variance = own.var(0, ddof=1).sum() + 1e-12
    by_chance = variance * (1 / len(recent) + 1 / len(own))
    shift = np.square(np.median(recent, axis=0)).sum()  # one artifact is no drift
    return float(np.sqrt(max(shift - by_chance, 0) / variance) / _TOO_FAR)


def adapt(model: Model, epoch: Epoch) -> Model:
    """Return a model whose reference has moved one step towards an epoch that is already scored."""
    if model.trials is None or model.classifier is None:
        return model
    reference = power(model.classifier.recentering, -2)
    moved = towards(reference, model.matrices(epoch)[0], _ADAPTATION_RATE)
    return replace(model, classifier=replace(model.classifier, recentering=whitener(moved)))
