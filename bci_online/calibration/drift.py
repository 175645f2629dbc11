"""How far the EEG has moved since the calibration, and whether one electrode is to blame."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from bci_online.decoders.geometry import congruence, logm, whitener
from bci_online.decoders.model import Target
from bci_online.decoders.potato import noise_floor

_RECENT_TRIALS = 8
_FEWEST_TRIALS = 4
_TOO_FAR = 1.5  # times the spread of the calibration's own trials
_ELECTRODE_RATIO = 6  # of power, beyond what the rest of the cap did


class DriftWatch:
    """Compares the latest test trials with the calibration's, in the decoded band.

    Attributes
    ----------
    drift : float or None
        How far their centre lies from the reference, less what chance would give. Above 1, a new
        calibration is due. None with too few trials.
    """

    def __init__(self, target: Target, channels: Sequence[str]) -> None:
        self.drift: float | None = None
        self._channels = channels
        self._floor = noise_floor(target.trials[:, 0])
        self._own = target.trials[:, 0] + self._floor
        self._variance = logm(congruence(self._own, target.recentering[0])).var(0, ddof=1).sum()
        self._own_powers = np.median(_log_powers(self._own), axis=0)
        self._recent: deque[np.ndarray] = deque(maxlen=_RECENT_TRIALS)
        self._tangents, self._powers = self._recent.copy(), self._recent.copy()  # of those trials
        self._recentering = self._whitener = np.empty(0)
        self._told: set[str] = set()
        self._n_far = 0

    def take(self, matrix: np.ndarray, recentering: np.ndarray) -> list[str]:
        """Take a trial's covariance and the present whitener, and return what is new to warn of."""
        recent = self._recent
        if not np.array_equal(recentering, self._recentering):
            reference = np.linalg.inv(recentering @ recentering) + self._floor
            self._recentering, self._whitener = recentering, whitener(reference)
            self._tangents.clear()
            self._tangents.extend(logm(congruence(one, self._whitener)) for one in recent)
        recent.append(matrix + self._floor)
        self._tangents.append(logm(congruence(recent[-1], self._whitener)))
        self._powers.append(_log_powers(recent[-1]))
        if len(recent) < _FEWEST_TRIALS:
            return []
        centre = np.median(self._tangents, axis=0)
        by_chance = 1 / len(recent) + 1 / len(self._own)
        shift = np.square(centre).sum() / (self._variance + 1e-12) - by_chance
        self.drift = float(np.sqrt(max(shift, 0)) / _TOO_FAR)
        if len(recent) < _RECENT_TRIALS:
            return []
        found = [
            f"{name} has changed much since the calibration. Check its contact, or drop it, and "
            "recalibrate."
            for name in self._changed()
        ]
        self._n_far = self._n_far + 1 if self.drift > 1 else 0
        if self._n_far >= _RECENT_TRIALS:  # drowsiness comes and goes, and needs no warning
            found.append(
                "The EEG has drifted far from the calibration, which can lower the score. Check "
                "the electrodes, and recalibrate."
            )
        news = [text for text in found if text not in self._told]
        self._told.update(news)
        return news

    def _changed(self) -> list[str]:
        """Name the electrodes that lost their signal, or gained one that no other has."""
        change = np.median(self._powers, axis=0) - self._own_powers
        total, unshared = change - np.median(change, axis=1, keepdims=True)
        changed = np.maximum(-total, unshared) > np.log(_ELECTRODE_RATIO)
        return [name for name, flag in zip(self._channels, changed, strict=True) if flag]


def _log_powers(matrices: np.ndarray) -> np.ndarray:
    """Return each channel's power, and what is left of it given the others: (..., 2, p)."""
    total = np.diagonal(matrices, axis1=-2, axis2=-1)
    unshared = 1 / np.diagonal(np.linalg.inv(matrices), axis1=-2, axis2=-1)
    return np.log(np.stack([total, unshared], axis=-2))
