"""The statistics of a session and of a group. They count trials and people, never windows."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import linear_regression

import numpy as np
from scipy import stats

from bci_online.session.events import Trial
from bci_online.session.scores import Score, bits_per_trial, kappa, score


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
        """Wolpaw's rate, if two test trials followed each other. One that overlaps adds none."""
        independent = self.score.n_independent / self.score.n_test
        return 60 * self.bits * independent / self.trial_s if self.trial_s else None


def performance(trials: Sequence[Trial], classes: Sequence[str]) -> Performance | None:
    """Return the statistics of the test trials, if there are any."""
    tally = score(trials, classes)
    if tally.accuracy is None:
        return None
    intervals = [
        later.onset_s - earlier.onset_s
        for earlier, later in pairwise(trials)
        if (earlier.phase, later.phase, earlier.run) == ("test", "test", later.run)
        and later.onset_s > earlier.onset_s
    ]
    return Performance(
        tally,
        exact_interval(tally),
        kappa=kappa(tally.confusion),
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


class Moments:
    """The running mean of arrays of one shape, leaving NaN out. ``n`` counts the arrays."""

    def __init__(self, arrays: Iterable[np.ndarray] = ()) -> None:
        self.n = 0
        self.counts = self.sums = self.squares = np.zeros(())
        for values in arrays:
            self.add(values)

    def add(self, values: np.ndarray) -> None:
        """Take one more."""
        known = np.isfinite(values)
        values = np.where(known, values, 0).astype(float)
        self.n += 1
        self.counts, self.sums = self.counts + known, self.sums + values
        self.squares = self.squares + values**2

    @property
    def mean(self) -> np.ndarray:
        """NaN where nothing is known."""
        return self.sums / np.where(self.counts, self.counts, np.nan)

    @property
    def scatter(self) -> np.ndarray:
        """The summed squares around the mean."""
        return np.maximum(self.squares - self.sums**2 / np.maximum(self.counts, 1), 0)

    @property
    def error(self) -> np.ndarray:
        """The mean's standard error."""
        counts = np.where(self.counts > 1, self.counts, np.nan)
        return np.sqrt(self.scatter / (counts - 1) / counts)


def r_squared(classes: Sequence[Moments]) -> np.ndarray:
    """Return the share of the variance that the classes explain. NaN unless each has two values."""
    counts, sums = (
        np.array([one.counts for one in classes]),
        np.array([one.sums for one in classes]),
    )
    counts = np.where(counts > 1, counts, np.nan)
    between = (counts * (sums / counts - sums.sum(0) / counts.sum(0)) ** 2).sum(0)
    return between / (between + sum(one.scatter for one in classes) + 1e-30)


def slope(values: Sequence[float | None]) -> float | None:
    """Return the least-squares change from one value to the next, if two or more are known."""
    known = [(step, value) for step, value in enumerate(values) if value is not None]
    return linear_regression(*zip(*known, strict=True)).slope if len(known) > 1 else None


@dataclass(frozen=True)
class Difference:
    """One group's mean less another's, with Welch's 95% interval and two-sided test.

    Those are None unless each group has two people, and someone differs from their group.
    """

    size: float
    interval: tuple[float, float] | None = None
    t: float | None = None
    df: float | None = None
    p: float | None = None


def difference(one: Sequence[float], other: Sequence[float]) -> Difference:
    """Compare two groups, each with one value per person."""
    size = float(np.mean(one) - np.mean(other))
    if min(len(one), len(other)) < 2 or np.ptp(one) + np.ptp(other) < 1e-12:
        return Difference(size)
    with warnings.catch_warnings(action="ignore"):  # of a group whose people all scored the same
        test = stats.ttest_ind(one, other, equal_var=False)
    low, high = map(float, test.confidence_interval())
    return Difference(size, (low, high), *map(float, (test.statistic, test.df, test.pvalue)))
