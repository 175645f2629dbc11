"""The statistics of a session and of a group. They count trials and people, never windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import stats

from bci_online.session.events import Trial
from bci_online.session.scores import Score, bits_per_trial, score


@dataclass(frozen=True)
class Performance:
    """What follows from one or more test trials.

    ``interval`` is Clopper and Pearson's, at 95%.
    ``trial_s`` is the mean time from one test cue to the next in a run.
    """

    score: Score
    interval: tuple[float, float]
    kappa: float | None
    bits: float
    trial_s: float | None

    @property
    def bits_per_minute(self) -> float | None:
        """Wolpaw's rate, if two test trials followed each other."""
        return 60 * self.bits / self.trial_s if self.trial_s else None


def performance(trials: Sequence[Trial], classes: Sequence[str]) -> Performance | None:
    """Return the statistics of the test trials, if there are any."""
    tally = score(trials, classes)
    if tally.accuracy is None:
        return None
    confusion = np.array(tally.confusion)
    cued = confusion.sum(axis=1)
    expected = float(cued @ confusion.sum(axis=0)[:-1]) / tally.n_test**2
    intervals = [
        later.onset_s - earlier.onset_s
        for earlier, later in pairwise(trials)
        if (earlier.phase, later.phase, earlier.run) == ("test", "test", later.run)
        and later.onset_s > earlier.onset_s
    ]
    return Performance(
        tally,
        exact_interval(tally),
        kappa=(tally.accuracy - expected) / (1 - expected) if expected < 1 else None,
        bits=bits_per_trial(tally.balanced_accuracy or 0, len(classes)),
        trial_s=float(np.mean(intervals)) if intervals else None,
    )


def exact_interval(tally: Score) -> tuple[float, float]:
    """Return Clopper and Pearson's 95% interval, as wide as the independent trials make it."""
    n = tally.n_independent
    n_correct = round(tally.n_correct * n / tally.n_test)
    low, high = stats.binomtest(n_correct, n).proportion_ci()
    return float(low), float(high)


@dataclass(frozen=True)
class Group:
    """People's accuracies, each person counting once. The tests are one-sided, against chance.

    All but the first three are None for one person, or for people who all scored the same.
    """

    n: int
    mean: float
    median: float
    sd: float | None = None
    interval: tuple[float, float] | None = None
    t: float | None = None
    p_t: float | None = None
    p_wilcoxon: float | None = None


def group(accuracies: Sequence[float], chance: float) -> Group:
    """Summarise one accuracy per person."""
    centre = len(accuracies), float(np.mean(accuracies)), float(np.median(accuracies))
    if len(set(accuracies)) < 2:
        return Group(*centre)
    low, high = stats.ttest_1samp(accuracies, chance).confidence_interval()
    test = stats.ttest_1samp(accuracies, chance, alternative="greater")
    ranks = stats.wilcoxon(np.round(np.subtract(accuracies, chance), 12), alternative="greater")
    return Group(
        *centre,
        sd=float(np.std(accuracies, ddof=1)),
        interval=(max(0.0, float(low)), min(1.0, float(high))),
        t=float(test.statistic),
        p_t=float(test.pvalue),
        p_wilcoxon=float(ranks.pvalue),
    )


def mean_and_error(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean over the first axis and its standard error, leaving NaN out."""
    known = np.ma.masked_invalid(values)
    error = known.std(axis=0, ddof=1) / np.ma.sqrt(known.count(axis=0))
    return np.ma.filled(known.mean(axis=0), np.nan), np.ma.filled(error, np.nan)
