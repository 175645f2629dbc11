"""The source domain: what training leaves of its subjects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from bci_online.decoders import geometry
from bci_online.decoders.geometry import congruence, distance, power, submatrices, whitener
from bci_online.decoders.members import Member, NearestMean, stacked
from bci_online.decoders.recipe import Mirror, spatial_filter
from bci_online.decoders.subject import Subject
from bci_online.eeg.features import Features


@dataclass(frozen=True, eq=False)
class Source:
    """The source domain: its subjects' means before any recentering, and what was fitted on them.

    Attributes
    ----------
    means : ndarray, shape (n_subjects, p, p)
    class_means : ndarray, shape (n_subjects, n_classes, p, p)
    counts : ndarray, shape (n_subjects, n_classes)
    pull
        The lambda of SPD-Mani-Net+Reg. With None, people are aligned by recentering.
    trained
        A member for matrices as they are (key False) and one for aligned ones (True). SP-MDM has
        none: it makes them from the means, for the cap in use.
    slopes
        With the same keys: rows of a channel count and the softmax slope fitted for it.
    classes, picked
        The classes that the arrays hold, where there are more than a model uses, and those it does.
    """

    means: np.ndarray
    class_means: np.ndarray
    counts: np.ndarray
    mirror: Mirror | None = None
    components: int | None = None
    pull: float | None = None
    trained: dict[bool, Member] = field(default_factory=dict)
    slopes: dict[bool, np.ndarray] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    picked: tuple[str, ...] = ()

    def pick(self, by_class: np.ndarray) -> np.ndarray:
        """Cut an array of shape (n_subjects, n_classes, ...) down to the classes in use."""
        return by_class[:, list(map(self.classes.index, self.picked))] if self.picked else by_class

    @property
    def reads_samples(self) -> bool:
        """Whether it needs more of an epoch than its covariances."""
        return False

    @property
    def takes_labels(self) -> bool:
        """Whether it uses a labeled slice's labels itself."""
        return False

    @property
    def obstacle(self) -> str | None:
        """Why it can't be run as it is, if it can't."""
        return None

    def check_rate(self, rate: float) -> None:
        """Refuse a sampling rate that it would misread."""

    @property
    def any_cap(self) -> bool:
        """Whether it can be cut down to fewer channels."""
        return not self.trained

    def members(
        self, rows: np.ndarray, slice_: Subject | None = None, recentering: np.ndarray | None = None
    ) -> tuple[Member, ...]:
        """Return the members for a cap, which is the ``rows`` of its channels.

        With a person's slice and its ``recentering``, they score that person's recentered matrices.
        """
        member = self._scaled_member(rows, recentering is not None)
        if recentering is None or self.pull is None:
            return (member,)
        # +Reg moves a person's mean elsewhere than to the identity.
        root = np.linalg.inv(recentering[0])
        return (member.behind(root @ alignment(root @ root, self.means, self.pull)),)

    def held_out_scores(
        self, subject: Subject, features: Features, rows: np.ndarray, which: slice, aligned: bool
    ) -> np.ndarray:
        """Score some trials of someone that it was not trained on, as a session would."""
        if aligned:
            slice_, recentering = subject.first_slice(features, rows)
            members = self.members(rows, slice_, recentering)
            members = tuple(one.behind(recentering[one.segment]) for one in members)
        else:
            members = self.members(rows)
        trials = submatrices(subject.trials[which], rows)
        return np.sum([term.logits(trials) for term in stacked(members)], axis=0)

    def prepare(self, rows: np.ndarray) -> None:
        """Work out now what a calibration on this cap will need of the source alone."""
        if self.any_cap:
            self._scaled_member(rows, aligned=True)

    def _scaled_member(self, rows: np.ndarray, aligned: bool) -> Member:
        if (key := (rows.tobytes(), aligned)) not in self._made:
            self._made[key] = self.member(rows, aligned).times(self.slope(len(rows), aligned))
        return self._made[key]

    @cached_property
    def _made(self) -> dict[Any, Any]:
        return {}

    def made_of(self, subjects: Sequence[Subject]) -> Self:
        """Share what is worked out for each of these subjects with their other folds' sources."""
        self._made["kept"] = [subject.kept for subject in subjects]
        return self

    def _for_each_subject(
        self, key: tuple[Any, ...], work: Callable[[Any], np.ndarray]
    ) -> np.ndarray:
        """Return what ``work`` gives for an index of subjects, each of whom it takes alone."""
        if (kept := self._made.get("kept")) is None:
            return work(slice(None))
        key = type(self), *key
        if new := [number for number, own in enumerate(kept) if key not in own]:
            for number, result in zip(new, work(new), strict=True):
                kept[number][key] = result
        return np.array([own[key] for own in kept])

    def member(self, rows: np.ndarray, aligned: bool) -> Member:
        """Return the member for these channels, which for SP-MDM may be any of its own."""
        if self.trained:
            return self.trained[aligned]
        tangents = self.pick(self.class_tangents(rows))
        projection = spatial_filter(tangents, self.components)
        if aligned:
            key = ("recentered", rows.tobytes(), self.mirror)
            recentered = self._for_each_subject(key, lambda who: geometry.expm(tangents[who]))
            prototypes = congruence(recentered, projection)
        else:
            projection = whitener(geometry.mean(submatrices(self.means, rows))) @ projection
            prototypes = congruence(submatrices(self.pick(self.class_means), rows), projection)
        present = self.pick(self.counts) > 0
        shares = np.eye(present.shape[1])[np.nonzero(present)[1]] / present.sum(0)
        return NearestMean(projection, np.zeros((len(rows),) * 2), prototypes[present], shares)

    def slope(self, n_channels: int, aligned: bool) -> float:
        """Return the softmax slope for a cap of this size, or 1 where none was fitted."""
        if aligned not in self.slopes:
            return 1.0
        sizes, slopes = self.slopes[aligned].T
        return float(np.interp(n_channels, sizes, slopes))

    def class_tangents(self, rows: np.ndarray) -> np.ndarray:
        """Return the recentered class means' logarithms on these channels, (n_subjects, ...)."""
        if (key := ("tangents", rows.tobytes())) not in self._made:
            self._made[key] = self.tangents(self.means, self.class_means, rows)
        return self._made[key]

    def tangents(self, references: np.ndarray, means: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Cut the subjects' means and their references down, recenter, and mirror."""

        def of(cap: np.ndarray) -> np.ndarray:
            key = ("tangents", means.shape[1:], cap.tobytes())
            return self._for_each_subject(
                key, lambda who: _tangents_at(references[who], means[who], cap)
            )

        return self.mirrored(rows, of)

    def mirrored(self, rows: np.ndarray, of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Average each subject's and class's tangent vectors ``of`` a cap with their mirror image.

        That is taken before channels are cut, so the cap in use need not be symmetric.
        """
        tangents = of(rows)
        if self.mirror is None:
            return tangents
        classes, opposite = list(self.mirror.classes), np.array(self.mirror.channels)[rows]
        if set(opposite) == set(rows):  # a symmetric cap's images need no new logarithms
            images = submatrices(tangents, (opposite[:, None] == rows).argmax(1))[:, classes]
        else:
            images = of(opposite)[:, classes]
        has_image = (self.counts[:, classes] > 0).reshape(
            *self.counts.shape, *[1] * (images.ndim - 2)
        )
        return np.where(has_image, (tangents + images) / 2, tangents)


def _tangents_at(references: np.ndarray, means: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Cut means, (n_subjects, n_classes, ...), and their references down, and recenter."""
    recentering = whitener(submatrices(references, rows).astype(float))[:, None]
    return geometry.logm(congruence(submatrices(means, rows), recentering))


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
