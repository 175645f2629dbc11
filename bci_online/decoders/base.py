"""What all decoders share: the scikit-learn interface, training a source, and its slopes."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from bci_online.decoders.geometry import congruence, mean, submatrices, whitener
from bci_online.decoders.members import Member
from bci_online.decoders.model import Model
from bci_online.decoders.recipe import Mirror, spatial_filter
from bci_online.decoders.scaling import fit_slope, log_softmax
from bci_online.decoders.source import Source, alignment
from bci_online.decoders.subject import SLICE_TRIALS, Subject, fold_numbers, splits
from bci_online.eeg.features import Features, Segment, Window, covariance
from bci_online.parallel import side_by_side

Caps = Sequence[np.ndarray]  # each is the rows of its channels, and the smallest comes first
_SCALING_SUBJECTS, _SCALING_TRIALS = 32, 2000  # more would cost time, and change little
_SCALING_CHANNELS = 64  # with more, each subject costs so much that fewer are taken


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

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
    model_ : Model
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("subjects", "X_target_unlabeled", "X_target_labeled", "y_target_labeled"), True
    )
    by_subject: ClassVar = False  # keeps each subject's means in place of learning, for any cap
    scaling_folds: ClassVar = 4
    window: ClassVar[Window] = Features().window  # unless the user gives another
    reads_samples: ClassVar = False
    needs: ClassVar[tuple[str, str] | None] = None  # a module for training, and its extra
    tuned: ClassVar[dict[str, Any]] = {}  # the parameters that go with mirror and components
    pull: float | None = None
    on_epoch: Callable[[int, float], None] | None = None

    def __init__(self, *, mirror: Mirror | None = None, components: int | None = None) -> None:
        self.mirror = mirror
        self.components = components

    def learn(self, matrices: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> Member:
        """Fit the source subjects' trials, which are aligned, mirrored and spatially filtered.

        Parameters
        ----------
        matrices : ndarray, shape (n_trials, d, d)
        labels : ndarray of int, shape (n_trials,)
            Class numbers from 0. Every class occurs.
        held_out : ndarray of bool, shape (n_trials,)
            A quarter of the subjects, for a decoder that must know when to stop.

        Returns
        -------
        Linear or NearestMean
        """
        raise NotImplementedError

    def parts(self, band: Window, window: Window) -> list[Segment]:
        """Return the segments that it needs beside the whole epoch."""
        return []

    def prepare(self, subject: Subject, blank: Model) -> None:
        """Work out now what every fold with this subject will need."""
        _ = subject.mean, subject.class_means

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
        X_target_unlabeled : ndarray, shape (n_slice, p, p) or (n_slice, p, n_times), optional
            The new person's slice. Without any slice, nothing is recentered at either end.
        X_target_labeled : ndarray, of the same shape, optional
            The slice in place of the unlabeled one.
        y_target_labeled : ndarray, shape (n_slice,), optional
            Its labels.

        Returns
        -------
        self
        """
        if subjects is None and self.by_subject:
            raise ValueError("This decoder keeps means per person: give fit(X, y, subjects=...).")
        check_consistent_length(X, y, subjects)
        check_consistent_length(X_target_labeled, y_target_labeled)
        if (X_target_labeled is None) != (y_target_labeled is None):
            raise ValueError("Give X_target_labeled and y_target_labeled together.")
        if X_target_labeled is not None and X_target_unlabeled is not None:
            raise ValueError("Give the target's slice either labeled or unlabeled.")
        features = self._features_of(np.asarray(X))
        trials = self._trials(X, features)
        self.classes_, labels = np.unique(y, return_inverse=True)
        classes, rows = self.classes_.tolist(), np.arange(trials.shape[-1])
        if len(classes) < 2:
            raise ValueError("y must hold two classes or more.")
        owners = np.zeros(len(X)) if subjects is None else np.asarray(subjects)
        masks = (owners == owner for owner in np.unique(owners))
        people = [Subject(trials[own], labels[own], len(classes)) for own in masks]
        target = X_target_unlabeled if X_target_labeled is None else X_target_labeled
        ordered = copy.copy(self)
        ordered.mirror = self.mirror and self.mirror.for_labels(classes)
        channels = tuple(map(str, rows))
        blank = Model("", tuple(classes), channels, features, source_channels=channels)
        source = ordered.train(people, blank, [target is not None], [rows])
        self._slope = source.slope(len(rows), target is not None)
        self.model_, known = replace(blank, source=source), None
        if y_target_labeled is not None:
            known = np.array([classes.index(label) for label in y_target_labeled])
            self.model_ = self.model_.for_learning()
        if target is not None:
            slice_ = self._trials(target, self.model_.features)
            self.model_ = self.model_.calibrate(channels, slice_, known)
        return self

    def _features_of(self, X: np.ndarray) -> Features:
        """Name an estimator's segments. Its input is band-passed already, so they are nominal."""
        return Features(bands=Features().bands[:1])

    def _trials(self, X: np.ndarray, features: Features) -> np.ndarray:
        """Return (n_trials, n_segments, p, p). Every band gets the one that there is."""
        return np.repeat(as_matrices(X)[:, None], len(features.segments), axis=1)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Score trials. Unless the slice was labeled, a distance decoder negates its distances.

        Parameters
        ----------
        X : ndarray, shape (n_trials, p, p) or (n_trials, p, n_times)

        Returns
        -------
        ndarray, shape (n_trials, n_classes) or (n_trials,)
            For two classes, the second's score minus the first's.
        """
        scores = self._logits(X) / self._slope
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Decide each trial on its own.

        Parameters
        ----------
        X : ndarray, shape (n_trials, p, p) or (n_trials, p, n_times)

        Returns
        -------
        ndarray, shape (n_trials,)
        """
        best = self._logits(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Give probabilities, which are scaled on held-out source people.

        Parameters
        ----------
        X : ndarray, shape (n_trials, p, p) or (n_trials, p, n_times)

        Returns
        -------
        ndarray, shape (n_trials, n_classes)
        """
        return np.exp(log_softmax(self._logits(X)))

    def _logits(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return np.array(
            [self.model_.logits(trial) for trial in self._trials(X, self.model_.features)]
        )

    def train(
        self, subjects: Sequence[Subject], blank: Model, sides: Sequence[bool], caps: Caps
    ) -> Source:
        """Fit for aligned matrices, unaligned ones or both, with a slope for each of ``caps``.

        ``blank`` has the subjects' channels and features.
        """
        source = self._unscaled(subjects, blank, sides)
        if not caps:
            return source
        folds = [
            (self._unscaled(rest, blank, sides, source), held)
            for rest, held in splits(subjects, self.scaling_folds)
        ] or [(source, list(subjects))]
        tasks = [(rows, aligned) for rows in caps for aligned in sides]
        n_workers = None if len(caps) > 1 else 1
        with side_by_side(lambda task: _slope(folds, blank, *task), tasks, n_workers) as fitted:
            table = np.reshape(list(fitted), (len(caps), len(sides))).T
        sizes = list(map(len, caps))
        slopes = {side: np.column_stack([sizes, table[n]]) for n, side in enumerate(sides)}
        return replace(source, slopes=slopes)

    def train_on_own(self, slice_: Subject, blank: Model) -> Source:
        """Fit on a person's labeled slice alone."""
        return self.train([slice_], blank, (False, True), [np.arange(len(blank.channels))])

    def _unscaled(
        self,
        subjects: Sequence[Subject],
        blank: Model,
        sides: Sequence[bool],
        whole: Source | None = None,
    ) -> Source:
        """Fit all but the slopes. For a fold, ``whole`` is what all subjects gave."""
        means = np.array([one.mean for one in subjects])
        class_means = np.array([one.class_means for one in subjects])
        counts = np.array([one.counts for one in subjects])
        source = Source(means, class_means, counts, self.mirror, self.components, self.pull)
        source.made_of(subjects)
        if self.by_subject:
            return source
        trained = {aligned: self._pooled(subjects, source, aligned) for aligned in sides}
        return replace(source, trained=trained)

    def _pooled(self, subjects: Sequence[Subject], source: Source, aligned: bool) -> Member:
        """Learn from all trials in one stack around the identity."""
        means, n_channels = source.means, source.means.shape[-1]
        moves = np.array([np.eye(n_channels)] * len(subjects))
        if aligned:
            moves = np.array([alignment(own, means, source.pull) for own in means])
        front = whitener(mean(congruence(means, moves), source.counts.sum(1)))
        pairs = zip(subjects, moves, strict=True)
        matrices = np.concatenate([congruence(one.matrices, move @ front) for one, move in pairs])
        labels = np.concatenate([one.labels for one in subjects])
        held_out = np.concatenate(fold_numbers(subjects, 4)) == 0
        if mirror := source.mirror:
            matrices = np.concatenate([matrices, submatrices(matrices, np.array(mirror.channels))])
            labels = np.concatenate([labels, np.array(mirror.classes)[labels]])
            held_out = np.tile(held_out, 2)
        columns = spatial_filter(source.class_tangents(np.arange(n_channels)), source.components)
        return self.learn(congruence(matrices, columns), labels, held_out).behind(front @ columns)


def _slope(
    folds: list[tuple[Source, list[Subject]]], blank: Model, rows: np.ndarray, aligned: bool
) -> float:
    """Treat each held-out subject as a session would, and fit the slope to their scores."""
    scores, labels = [], []
    n_trials = sum(len(one.labels) for _, held in folds for one in held)
    most = _SCALING_SUBJECTS * min(1, _SCALING_CHANNELS / len(rows))
    skip = 1 + int(sum(len(held) for _, held in folds) / most)
    stride = 1 + n_trials // skip // _SCALING_TRIALS
    for source, held in folds:
        for subject in held[::skip]:
            # The slice's own trials are nearer to its centre than later ones.
            later = slice(SLICE_TRIALS * (len(subject.labels) > 2 * SLICE_TRIALS), None, stride)
            scores.append(source.held_out_scores(subject, blank.features, rows, later, aligned))
            labels.append(subject.labels[later])
    return fit_slope(np.concatenate(scores), np.concatenate(labels))
