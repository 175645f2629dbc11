"""Scores of a session. They count trials, never sliding windows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bci_online.session.events import Trial

SIGNIFICANCE = 0.05
_SUSPICIOUS = 0.001  # a result this unlikely by chance has another cause


@dataclass(frozen=True)
class Score:
    """The test trials' tally. One without a decision counts as wrong.

    Attributes
    ----------
    n_test, n_correct : int
    accuracy, p_value : float or None
        None without test trials. The test against ``chance`` is one-sided and binomial, on
        ``n_independent`` trials at that accuracy.
    needed : int or None
        The fewest correct trials that beat chance at p < 0.05, if there are enough trials for that.
    confusion : tuple of tuple of int, shape (n_classes, n_classes + 1)
        A row per cued class, a column per decided class, and a last column for no decision.
    chance : float or None
        The accuracy of always naming the most frequent cue.
    balanced_accuracy : float or None
        The mean of the classes' accuracies. None if a class was never cued.
    n_independent : int
        The test trials whose epoch overlaps no earlier one that counts.
    """

    n_test: int = 0
    n_correct: int = 0
    accuracy: float | None = None
    p_value: float | None = None
    needed: int | None = None
    confusion: tuple[tuple[int, ...], ...] = ()
    chance: float | None = None
    balanced_accuracy: float | None = None
    n_independent: int = 0


def score(trials: Iterable[Trial], classes: Sequence[str]) -> Score:
    """Tally the test trials.

    Parameters
    ----------
    trials : iterable of Trial
        Calibration trials among them are passed over.
    classes : sequence of str, length n_classes
        In the order wanted for the confusion matrix.

    Returns
    -------
    Score
    """
    tests = [trial for trial in trials if trial.phase == "test"]
    confusion = confusion_of(((trial.label, trial.prediction) for trial in tests), classes)
    rows = tuple(map(tuple, confusion.tolist()))
    if not tests:
        return Score(confusion=rows)
    n_test, n_correct, cued = len(tests), int(confusion.trace()), confusion.sum(axis=1)
    n_independent = max(1, sum(not trial.overlaps for trial in tests))
    chance = float(cued.max() / n_test)
    at_least = _at_least(np.arange(n_test + 1) * n_independent // n_test, n_independent, chance)
    significant = np.flatnonzero(at_least < SIGNIFICANCE)
    return Score(
        n_test,
        n_correct,
        accuracy=n_correct / n_test,
        p_value=float(at_least[n_correct]),
        needed=int(significant[0]) if len(significant) else None,
        confusion=rows,
        chance=chance,
        balanced_accuracy=float(np.mean(confusion.diagonal() / cued)) if cued.all() else None,
        n_independent=n_independent,
    )


def missing_class(tally: Score, classes: Sequence[str]) -> str | None:
    """Say so if the test trials lack a class, and are too many for that to be chance."""
    missing = [name for name, row in zip(classes, tally.confusion, strict=True) if not sum(row)]
    if not missing or (1 - 1 / len(classes)) ** tally.n_test > _SUSPICIOUS:
        return None
    return (
        f"No test trial is of the class {' or '.join(missing)}, so the score says nothing about "
        "decoding. Check --events, and give cues of all classes, mixed."
    )


def swapped_sides(tally: Score) -> str | None:
    """Say so if the decisions are wrong far more often than guesses would be."""
    decided = np.array(tally.confusion)[:, :-1]
    if not (cued := decided.sum(axis=1)).all():
        return None
    # Balanced accuracy varies as that of this many trials in equal classes would.
    n = int(len(cued) ** 2 / np.sum(1 / cued) * tally.n_independent / tally.n_test)
    n_correct = math.ceil(n * np.mean(decided.diagonal() / cued))
    if 1 - _at_least(n_correct + 1, n, 1 / len(cued)) > 2 * _SUSPICIOUS:
        return None
    return (
        "The score is far below chance, so the sides or the markers may be swapped. Check --events "
        "against the cues, and the channels' names against the cap."
    )


def _at_least(n_correct: ArrayLike, n: int, chance: float) -> np.ndarray:
    from scipy.special import bdtrc  # the windows import this module, and must open quickly

    return bdtrc(np.subtract(n_correct, 1), n, chance)


class Overlaps:
    """Tells, trial by trial, whether an epoch shares samples with the last independent one."""

    def __init__(self) -> None:
        self._independent = (0, -math.inf)

    def __call__(self, run: int, onset_s: float, window: tuple[float, float]) -> bool:
        last_run, last_onset = self._independent
        if run == last_run and abs(onset_s - last_onset) < window[1] - window[0] - 0.01:
            return True
        self._independent = (run, onset_s)
        return False


def confusion_of(answers: Iterable[tuple[Any, Any]], classes: Sequence[Any]) -> np.ndarray:
    """Count pairs of a cued class and a decided one or None, as in `Score.confusion`."""
    confusion = np.zeros((len(classes), len(classes) + 1), int)
    for label, prediction in answers:
        column = -1 if prediction is None else classes.index(prediction)
        confusion[classes.index(label), column] += 1
    return confusion


def kappa(confusion: ArrayLike) -> float | None:
    """Return Cohen's kappa of a `Score.confusion`, unless chance alone is always right."""
    counts = np.asarray(confusion)
    shares = counts / counts.sum()
    expected = float(shares.sum(axis=1) @ shares.sum(axis=0)[:-1])
    return (float(shares.trace()) - expected) / (1 - expected) if expected < 1 else None


def bits_per_trial(accuracy: float, n_classes: int) -> float:
    """Return Wolpaw's information per trial, which is zero at or below chance."""
    if accuracy <= 1 / n_classes:
        return 0.0
    wrong = 1 - accuracy
    bits = math.log2(n_classes) + accuracy * math.log2(accuracy)
    return bits + (wrong * math.log2(wrong / (n_classes - 1)) if wrong else 0.0)
