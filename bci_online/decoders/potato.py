"""A Riemannian potato per band: how far an epoch may lie from the calibration and still be EEG."""

from dataclasses import dataclass

import numpy as np

from bci_online.decoders.geometry import congruence, expm, log_spectrum, logm, whitener

_RADIUS = 1.7  # times the slice's median distance
_FEWEST_TRIALS = 5  # with fewer, an outlier cannot be told from the rest
_FOLDS = 12


@dataclass(frozen=True, eq=False)
class Potato:
    """``whiteners`` (n_bands, p, p) are the centres, and ``typical`` the distances, of clean EEG."""

    whiteners: np.ndarray
    typical: np.ndarray

    @classmethod
    def around(cls, matrices: np.ndarray) -> "Potato":
        """Fit it to clean trials, (n_trials, n_bands, p, p)."""
        typical = np.median(_held_out_distances(matrices), axis=0)
        return cls(_whiteners(matrices), np.maximum(typical, 1e-6))

    def flags(self, matrices: np.ndarray) -> bool:
        """Whether one epoch's matrices, (n_bands, p, p), show an artifact."""
        return bool((_excess(matrices, self.whiteners) > _RADIUS * self.typical).any())


def outliers(matrices: np.ndarray) -> np.ndarray:
    """Mark the trials that lie outside the others' potato, but never more than half."""
    rejected = np.zeros(len(matrices), bool)
    while len(kept := np.flatnonzero(~rejected)) >= _FEWEST_TRIALS:
        distances = _held_out_distances(matrices[kept])
        ratios = (distances / np.maximum(np.median(distances, axis=0), 1e-6)).max(1)
        worst = np.argsort(-ratios)[: len(matrices) // 2 - rejected.sum()]
        worst = worst[ratios[worst] > _RADIUS]
        if not len(worst):
            break
        rejected[kept[worst]] = True
    return rejected


def _excess(matrices: np.ndarray, whiteners: np.ndarray) -> np.ndarray:
    """Return the part of the distance that is added power. Imagery removes power instead."""
    return np.linalg.norm(np.maximum(log_spectrum(matrices, whiteners), 0), axis=-1)


def _whiteners(matrices: np.ndarray) -> np.ndarray:
    """Whiten by one step towards the Riemannian mean, which is near enough for a threshold."""
    rough = whitener(expm(logm(matrices).mean(0)))
    return rough @ expm(-logm(congruence(matrices, rough)).mean(0) / 2)


def _held_out_distances(matrices: np.ndarray) -> np.ndarray:
    """A few trials lie much nearer to their own mean than later ones will, so leave each out."""
    distances = np.empty(matrices.shape[:2])
    folds = np.arange(len(matrices)) % _FOLDS
    for fold in np.unique(folds):
        distances[folds == fold] = _excess(
            matrices[folds == fold], _whiteners(matrices[folds != fold])
        )
    return distances
