"""Scores of a session. They count trials, never sliding windows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.session.events import Trial

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Score:
    """The test trials' tally. One without a decision counts as wrong.

    Attributes
    ----------
    n_test, n_correct : int
    accuracy, p_value : float or None
        None without test trials. The test against chance is one-sided and binomial.
    needed : int or None
        The fewest correct trials that beat chance at p < 0.05, if there are enough trials for that.
    confusion : tuple of tuple of int, shape (n_classes, n_classes + 1)
        A row per cued class, a column per decided class, and a last column for no decision.
    """

    n_test: int = 0
    n_correct: int = 0
    accuracy: float | None = None
    p_value: float | None = None
    needed: int | None = None
    confusion: tuple[tuple[int, ...], ...] = ()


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
    from scipy.special import bdtrc  # the windows import this module, and must open quickly

    confusion = np.zeros((len(classes), len(classes) + 1), int)
    for trial in trials:
        if trial.phase == "test":
            column = -1 if trial.prediction is None else classes.index(trial.prediction)
            confusion[classes.index(trial.label), column] += 1
    rows = tuple(map(tuple, confusion.tolist()))
    n_test, n_correct = int(confusion.sum()), int(confusion.trace())
    if not n_test:
        return Score(confusion=rows)
    at_least = bdtrc(np.arange(-1, n_test), n_test, 1 / len(classes))
    significant = np.flatnonzero(at_least < SIGNIFICANCE)
    needed = int(significant[0]) if len(significant) else None
    return Score(n_test, n_correct, n_correct / n_test, float(at_least[n_correct]), needed, rows)


def bits_per_trial(accuracy: float, n_classes: int) -> float:
    """Return Wolpaw's information per trial, which is zero at or below chance."""
    if accuracy <= 1 / n_classes:
        return 0.0
    wrong = 1 - accuracy
    bits = math.log2(n_classes) + accuracy * math.log2(accuracy)
    return bits + (wrong * math.log2(wrong / (n_classes - 1)) if wrong else 0.0)
