"""Learning from a person's own labels: after a labeled slice, between blocks, and over days.

The person's own model is a ridge regression on tangent vectors in several narrow bands. It is
fitted without the source. Two weights, fitted on left-out trials, then mix it with any source, so
that few labels change little and many can silence or reverse the source.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bci_online.decoders import geometry
from bci_online.decoders.geometry import congruence, submatrices, whitener
from bci_online.decoders.members import Linear
from bci_online.decoders.scaling import fit_weights
from bci_online.eeg.features import Features, Segment, rows_of

BLOCK_TRIALS = 40
KEPT_TRIALS = 400
KEPT_BLOCKS = 40
_EDGES = np.array([0, 3, 6, 11, 16, 22]) / 22  # at 8-30 Hz: 8, 11, 14, 19, 24 and 30
_CUE_RESPONSE_S = 0.5
_FLOOR = 0.1
_NOISE = 0.7
_EIGENVALUES = 2  # at each end
_BAND_UPDATES = 3
_PRECISIONS = np.array([2.0, 1.0])  # of the source's weight and the own one, both around 1


def learning_parts(features: Features) -> list[Segment]:
    """Return the segments that are learnt from: five narrow bands, and the whole one."""
    (low, high), (start, end) = features.bands[0], features.window
    edges = (low + (high - low) * _EDGES).round(3).tolist()
    window = (start + _CUE_RESPONSE_S if end - start >= 2 else start, end)
    return [(band, window) for band in (*pairwise(edges), (low, high))]


class Centred(NamedTuple):
    """A block's trials around their own centre, on the channels that it shares with a cap."""

    rows: np.ndarray  # of the cap
    recentering: np.ndarray  # (n_bands, q, q)
    centre: np.ndarray  # (n_bands, q, q)
    source_centre: np.ndarray  # (n_classes,)
    vectors: np.ndarray  # (n_taught, n_bands, d), with zeros for the cap's other channels
    logits: np.ndarray  # (n_taught, n_classes)


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive trials of one day, which are recentered together.

    Attributes
    ----------
    trials : ndarray of float32, shape (n_trials, n_bands, p, p)
    logits : ndarray, shape (n_trials, n_classes)
        The source's.
    n_taught : int
        The last so many teach. Those before belong to the block before, or have no label.
    """

    channels: tuple[str, ...]
    trials: np.ndarray
    logits: np.ndarray
    labels: np.ndarray
    n_taught: int
    _centred: dict[tuple[str, ...], Centred] = field(default_factory=dict, init=False, repr=False)

    def centred(self, channels: tuple[str, ...]) -> Centred:
        """Return the trials for this cap, which are worked out once."""
        if channels not in self._centred:
            shared = tuple(name for name in channels if name in self.channels)
            own, rows = rows_of(self.channels, shared), rows_of(channels, shared)
            trials = submatrices(self.trials, own).astype(float)
            recentering = whitener(geometry.rough_mean(trials))
            tangents = geometry.logm(congruence(trials, recentering), _FLOOR)
            logits = self.logits - self.logits.mean(1, keepdims=True)
            shares = _balancing(self.labels) / len(trials)
            centre, source_centre = np.tensordot(shares, tangents, 1), shares @ logits
            taught = slice(len(trials) - self.n_taught, None)
            placed = np.zeros((self.n_taught, trials.shape[1], len(channels), len(channels)))
            placed[..., rows[:, None], rows] = tangents[taught] - centre
            vectors = geometry.as_vectors(placed).astype(np.float32)
            self._centred[channels] = Centred(
                rows, recentering, centre, source_centre, vectors, logits[taught] - source_centre
            )
        return self._centred[channels]


@dataclass(frozen=True, eq=False)
class Learnt:
    """What a person's labels have taught.

    Attributes
    ----------
    blocks
        Oldest first. The last one is the present, on which the ``members`` are recentered.
    trust
        The weight of the source's logits.
    same_day
        Whether further trials continue the last block. They don't once it has been saved.
    """

    blocks: tuple[Block, ...]
    trust: float
    members: tuple[Linear, ...]
    same_day: bool = False

    @property
    def n_trials(self) -> int:
        """The number of trials that teach."""
        return sum(block.n_taught for block in self.blocks)


def extended(blocks: Sequence[Block], new: Block, same_day: bool) -> list[Block]:
    """Add trials, in blocks whose last is recentered on the day's latest. The oldest are let go."""
    blocks = [block for block in blocks if block.n_taught]
    symmetric = (new.trials + new.trials.mT) / 2  # as it will be once it is saved
    arrays = [symmetric.astype(np.float32), new.logits, new.labels]
    waiting = new.n_taught
    if same_day and blocks and (last := blocks[-1]).channels == new.channels:
        earlier = (last.trials, last.logits, last.labels)
        arrays = [np.concatenate(pair) for pair in zip(earlier, arrays, strict=True)]
        waiting += blocks.pop().n_taught if last.n_taught < BLOCK_TRIALS else 0
    while True:
        waiting -= (n_taught := min(waiting, BLOCK_TRIALS))
        stop = len(arrays[0]) - waiting
        trials, logits, labels = (one[max(0, stop - BLOCK_TRIALS) : stop] for one in arrays)
        blocks.append(Block(new.channels, trials, logits, labels, n_taught))
        if not waiting:
            break
    while sum(block.n_taught for block in blocks[1:]) >= KEPT_TRIALS or len(blocks) > KEPT_BLOCKS:
        del blocks[0]
    return blocks


def learn(
    blocks: Sequence[Block], channels: tuple[str, ...], segments: Sequence[int]
) -> tuple[float, tuple[Linear, ...], np.ndarray]:
    """Return the source's weight, the own members, and their segments' whiteners."""
    blocks = [block for block in blocks if len(set(block.channels) & set(channels)) > 1]
    centred = [block.centred(channels) for block in blocks]
    labels = np.concatenate([one.labels[len(one.labels) - one.n_taught :] for one in blocks])
    source_logits = np.concatenate([one.logits for one in centred])
    n_classes, present = source_logits.shape[1], centred[-1]
    trust, weights = 1.0, np.zeros((n_classes, *present.centre.shape))
    if len(labels):
        vectors = np.concatenate([one.vectors for one in centred])
        directions, left_out = _own_model(vectors, labels, n_classes)
        scores = np.stack([source_logits, left_out], axis=-1)
        trust, own = fit_weights(scores, labels, np.ones(2), _PRECISIONS, _balancing(labels))
        weights = max(own, 0) * submatrices(directions, present.rows)
    bias = -trust * present.source_centre - np.tensordot(weights, present.centre, 3)
    projection = np.eye(len(channels))[:, present.rows]
    members = tuple(
        Linear(projection, weights[:, band], bias / len(segments), segment=segment, floor=_FLOOR)
        for band, segment in enumerate(segments)
    )
    recentering = np.tile(np.eye(len(channels)), (len(segments), 1, 1))
    recentering[:, present.rows[:, None], present.rows] = present.recentering
    return float(trust), members, recentering


def _balancing(labels: np.ndarray) -> np.ndarray:
    """Return weights of mean 1 that nearly even out the classes."""
    weights = 1 / (np.bincount(labels)[labels] + 2)
    return weights / weights.mean()


def _own_model(
    vectors: np.ndarray, labels: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return directions, (n_classes, n_bands, p, p), and each trial's logits without itself."""
    from scipy.linalg import lapack  # the windows load models too, and must open quickly

    n_trials, n_bands, size = vectors.shape
    by_band = np.ascontiguousarray(vectors.swapaxes(0, 1))
    kernels = (by_band @ by_band.mT).astype(float)
    powers = np.trace(kernels, axis1=1, axis2=2) / n_trials + 1e-12
    kernels = kernels.reshape(n_bands, -1) / powers[:, None]
    targets, noise = n_classes * np.eye(n_classes)[labels] - 1, np.diag(_NOISE / _balancing(labels))
    usual = 0.1 / n_bands * (size / 6) ** 0.4
    variances = np.full(n_bands, usual)
    for step in range(_BAND_UPDATES + 1):
        factor, _ = lapack.dpotrf((variances @ kernels).reshape(noise.shape) + noise, lower=True)
        inverse, _ = lapack.dpotri(factor, lower=True)
        inverse += np.tril(inverse, -1).T
        dual = inverse @ targets
        if step < _BAND_UPDATES:  # MacKay's update, which finds the bands that matter
            fit = kernels @ (dual @ dual.T).ravel() / (n_classes * (n_classes - 1))
            variances = (variances**2 * fit + 2 * usual) / (
                variances * (kernels @ inverse.ravel()) + 2
            )
    weights = (dual.T @ by_band * (variances / powers)[:, None, None]).swapaxes(0, 1)
    directions = geometry.strongest(geometry.from_vectors(weights), _EIGENVALUES)
    return directions, targets - dual / inverse.diagonal()[:, None]
