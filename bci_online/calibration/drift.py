"""How far the EEG has moved since the calibration."""

import numpy as np

from bci_online.decoders.geometry import congruence, logm
from bci_online.decoders.model import Target

RECENT_TRIALS = 8
_FEWEST_TRIALS = 4
_TOO_FAR = 1.5  # times the spread of the calibration's own trials


def drift(target: Target, trials: np.ndarray) -> float | None:
    """Return how far the centre of trials, (n, n_segments, p, p), lies from the reference.

    Above 1, a new calibration is due. None with too few trials.
    """
    if len(trials) < _FEWEST_TRIALS:
        return None
    stacks = (trials[:, 0], target.trials[:, 0])
    recent, own = (logm(congruence(stack, target.recentering[0])) for stack in stacks)
    variance = own.var(0, ddof=1).sum() + 1e-12
    by_chance = variance * (1 / len(recent) + 1 / len(own))
    shift = np.square(np.median(recent, axis=0)).sum()  # one artifact is no drift
    return float(np.sqrt(max(shift - by_chance, 0) / variance) / _TOO_FAR)
