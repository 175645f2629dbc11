"""What reads a short sliding window: for feedback, and for self-paced commands."""

from dataclasses import dataclass

import numpy as np

from bci_online.decoders.geometry import congruence, logm

FLOOR = 0.1  # half a second has too few samples for a full matrix


@dataclass(frozen=True, eq=False)
class Gauge:
    """Directions in the tangent space of a window's decoded band.

    Attributes
    ----------
    recentering : ndarray, shape (p, p)
    directions : ndarray, shape (n_readings, p, p)
    centre : ndarray, shape (n_readings,)
    precisions : ndarray, shape (n_bands, p, p)
        Each band's inverse reference, by which a window's power is measured.
    limits : ndarray, shape (n_bands, 2)
        The least and the most power that is still EEG.
    """

    recentering: np.ndarray
    directions: np.ndarray
    centre: np.ndarray
    precisions: np.ndarray
    limits: np.ndarray

    def tangents(self, windows: np.ndarray) -> np.ndarray:
        """Turn covariances, (..., n_bands, p, p), into the decoded band's tangent vectors."""
        return logm(congruence(windows[..., 0, :, :], self.recentering), FLOOR)

    def read(self, window: np.ndarray) -> np.ndarray:
        """Return a window's reading along each direction."""
        return (self.directions * self.tangents(window)).sum((1, 2)) - self.centre

    def clean(self, windows: np.ndarray) -> np.ndarray:
        """Whether each window is free of artifacts and of NaN."""
        power = (windows * self.precisions).sum((-2, -1))
        return ((power > self.limits[:, 0]) & (power < self.limits[:, 1])).all(-1)


@dataclass(frozen=True, eq=False)
class Rest:
    """A person's rest. Every figure is in standard deviations of it.

    Attributes
    ----------
    gauge
        Reads effort, which is imagery against rest, and then the side of each class but rest.
    offset, scale
        The mean and the standard deviation of the evidence that those readings give.
    imagery
        How high that evidence typically rose in the calibration's trials.
    cued : ndarray, shape (p, p)
        The mean tangent vector of the short windows in those trials, of every class.
    """

    gauge: Gauge
    offset: float
    scale: float
    imagery: float
    cued: np.ndarray
