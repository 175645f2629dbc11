"""A plain verdict on a calibration."""

import numpy as np

from bci_online.decoders.model import Model, Slice

_ENOUGH_TRIALS = 6
_ENOUGH_PER_CLASS_ALONE = 5
_TOLERABLE_ARTIFACTS = 1 / 3


def judge(model: Model, trials: Slice, n_rejected: int) -> tuple[bool, str]:
    """Return whether the slice is good, and a sentence or two for the operator.

    This judges the signal. Only feedback trials can show how well the person is decoded.
    """
    n_clean = len(trials.matrices)
    tally = f"{n_clean} clean trials" + (f", {n_rejected} left out as artifacts" * bool(n_rejected))
    if advice := _advice(model, trials, n_rejected):
        return False, f"Poor calibration: {tally}. {advice}"
    return True, f"Good calibration: {tally}."


def _advice(model: Model, trials: Slice, n_rejected: int) -> str:
    n_clean = len(trials.matrices)
    if n_rejected >= _TOLERABLE_ARTIFACTS * (n_clean + n_rejected):
        return "Ask the participant to relax the jaw and blink between trials, then recalibrate."
    if n_clean < _ENOUGH_TRIALS:
        return f"Recalibrate with at least {_ENOUGH_TRIALS}."
    if trials.labels is not None:
        counts = np.bincount(trials.labels, minlength=len(model.classes))
        wanted = 1 if model.source else _ENOUGH_PER_CLASS_ALONE
        if counts.min() < wanted:
            rarest = model.classes[counts.argmin()]
            return f"{counts.min()} are of {rarest}: recalibrate with more trials."
    return ""
