"""The source people's trials in one stack, and ways to hold some of them out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.decoders.geometry import congruence, mean, submatrices, whitener
from bci_online.decoders.people import Person
from bci_online.decoders.recipe import class_tangents, spatial_filter
from bci_online.decoders.source import Source, alignment


@dataclass(frozen=True, eq=False)
class Pool:
    """What a decoder learns from: aligned, mirrored and filtered trials around the identity.

    Attributes
    ----------
    matrices : ndarray, shape (n_trials, d, d)
    labels : ndarray of int, shape (n_trials,)
        Class numbers from 0. Every class occurs.
    held_out : ndarray of bool, shape (n_trials,)
        A quarter of the people, for a decoder that must know when to stop.
    """

    matrices: np.ndarray
    labels: np.ndarray
    held_out: np.ndarray


def pooled(persons: Sequence[Person], source: Source, aligned: bool) -> tuple[Pool, np.ndarray]:
    """Return the pool, and the congruence that takes an aligned trial to it."""
    means = source.people.means
    moves = np.array([np.eye(means.shape[-1])] * len(persons))
    if aligned:
        moves = np.array([alignment(own, means, source.pull) for own in means])
    front = whitener(mean(congruence(means, moves), source.people.counts.sum(1)))
    matrices = np.concatenate(
        [congruence(p.matrices, move @ front) for p, move in zip(persons, moves, strict=True)]
    )
    labels = np.concatenate([person.labels for person in persons])
    held_out = np.concatenate(fold_numbers(persons, 4)) == 0
    if mirror := source.mirror:
        matrices = np.concatenate([matrices, submatrices(matrices, np.array(mirror.channels))])
        labels = np.concatenate([labels, np.array(mirror.classes)[labels]])
        held_out = np.tile(held_out, 2)
    tangents = class_tangents(source.people, mirror, np.arange(len(front)))
    columns = spatial_filter(tangents, source.components)
    matrices, front = congruence(matrices, columns), front @ columns
    return Pool(matrices, labels, held_out), front


def fold_numbers(persons: Sequence[Person], n_folds: int) -> list[np.ndarray]:
    """Number each person's trials by fold: whole people or, for one person, stretches of time."""
    if len(persons) > 1:
        return [np.full(len(person.labels), k % n_folds) for k, person in enumerate(persons)]
    labels = persons[0].labels
    folds = np.zeros(len(labels), int)
    for label, count in enumerate(persons[0].counts):
        folds[labels == label] = np.arange(count) * n_folds // max(count, 1)
    return [folds]
