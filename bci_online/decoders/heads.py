"""What is left of any decoder once it is trained: arrays that score one matrix per class."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from bci_online.decoders.geometry import congruence, distance, logm, mean, whitener


@dataclass(frozen=True, eq=False)
class Head:
    """``projection``, of shape (n_channels, d), takes a matrix to where it is scored."""

    projection: np.ndarray

    def __post_init__(self) -> None:
        # With one memory layout, a head computes the same bits before and after it is saved.
        for field in fields(self):
            array = np.array(getattr(self, field.name), float, order="C")
            array.flags.writeable = False
            object.__setattr__(self, field.name, array)

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        """Return one score per class. The highest wins."""
        raise NotImplementedError

    def behind(self, projection: np.ndarray) -> Self:
        """Return the head that first applies this congruence."""
        return replace(self, projection=projection @ self.projection)


@dataclass(frozen=True, eq=False)
class NearestMean(Head):
    """Scores a class by its negated average distance: MDM, SP-MDM and SPD-Mani-Net.

    Attributes
    ----------
    shrinkage : ndarray, shape (n_channels, n_channels)
        Its inner product with the matrix is added to the projected diagonal. Zero but for a net.
    means : ndarray, shape (n_means, d, d)
    shares : ndarray, shape (n_means, n_classes)
        The weight of each mean in each class's distance.
    """

    shrinkage: np.ndarray
    means: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, matrices: np.ndarray, labels: np.ndarray) -> Self:
        """Return the MDM of these matrices: one mean per class."""
        identity, classes = np.eye(matrices.shape[-1]), np.unique(labels)
        means = np.array([mean(matrices[labels == label]) for label in classes])
        return cls(identity, 0 * identity, means, np.eye(len(classes)))

    def behind(self, projection: np.ndarray) -> Self:
        shrinkage = congruence(self.shrinkage, projection.T)
        return replace(super().behind(projection), shrinkage=shrinkage)

    @cached_property
    def _whiteners(self) -> np.ndarray:
        return whitener(self.means)

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        embedded = embed(matrix, self.projection, self.shrinkage)
        return -distance(embedded, self._whiteners) @ self.shares


@dataclass(frozen=True, eq=False)
class Linear(Head):
    """Scores tangent vectors by ``weights`` (n_classes, d, d) and ``bias`` (n_classes,)."""

    weights: np.ndarray
    bias: np.ndarray

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        tangent = logm(congruence(matrix, self.projection))
        return (self.weights * tangent).sum((1, 2)) + self.bias


def embed(matrices: np.ndarray, projection: np.ndarray, shrinkage: np.ndarray) -> np.ndarray:
    """Return A' P A + <B, P> I, into which any stack of BiMap and shrinkage layers folds."""
    added = (matrices * shrinkage).sum((-2, -1), keepdims=True)
    return congruence(matrices, projection) + added * np.eye(projection.shape[1])
