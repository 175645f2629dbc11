"""How well the channels next to the eyes, or those on muscles, predict the cue on their own."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bci_online.eeg.features import Window
from bci_online.report.physiology import BASELINE_S, BIN_S, Binned
from bci_online.session.scores import SIGNIFICANCE

FOLDS = 10
PERMUTATIONS = 1999
FEWEST_PER_CLASS = 5
_STRETCHES = 3
_SHUFFLES_AT_ONCE = 100


@dataclass(frozen=True)
class Predictability:
    """A cross-validated accuracy. With shuffled cues it is ``chance`` on average."""

    n: int
    accuracy: float
    chance: float
    chance_95: float
    p_value: float


class Suspects:
    """Channels that ought not to know the cue, and each trial's features on them."""

    def __init__(self, channels: Sequence[str]) -> None:
        self.channels = channels
        self._labels: list[str] = []
        self._features: dict[str, list[np.ndarray]] = {}

    def add(self, label: str, features: Mapping[str, np.ndarray]) -> None:
        """Take a trial, with a vector for each test."""
        self._labels.append(label)
        for name, values in features.items():
            self._features.setdefault(name, []).append(values)

    @cached_property
    def checks(self) -> dict[str, Predictability]:
        """Each test, once all trials are in. None is made of too few."""
        if sum(count >= FEWEST_PER_CLASS for count in Counter(self._labels).values()) < 2:
            return {}
        return {k: predictability(np.array(v), self._labels) for k, v in self._features.items()}

    @property
    def threshold(self) -> float:
        """The p that any one of the tests must go below."""
        return SIGNIFICANCE / max(1, len(self._features))

    @property
    def predictive(self) -> bool:
        """Whether they do know the cue."""
        return any(check.p_value < self.threshold for check in self.checks.values())


def eye_features(trial: Binned, rows: Sequence[int], window: Window) -> dict[str, np.ndarray]:
    """Return some channels' ``slow`` potentials and their ``power``, unless all are dead."""
    if not np.isfinite(trial.slow[rows, 0]).any():
        return {}
    cue, start, end = (round((BASELINE_S + time) / BIN_S) for time in (0, *window))
    slow = trial.slow[rows].astype(float)
    slow -= slow[:, cue // 2 : cue].mean(axis=-1, keepdims=True)
    stretches = np.array_split(slow[:, start:end], min(_STRETCHES, end - start), axis=-1)
    power = trial.power[:, rows, start:end].mean(axis=-1).astype(float)
    return {
        "slow": np.hstack([stretch.mean(axis=-1) for stretch in stretches]),
        "power": np.log(power + 1e-20).ravel(),
    }


def predictability(features: np.ndarray, labels: Sequence[str]) -> Predictability:
    """Cross-validate a ridge classifier, and repeat that with shuffled labels.

    The folds are consecutive stretches, so that slow drifts don't carry a trial's neighbours into
    its test. Nothing is tuned, and the classes' frequencies are not used.
    """
    classes, numbers = np.unique(labels, return_inverse=True)
    random = np.random.default_rng(0)
    numbers = numbers.astype(np.min_scalar_type(len(classes)))
    orders = np.array([numbers, *(random.permutation(numbers) for _ in range(PERMUTATIONS))])
    n_correct = np.zeros(len(orders))
    for train, test, fitting, applying in _folds(features):
        for first in range(0, len(orders), _SHUFFLES_AT_ONCE):
            some = slice(first, first + _SHUFFLES_AT_ONCE)
            taught = orders[some, train]
            scores = [(taught == number) @ fitting @ applying for number in range(len(classes))]
            n_correct[some] += (np.argmax(scores, axis=0) == orders[some, test]).sum(axis=1)
    accuracy, *shuffled = (n_correct / len(labels)).tolist()
    return Predictability(
        len(labels),
        accuracy,
        float(np.mean(shuffled)),
        float(np.quantile(shuffled, 0.95, method="higher")),
        (1 + sum(one >= accuracy for one in shuffled)) / (1 + PERMUTATIONS),
    )


def _folds(features: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield the training and the test trials, and what turns the one's labels into scores."""
    n, n_features = features.shape
    for test in np.array_split(np.arange(n), FOLDS):
        train = np.delete(np.arange(n), test)
        known = np.ma.masked_invalid(features)
        known = known - np.ma.median(known[train], axis=0)
        # Squashing keeps a blink from counting for more than a glance.
        x = np.tanh(np.ma.filled(known / (3 * np.ma.median(abs(known[train]), axis=0)), 0))
        x -= x[train].mean(axis=0)
        scatter = x[train].T @ x[train] + np.eye(n_features)
        yield train, test, np.linalg.solve(scatter, x[train].T).T, x[test].T
