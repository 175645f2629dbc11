"""One person's training trials, and how people are split into folds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bci_online.decoders import geometry
from bci_online.decoders.geometry import mean, submatrices, whitener
from bci_online.eeg.features import Features

SLICE_TRIALS = 12  # with which a held-out subject is calibrated


@dataclass(frozen=True, eq=False)
class Subject:
    """One person's training trials. Their means are computed once.

    Attributes
    ----------
    trials : ndarray, shape (n_trials, n_segments, p, p)
    labels : ndarray of int, shape (n_trials,)
    signals : ndarray, shape (n_trials, p, n_times), optional
        The decoded band's samples, for a decoder that reads them.
    kept
        What a decoder has worked out from the trials, for its next fold.
    """

    trials: np.ndarray
    labels: np.ndarray
    n_classes: int
    signals: np.ndarray | None = None
    kept: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def matrices(self) -> np.ndarray:
        """The whole epochs' covariances in the decoded band, (n_trials, p, p)."""
        return self.trials[:, 0]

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

    def first_slice(self, features: Features, rows: np.ndarray) -> tuple["Subject", np.ndarray]:
        """Return the first trials on these channels, without labels, and their recentering."""
        trials = submatrices(self.trials[:SLICE_TRIALS], rows)
        if (key := ("recentering", features, rows.tobytes())) not in self.kept:
            self.kept[key] = recentering_of(features, trials)
        return Subject(trials, np.empty(0), self.n_classes), self.kept[key]

    def take(self, mask: np.ndarray) -> "Subject":
        """Keep the trials that this mask marks."""
        if mask.all():
            return self
        signals = None if self.signals is None else self.signals[mask]
        return Subject(self.trials[mask], self.labels[mask], self.n_classes, signals)


def fold_numbers(subjects: Sequence[Subject], n_folds: int) -> list[np.ndarray]:
    """Number each subject's trials by fold: whole people or, for one person, stretches of time."""
    if len(subjects) > 1:
        return [np.full(len(one.labels), k % n_folds) for k, one in enumerate(subjects)]
    labels = subjects[0].labels
    folds = np.zeros(len(labels), int)
    for label, count in enumerate(subjects[0].counts):
        folds[labels == label] = np.arange(count) * n_folds // max(count, 1)
    return [folds]


def splits(subjects: Sequence[Subject], n_folds: int) -> list[tuple[list[Subject], list[Subject]]]:
    """Return each fold's training and held-out subjects, unless training would lack a class."""
    numbered = list(zip(subjects, fold_numbers(subjects, n_folds), strict=True))
    found = []
    for fold in range(n_folds):
        rest = [one.take(folds != fold) for one, folds in numbered if (folds != fold).any()]
        held = [one.take(folds == fold) for one, folds in numbered if (folds == fold).any()]
        if held and np.all(sum(one.counts for one in rest)):
            found.append((rest, held))
    return found


def recentering_of(
    features: Features, trials: np.ndarray, reference: np.ndarray | None = None
) -> np.ndarray:
    """Return each segment's whitener, (n_segments, p, p). The first's may be known."""
    recentering = np.empty(trials.shape[1:])
    for group in map(list, features.groups):
        known = reference if group[0] == 0 else None
        mean = geometry.rough_mean(trials[:, group].mean(1)) if known is None else known
        recentering[group] = whitener(mean)
    return recentering
