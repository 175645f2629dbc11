"""What training leaves behind, and from which every calibration starts."""

from dataclasses import dataclass, field

import numpy as np

from bci_online.decoders.geometry import congruence, distance, expm, mean, power, whitener
from bci_online.decoders.heads import Head, NearestMean
from bci_online.decoders.people import People
from bci_online.decoders.recipe import Mirror, class_tangents, spatial_filter


@dataclass(frozen=True, eq=False)
class Source:
    """A decoder as fitted on the source people.

    Attributes
    ----------
    heads
        One for matrices as they are (key False) and one for aligned ones (True). SP-MDM has none:
        it makes them from ``people`` for the cap in use.
    slopes
        With the same keys: rows of a channel count and the softmax slope fitted for it.
    pull
        The lambda of SPD-Mani-Net+Reg. With None, people are aligned by recentering.
    """

    people: People
    mirror: Mirror | None = None
    components: int | None = None
    pull: float | None = None
    heads: dict[bool, Head] = field(default_factory=dict)
    slopes: dict[bool, np.ndarray] = field(default_factory=dict)

    def head(self, rows: np.ndarray, aligned: bool) -> Head:
        """Return the head for these channels, which for SP-MDM may be any of its own."""
        if self.heads:
            return self.heads[aligned]
        tangents = class_tangents(self.people, self.mirror, rows)
        projection = spatial_filter(tangents, self.components)
        if aligned:
            prototypes = congruence(expm(tangents), projection)
        else:
            people = self.people.pick(rows)
            projection = whitener(mean(people.means)) @ projection
            prototypes = congruence(people.class_means, projection)
        present = self.people.counts > 0
        shares = np.eye(present.shape[1])[np.nonzero(present)[1]] / present.sum(0)
        return NearestMean(projection, np.zeros((len(rows),) * 2), prototypes[present], shares)

    def slope(self, n_channels: int, aligned: bool) -> float:
        """Return the softmax slope for a cap of this size, or 1 where none was fitted."""
        if aligned not in self.slopes:
            return 1.0
        sizes, slopes = self.slopes[aligned].T
        return float(np.interp(n_channels, sizes, slopes))


def alignment(own_mean: np.ndarray, means: np.ndarray, pull: float | None) -> np.ndarray:
    """Return the congruence that recenters a person or, with ``pull``, draws them to the others.

    The others are weighted by inverse distance, normalised to sum to one.
    """
    recentering = whitener(own_mean)
    if pull is None:
        return recentering
    target = own_mean
    distances = distance(means, recentering)
    if (others := distances > 1e-6).any():  # the person may be among the sources
        target = (1 - pull) * own_mean + pull * np.average(means[others], 0, 1 / distances[others])
    return recentering @ power(target, 0.5)
