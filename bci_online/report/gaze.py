"""How well the channels next to the eyes predict the cue on their own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.eeg.features import Window
from bci_online.report.physiology import BASELINE_S, BIN_S, Binned
from bci_online.session.scores import SIGNIFICANCE

FOLDS = 10
PERMUTATIONS = 1999
FEWEST_PER_CLASS = 5
THRESHOLD = SIGNIFICANCE / 2  # there are two tests
_STRETCHES = 3


@dataclass(frozen=True)
class Predictability:
    """A cross-validated accuracy. With shuffled cues it is ``chance`` on average."""

    n: int
    accuracy: float
    chance: float
    chance_95: float
    p_value: float


def eye_check(
    trials: Sequence[Binned], rows: Sequence[int], window: Window
) -> dict[str, Predictability]:
    """Predict the cues from some channels' ``slow`` potentials, and from their ``power``."""
    trials = [trial for trial in trials if np.isfinite(trial.slow[rows, 0]).any()]
    counts = Counter(trial.label for trial in trials)
    if sum(count >= FEWEST_PER_CLASS for count in counts.values()) < 2:
        return {}
    cue, start, end = (round((BASELINE_S + time) / BIN_S) for time in (0, *window))
    slow = np.array([trial.slow[rows] for trial in trials], float)
    slow -= slow[..., cue // 2 : cue].mean(axis=-1, keepdims=True)
    stretches = np.array_split(slow[..., start:end], min(_STRETCHES, end - start), axis=-1)
    power = np.array([trial.power[:, rows, start:end].mean(axis=-1) for trial in trials], float)
    features = {
        "slow": np.hstack([stretch.mean(axis=-1) for stretch in stretches]),
        "power": np.log(power + 1e-20).reshape(len(trials), -1),
    }
    labels = [trial.label for trial in trials]
    return {name: predictability(values, labels) for name, values in features.items()}


def predictability(features: np.ndarray, labels: Sequence[str]) -> Predictability:
    """Cross-validate a ridge classifier, and repeat that with shuffled labels.

    The folds are consecutive stretches, so that slow drifts don't carry a trial's neighbours into
    its test. Nothing is tuned, and the classes' frequencies are not used.
    """
    classes, numbers = np.unique(labels, return_inverse=True)
    random = np.random.default_rng(0)
    orders = np.array([numbers, *(random.permutation(numbers) for _ in range(PERMUTATIONS))])
    weights = _out_of_fold_weights(features)
    scores = np.array([(orders == number) @ weights.T for number in range(len(classes))])
    accuracy, *shuffled = (scores.argmax(axis=0) == orders).mean(axis=1).tolist()
    return Predictability(
        len(labels),
        accuracy,
        float(np.mean(shuffled)),
        float(np.quantile(shuffled, 0.95, method="higher")),
        (1 + sum(one >= accuracy for one in shuffled)) / (1 + PERMUTATIONS),
    )


def _out_of_fold_weights(features: np.ndarray) -> np.ndarray:
    """Return how much each trial's label adds to each trial's score, which is linear in them."""
    n, n_features = features.shape
    weights = np.zeros((n, n))
    for test in np.array_split(np.arange(n), FOLDS):
        train = np.delete(np.arange(n), test)
        known = np.ma.masked_invalid(features)
        known = known - np.ma.median(known[train], axis=0)
        # Squashing keeps a blink from counting for more than a glance.
        x = np.tanh(np.ma.filled(known / (3 * np.ma.median(abs(known[train]), axis=0)), 0))
        x -= x[train].mean(axis=0)
        scatter = x[train].T @ x[train] + np.eye(n_features)
        weights[np.ix_(test, train)] = x[test] @ np.linalg.solve(scatter, x[train].T)
    return weights
