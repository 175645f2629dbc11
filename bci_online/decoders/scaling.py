"""From scores to probabilities."""

import numpy as np

_SLOPES = np.geomspace(0.01, 30, 200)  # in units of one over the scores' spread
_TYPICAL_SLOPE = 5.0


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
    fit = log_likelihood(slopes[:, None, None] * scores, labels)
    return float(slopes[np.argmax(fit - _SLOPES / _TYPICAL_SLOPE)])
