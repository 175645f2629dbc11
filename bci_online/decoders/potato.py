"""A Riemannian potato per band: how far an epoch may lie from the calibration and still be EEG.

Of the distance's terms it keeps the largest: the log power ratio in the one spatial direction that
gained most. A blink or a clench adds power in few directions, while imagery removes power, and this
term's spread hardly depends on the number of channels.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bci_online.decoders.geometry import congruence, expm, log_spectrum, logm, whitener

_DECODED_BAND_RATIO = 5  # its rhythms wax and wane by themselves
_OTHER_BAND_RATIO = 3
_LATER_OTHER_BAND_RATIO = 4  # slow waves grow in the course of a session
_GROSS_RATIO = 3  # beyond the radius
_FLOOR = 0.02
_FEWEST_TRIALS = 5  # with fewer, an outlier cannot be told from the rest


@dataclass(frozen=True, eq=False)
class Potato:
    """Each band's centre, as ``whiteners`` (n_bands, p, p), and its radius."""

    whiteners: np.ndarray
    radii: np.ndarray

    @classmethod
    def around(cls, matrices: np.ndarray, as_released: bool = False) -> "Potato":
        """Fit it to clean trials, (n_trials, n_bands, p, p)."""
        if as_released:
            whiteners, distances = _centre_and_distances(matrices)
            return cls(whiteners, _radii(distances))
        whiteners, distances = _centre_and_distances(matrices + noise_floor(matrices))
        return cls(whiteners, _radii(distances, _LATER_OTHER_BAND_RATIO))

    def flags(self, matrices: np.ndarray) -> tuple[bool, bool]:
        """Whether one epoch's matrices, (n_segments, p, p), show an artifact, and a gross one."""
        bands = matrices[: len(self.radii)]
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(self._limits - bands)  # inside, at a tenth of the eigenvalues' cost
            return False, False
        gains = log_spectrum(bands, self.whiteners)[:, -1]
        excess = float((gains - self.radii).max())
        return excess > 0, excess > np.log(_GROSS_RATIO)

    @cached_property
    def _limits(self) -> np.ndarray:
        """Each band's most power in every direction."""
        centres = np.linalg.inv(self.whiteners @ self.whiteners.mT)
        return np.exp(self.radii)[:, None, None] * centres


def noise_floor(matrices: np.ndarray) -> np.ndarray:
    """Return what to add to trials, (n_trials, ..., p, p), before their changes are judged.

    Between electrodes that are close or bridged there is next to no signal, and a microvolt more
    would count as a large gain.
    """
    power = np.median(np.diagonal(matrices, axis1=-2, axis2=-1).mean(-1), axis=0)
    return _FLOOR * power[..., None, None] * np.eye(matrices.shape[-1])


def outliers(matrices: np.ndarray) -> np.ndarray:
    """Mark the trials that lie outside the others' potato, but never more than half."""
    rejected = np.zeros(len(matrices), bool)
    while len(kept := np.flatnonzero(~rejected)) >= _FEWEST_TRIALS:
        _, distances = _centre_and_distances(matrices[kept])
        beyond = (distances - _radii(distances)).max(1)
        worst = np.argsort(-beyond)[: len(matrices) // 2 - rejected.sum()]
        if not len(worst := worst[beyond[worst] > 0]):
            break
        rejected[kept[worst]] = True
    return rejected


def _radii(distances: np.ndarray, other_ratio: float = _OTHER_BAND_RATIO) -> np.ndarray:
    ratios = [_DECODED_BAND_RATIO] + [other_ratio] * (distances.shape[1] - 1)
    return np.median(distances, axis=0) + np.log(ratios)


def _centre_and_distances(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the whiteners of the trials' centre, and each one's distance from the others'.

    A few trials lie much nearer to their own centre than later ones will, so each is left out.
    One step towards the Riemannian mean is near enough for a threshold.
    """
    rough = whitener(expm(logm(matrices).mean(0)))
    tangents = logm(congruence(matrices, rough))
    others = (tangents.sum(0) - tangents) / (len(matrices) - 1)
    distances = log_spectrum(matrices, rough @ expm(-others / 2))[..., -1]
    return rough @ expm(-tangents.mean(0) / 2), distances
