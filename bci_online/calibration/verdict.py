"""A plain verdict on a calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.decoders.model import Model
from bci_online.eeg.channels import site_of
from bci_online.eeg.features import RIDGE
from bci_online.eeg.quality import BRIDGED, all_alike, unlikeness

_IDENTICAL = 1e-4  # of `unlikeness`: less than an amplifier's own noise leaves
_ENOUGH_TRIALS = 6
_ENOUGH_PER_CLASS_ALONE = 5
_TOLERABLE_ARTIFACTS = 1 / 3


@dataclass(frozen=True)
class Calibration:
    """A calibrated model, and whether its slice was ``good``, with a ``verdict`` in plain words."""

    model: Model
    good: bool
    verdict: str


def judged(model: Model, cued: Sequence[str], n_rejected: int) -> Calibration:
    """Return the calibration with a sentence or two for the operator.

    This judges the signal. Only feedback trials can show how well the person is decoded.
    """
    tally = f"{len(cued)} clean trials" + (
        f", {n_rejected} left out as artifacts" * bool(n_rejected)
    )
    if advice := _bridges(model) or _advice(model, cued, n_rejected):
        return Calibration(model, False, f"Poor calibration: {tally}. {advice}")
    return Calibration(model, True, f"Good calibration: {tally}.")


def _bridges(model: Model) -> str:
    """Name channels that carry one signal. A trace of gel between neighbours does no harm."""
    assert model.target
    matrix = model.target.trials[:, 0].mean(axis=0)
    unlike = unlikeness(
        matrix - np.eye(len(matrix)) * matrix.trace() / len(matrix) * RIDGE / (1 + RIDGE)
    )
    if all_alike(unlike):
        return "All channels are nearly identical. Check the reference, then recalibrate."
    bridged = np.argwhere(np.triu(unlike < BRIDGED))
    pairs = [
        f"{model.channels[a]} and {model.channels[b]}"
        for a, b in bridged
        if unlike[a, b] < _IDENTICAL
        or not _neighbours(model.channels[a], model.channels[b])
        or len(np.unique(bridged)) > len(unlike) / 2
    ]
    remedy = "are bridged or identical. Remove the gel between them or drop one, then recalibrate."
    return f"{', '.join(pairs[:4])} {remedy}" if pairs else ""


def _neighbours(first: str, second: str) -> bool:
    a, b = site_of(first), site_of(second)
    return bool(a and b and abs(a.steps - b.steps) <= 1 and abs(a.line - b.line) <= 2)


def _advice(model: Model, cued: Sequence[str], n_rejected: int) -> str:
    n_clean = len(cued)
    if n_rejected >= _TOLERABLE_ARTIFACTS * (n_clean + n_rejected):
        return "Ask the participant to relax the jaw and blink between trials, then recalibrate."
    if n_clean < _ENOUGH_TRIALS:
        return f"Recalibrate with at least {_ENOUGH_TRIALS}."
    rarest = min(model.classes, key=cued.count)
    wanted = 1 if model.source and not model.origin.get("own") else _ENOUGH_PER_CLASS_ALONE
    earlier = model.learnt and model.learnt.n_trials > n_clean
    if model.calibration == "labeled" and not earlier and cued.count(rarest) < wanted:
        return f"{cued.count(rarest)} are of {rarest}: recalibrate with more trials."
    return ""
