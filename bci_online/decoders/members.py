"""What is left of any decoder once it is trained: arrays that score one matrix per class."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from bci_online.decoders.geometry import congruence, distance, logm, mean, whitener


@dataclass(frozen=True, eq=False)
class Member:
    """One term of a model's logits: ``weight`` times the scores of one segment's matrix.

    Attributes
    ----------
    projection : ndarray, shape (n_channels, d)
        Takes the matrix to where it is scored.
    segment : int
        A position in the model's ``features.segments``.
    """

    projection: np.ndarray
    _: KW_ONLY
    segment: int = 0
    weight: float = 1.0

    def __post_init__(self) -> None:
        # With one memory layout, a member computes the same bits before and after it is saved.
        for name, array in self.arrays().items():
            object.__setattr__(self, name, np.array(array, float, order="C"))
            getattr(self, name).flags.writeable = False

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the fitted arrays by name."""
        return {one.name: getattr(self, one.name) for one in fields(self) if not one.kw_only}

    def scores(self, matrices: np.ndarray) -> np.ndarray:
        """Turn matrices, (..., n_channels, n_channels), into scores, (..., n_classes)."""
        raise NotImplementedError

    def logits(self, trials: np.ndarray, signals: np.ndarray | None = None) -> np.ndarray:
        """Return its term for covariances of shape (..., n_segments, n_channels, n_channels)."""
        return self.weight * self.scores(trials[..., self.segment, :, :])

    def behind(self, projection: np.ndarray) -> Self:
        """Return the member that first applies this congruence."""
        return replace(self, projection=projection @ self.projection)

    def times(self, factor: float) -> Self:
        """Return the member with its weight multiplied."""
        return replace(self, weight=self.weight * factor)


@dataclass(frozen=True, eq=False)
class NearestMean(Member):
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
        """Return the MDM of matrices (n_trials, d, d) and labels (n_trials,): a mean per class."""
        identity, classes = np.eye(matrices.shape[-1]), np.unique(labels)
        means = np.array([mean(matrices[labels == label]) for label in classes])
        return cls(identity, 0 * identity, means, np.eye(len(classes)))

    def behind(self, projection: np.ndarray) -> Self:
        shrinkage = congruence(self.shrinkage, projection.T)
        return replace(self, projection=projection @ self.projection, shrinkage=shrinkage)

    @cached_property
    def _whiteners(self) -> np.ndarray:
        return whitener(self.means)

    def scores(self, matrices: np.ndarray) -> np.ndarray:
        embedded = embed(matrices, self.projection, self.shrinkage)
        distances = distance(embedded[..., None, :, :], self._whiteners)
        return -(distances[..., None] * self.shares).sum(-2)


@dataclass(frozen=True, eq=False)
class Linear(Member):
    """Scores tangent vectors.

    Attributes
    ----------
    weights : ndarray, shape (n_classes, d, d)
    bias : ndarray, shape (n_classes,)
    floor : float
        Added to the projected diagonal before the logarithm. Short windows need one.
    """

    weights: np.ndarray
    bias: np.ndarray
    _: KW_ONLY
    floor: float = 0.0

    def scores(self, matrices: np.ndarray) -> np.ndarray:
        tangents = logm(congruence(matrices, self.projection), self.floor)
        return (self.weights * tangents[..., None, :, :]).sum((-2, -1)) + self.bias


@dataclass(frozen=True, eq=False)
class LogVariance(Member):
    """Scores the projections' log variances, as CSP is used.

    Attributes
    ----------
    coefficients : ndarray, shape (n_classes, d)
    bias : ndarray, shape (n_classes,)
    """

    coefficients: np.ndarray
    bias: np.ndarray

    def scores(self, matrices: np.ndarray) -> np.ndarray:
        variances = np.diagonal(congruence(matrices, self.projection), axis1=-2, axis2=-1)
        return (self.coefficients * np.log(variances)[..., None, :]).sum(-1) + self.bias


class LinearStack:
    """Linear members of one size and floor, scored in one pass. Each call to NumPy costs."""

    def __init__(self, members: Sequence[Linear]) -> None:
        self._segments = [one.segment for one in members]
        self._floor = members[0].floor
        self._projections = np.array([one.projection for one in members])
        weights = np.stack([one.weight * one.weights for one in members], axis=1)
        self._weights = weights.reshape(len(weights), -1)
        self._bias = sum(one.weight * one.bias for one in members)
        self._last: tuple[np.ndarray, np.ndarray] | None = None  # a trial's matrices and tangents

    def logits(self, trials: np.ndarray, signals: np.ndarray | None = None) -> np.ndarray:
        """Return the sum of the members' terms. A matrix that was foreseen costs nothing more."""
        matrices = trials[..., self._segments, :, :]
        if self._last and matrices.ndim == 3:
            seen, tangents = self._last[0], self._last[1].copy()
            new = (matrices != seen).any((1, 2))
            tangents[new] = logm(congruence(matrices[new], self._projections[new]), self._floor)
        else:
            tangents = logm(congruence(matrices, self._projections), self._floor)
        if matrices.ndim == 3:
            self._last = matrices, tangents
        return np.vecdot(self._weights, tangents.reshape(*trials.shape[:-3], 1, -1)) + self._bias


def stacked(members: Iterable[Member]) -> list[Member | LinearStack]:
    """Return terms with the same sum as these members', that cost less."""
    terms: list[Member | LinearStack] = []
    alike: dict[tuple[int, float], list[Linear]] = {}
    for member in members:
        if type(member) is Linear:
            alike.setdefault((member.projection.shape[1], member.floor), []).append(member)
        else:
            terms.append(member)
    return terms + [LinearStack(group) for group in alike.values()]


def embed(matrices: np.ndarray, projection: np.ndarray, shrinkage: np.ndarray) -> np.ndarray:
    """Return A' P A + <B, P> I, into which any stack of BiMap and shrinkage layers folds."""
    added = (matrices * shrinkage).sum((-2, -1), keepdims=True)
    return congruence(matrices, projection) + added * np.eye(projection.shape[1])
