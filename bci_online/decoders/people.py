"""The source people: their trials while training, and their means in a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bci_online.decoders.geometry import congruence, mean, submatrices, whitener


@dataclass(frozen=True, eq=False)
class Person:
    """One person's matrices (n_trials, p, p) and class numbers. Their means are computed once."""

    matrices: np.ndarray
    labels: np.ndarray
    n_classes: int

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of all trials."""
        return mean(self.matrices)

    @cached_property
    def class_means(self) -> np.ndarray:
        """The mean of each class. A class without trials holds the overall mean."""
        groups = (self.matrices[self.labels == label] for label in range(self.n_classes))
        return np.array([mean(group) if len(group) else self.mean for group in groups])

    @property
    def counts(self) -> np.ndarray:
        """The number of trials in each class."""
        return np.bincount(self.labels, minlength=self.n_classes)

    def take(self, trials: np.ndarray) -> "Person":
        """Keep the trials that this mask marks."""
        if trials.all():
            return self
        return Person(self.matrices[trials], self.labels[trials], self.n_classes)


@dataclass(frozen=True, eq=False)
class People:
    """What a model keeps of its source people, before any recentering.

    Attributes
    ----------
    means : ndarray, shape (n_people, p, p)
    class_means : ndarray, shape (n_people, n_classes, p, p)
    counts : ndarray, shape (n_people, n_classes)
    """

    means: np.ndarray
    class_means: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, persons: Sequence[Person]) -> "People":
        """Summarise these people."""
        return cls(
            np.array([person.mean for person in persons]),
            np.array([person.class_means for person in persons]),
            np.array([person.counts for person in persons]),
        )

    def pick(self, rows: np.ndarray) -> "People":
        """Cut the means down to these channels."""
        return People(
            submatrices(self.means, rows), submatrices(self.class_means, rows), self.counts
        )

    def recentered(self) -> np.ndarray:
        """Return the class means, with each person's own mean moved to the identity."""
        return congruence(self.class_means, whitener(self.means)[:, None])
