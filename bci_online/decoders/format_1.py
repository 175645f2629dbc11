"""How release 0.1.0 learnt from labels. Only what it stored still needs this.

Its calibrations hold their slice and no fitted array, and its sessions replay as they ran.

The logits are ``a * source + b * own``, where ``own`` is a ridge classifier on the person's tangent
vectors. ``a`` and ``b`` are posterior means, given the slice's cross-validated scores and a prior
that expects the source to be right.
"""

import numpy as np

from bci_online.decoders.geometry import logm
from bci_online.decoders.members import Linear
from bci_online.decoders.scaling import log_likelihood, spread

_FOLDS = 10
_SOURCE_WEIGHTS = np.linspace(-2, 3, 21)
_OWN_WEIGHTS = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4])  # per spread of the own scores
_UNLIKE_THE_SOURCES = 0.05  # the prior probability of such a person
_SOURCE_SD = 0.3


def weigh_labels(
    recentered: np.ndarray, labels: np.ndarray, n_classes: int, source_logits: np.ndarray | None
) -> tuple[float, Linear]:
    """Return the weight of the source's logits, and the member whose scores are added to them."""
    n_trials, n_channels, _ = recentered.shape
    vectors = logm(recentered).reshape(n_trials, -1)
    held_out = np.zeros((n_trials, n_classes))
    folds = np.argsort(np.argsort(labels, kind="stable")) % _FOLDS
    for fold in np.unique(folds):
        weights, bias = _ridge(vectors[folds != fold], labels[folds != fold], n_classes)
        held_out[folds == fold] = vectors[folds == fold] @ weights.T + bias

    source, own = np.meshgrid(_SOURCE_WEIGHTS, _OWN_WEIGHTS)
    prior = np.exp(-own)
    if source_logits is None:
        source_logits = np.zeros_like(held_out)
    else:
        alike = np.exp(-(((source - 1) / _SOURCE_SD) ** 2) / 2) * (own == 0)
        prior = alike / alike.sum() + _UNLIKE_THE_SOURCES * prior / prior.sum()
    own = own / spread(held_out)
    logits = source[..., None, None] * source_logits + own[..., None, None] * held_out
    evidence = log_likelihood(logits, labels)
    posterior = prior * np.exp(evidence - evidence.max())
    own_weight = np.average(own, weights=posterior)

    weights, bias = _ridge(vectors, labels, n_classes)
    weights = weights.reshape(n_classes, n_channels, n_channels)
    member = Linear(np.eye(n_channels), weights, bias, weight=float(own_weight))
    return float(np.average(source, weights=posterior)), member


def _ridge(
    vectors: np.ndarray, labels: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the classes on the vectors, with no preference for the more frequent class."""
    weights = 1 / np.bincount(labels)[labels]
    weights /= weights.mean()
    targets = np.eye(n_classes)[labels]
    targets -= np.average(targets, 0, weights)
    centre = np.average(vectors, 0, weights)
    centred = vectors - centre
    gram = centred @ centred.T
    penalty = gram.diagonal().mean() + 1e-12
    coefficients = np.linalg.solve(gram + np.diag(penalty / weights), targets).T @ centred
    return coefficients, -coefficients @ centre
