"""What all decoders share: the scikit-learn interface, training a source, and its slopes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from bci_online.decoders.classifier import calibrated, uncalibrated
from bci_online.decoders.geometry import mean, submatrices
from bci_online.decoders.heads import Head
from bci_online.decoders.people import People, Person
from bci_online.decoders.pool import Pool, fold_numbers, pooled
from bci_online.decoders.recipe import Mirror
from bci_online.decoders.scaling import fit_slope, log_softmax
from bci_online.decoders.source import Source, alignment
from bci_online.eeg.features import covariance

_SLICE_TRIALS = 12
_SCALING_TRIALS = 1000  # more would cost time and not change one number


def as_matrices(X: np.ndarray) -> np.ndarray:
    """Accept covariances (n, p, p), or band-passed epochs (n, p, n_times) as MOABB gives them."""
    X = np.asarray(X, float)
    if X.ndim != 3 or not np.isfinite(X).all():
        raise ValueError("X must be finite, with the shape (n_trials, n_channels, n_times).")
    square = X.shape[1] == X.shape[2] and np.abs(X - X.mT).max() <= 1e-5 * np.abs(X).max()
    return X if square else covariance(X)


class Decoder(ClassifierMixin, BaseEstimator):
    """A classifier of covariance matrices that transfers to a new person.

    A subclass implements `learn`.

    Parameters
    ----------
    mirror : Mirror, optional
        Also learn from each source trial's mirror image. See `recipe.mirror_of`.
    components : int, optional
        After recentering, keep only this many spatial directions.
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("subjects", "X_target_unlabeled", "X_target_labeled", "y_target_labeled"), True
    )
    needs_subjects: ClassVar = False
    scaling_folds: ClassVar = 4

    def __init__(self, *, mirror: Mirror | None = None, components: int | None = None) -> None:
        self.mirror = mirror
        self.components = components

    def learn(self, pool: Pool) -> Head:
        """Return the head that scores matrices such as the pool's."""
        raise NotImplementedError

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        subjects: np.ndarray | None = None,
        X_target_unlabeled: np.ndarray | None = None,
        X_target_labeled: np.ndarray | None = None,
        y_target_labeled: np.ndarray | None = None,
    ) -> Self:
        """Train on the source people, and calibrate on the target's trials if there are any.

        Parameters
        ----------
        X : ndarray, shape (n_trials, p, p) or (n_trials, p, n_times)
            The source people's covariances, or their band-passed epochs.
        y : ndarray, shape (n_trials,)
        subjects : ndarray, shape (n_trials,), optional
            Whose trial each is. SP-MDM requires it; the others take them as one person's.
        X_target_unlabeled : ndarray, optional
            The new person's slice. Without any slice, nothing is recentered at either end.
        X_target_labeled, y_target_labeled : ndarray, optional
            The slice with its labels, in place of the unlabeled one.
        """
        if subjects is None and self.needs_subjects:
            raise ValueError("This decoder keeps means per person: give fit(X, y, subjects=...).")
        check_consistent_length(X, y, subjects)
        check_consistent_length(X_target_labeled, y_target_labeled)
        if (X_target_labeled is None) != (y_target_labeled is None):
            raise ValueError("Give X_target_labeled and y_target_labeled together.")
        if X_target_labeled is not None and X_target_unlabeled is not None:
            raise ValueError("Give the target's slice either labeled or unlabeled.")
        X = as_matrices(X)
        self.classes_, labels = np.unique(y, return_inverse=True)
        n_classes, rows = len(self.classes_), np.arange(X.shape[-1])
        if n_classes < 2:
            raise ValueError("y must hold two classes or more.")
        owners = np.zeros(len(X)) if subjects is None else np.asarray(subjects)
        persons = [
            Person(X[owners == s], labels[owners == s], n_classes) for s in np.unique(owners)
        ]
        target = X_target_unlabeled if X_target_labeled is None else X_target_labeled
        self.source_ = self.train(persons, [target is not None], [rows])
        if target is None:
            self.classifier_ = uncalibrated(self.source_, rows)
            return self
        known = None
        if y_target_labeled is not None:
            known = np.array([self.classes_.tolist().index(label) for label in y_target_labeled])
        self.classifier_ = calibrated(self.source_, rows, n_classes, as_matrices(target), known)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return the scores, or for two classes the second's minus the first's.

        Unless the slice was labeled, a distance decoder's scores are the negated distances.
        """
        logits = self._logits(X)
        scores = logits / next(iter(self.source_.slopes.values()))[0, 1]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each trial's class, which never depends on the other trials."""
        best = self._logits(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities, (n_trials, n_classes), scaled on held-out source people."""
        return np.exp(log_softmax(self._logits(X)))

    def _logits(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.each(as_matrices(X))

    def train(
        self, persons: Sequence[Person], sides: Sequence[bool], caps: Sequence[np.ndarray]
    ) -> Source:
        """Fit for aligned matrices, unaligned ones or both, with a slope for each of ``caps``.

        A cap is the rows of its channels; they come smallest first.
        """
        source = self._unscaled(persons, sides)
        if not caps:
            return source
        folds = [
            (self._unscaled(rest, sides), held)
            for rest, held in _splits(persons, self.scaling_folds)
        ] or [(source, list(persons))]
        slopes = {
            aligned: np.array([(len(rows), _slope(folds, rows, aligned)) for rows in caps])
            for aligned in sides
        }
        return replace(source, slopes=slopes)

    def _outline(self, persons: Sequence[Person]) -> Source:
        return Source(People.of(persons), self.mirror, self.components)

    def _unscaled(self, persons: Sequence[Person], sides: Sequence[bool]) -> Source:
        source, heads = self._outline(persons), {}
        for aligned in sides:
            pool, front = pooled(persons, source, aligned)
            heads[aligned] = self.learn(pool).behind(front)
        return replace(source, heads=heads)


def _splits(persons: Sequence[Person], n_folds: int) -> list[tuple[list[Person], list[Person]]]:
    """Return each fold's training and held-out people, unless training would lack a class."""
    splits = []
    numbers = fold_numbers(persons, n_folds)
    for fold in range(n_folds):
        rest, held = [], []
        for person, folds in zip(persons, numbers, strict=True):
            rest += [person.take(folds != fold)] if (folds != fold).any() else []
            held += [person.take(folds == fold)] if (folds == fold).any() else []
        if held and np.all(sum(person.counts for person in rest)):
            splits.append((rest, held))
    return splits


def _slope(folds: list[tuple[Source, list[Person]]], rows: np.ndarray, aligned: bool) -> float:
    """Treat each held-out person as a session would, and fit the slope to their scores."""
    scores, labels = [], []
    stride = 1 + sum(len(person.labels) for _, held in folds for person in held) // _SCALING_TRIALS
    for source, held in folds:
        head = source.head(rows, aligned)
        for person in held:
            matrices, personal = submatrices(person.matrices, rows), head
            if aligned:
                reference = mean(matrices[:_SLICE_TRIALS])
                personal = head.behind(alignment(reference, source.people.means, source.pull))
            scores += [personal.scores(matrix) for matrix in matrices[::stride]]
            labels += list(person.labels[::stride])
    return fit_slope(np.array(scores), np.array(labels))
