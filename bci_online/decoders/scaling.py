"""From scores to probabilities."""

from bisect import bisect_left

import numpy as np

_SLOPES = np.geomspace(0.01, 30, 200)  # in units of one over the scores' spread
_TYPICAL_SLOPE = 5.0
_NEWTON_STEPS = 12


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Return log probabilities along the last axis."""
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def log_likelihood(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Sum the true classes' log probabilities, for logits of shape (..., n_trials, n_classes)."""
    return log_softmax(logits)[..., np.arange(len(labels)), labels].sum(-1)


def spread(scores: np.ndarray) -> float:
    """Return how far a trial's scores typically lie from their mean."""
    return float(np.sqrt(scores.var(-1).mean())) or 1.0


def fit_slope(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the softmax slope that suits held-out scores best.

    A weak prior keeps it finite when a few trials happen to be all right.
    """
    slopes = _SLOPES / spread(scores)

    def fit(n: int) -> float:
        return float(log_likelihood(slopes[n] * scores, labels) - _SLOPES[n] / _TYPICAL_SLOPE)

    # The fit is concave, so the best slope is the first that the next doesn't beat.
    return float(
        slopes[bisect_left(range(len(slopes) - 1), True, key=lambda n: fit(n) >= fit(n + 1))]
    )


def fit_weights(
    scores: np.ndarray,
    labels: np.ndarray,
    expected: np.ndarray,
    precisions: np.ndarray,
    trial_weights: np.ndarray,
) -> np.ndarray:
    """Weigh members' scores, (n_trials, n_classes, n_members), by softmax regression.

    Each weight has a Gaussian prior, with its ``expected`` value and its precision.
    """
    cued = (np.eye(scores.shape[1])[labels] * trial_weights[:, None]).ravel()
    weights = np.zeros(scores.shape[2])  # Newton's method is safe from here
    for _ in range(_NEWTON_STEPS):
        chances = np.exp(log_softmax(scores @ weights))
        centred = scores - (chances[..., None] * scores).sum(1, keepdims=True)
        centred = centred.reshape(-1, len(weights))
        curvature = (centred.T * (chances * trial_weights[:, None]).ravel()) @ centred
        slope = centred.T @ cued - precisions * (weights - expected)
        weights += (step := np.linalg.solve(curvature + np.diag(precisions), slope))
        if np.abs(step).max() < 1e-6:
            break
    return weights
