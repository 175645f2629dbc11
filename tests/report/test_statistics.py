from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score

from bci_online.report.gaze import predictability
from bci_online.report.statistics import group, performance
from bci_online.session.events import Trial


def trials_of(labels, predictions, onsets, runs):
    rows = enumerate(zip(labels, predictions, onsets, runs, strict=True), 1)
    return [
        Trial(run, number, onset, "test", label, "ok", onset, prediction=prediction)
        for number, (label, prediction, onset, run) in rows
    ]


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(12))
def test_a_session_agrees_with_scipy_and_scikit_learn(seed):
    random = np.random.default_rng(seed)
    classes, n = list("abcd"[: 2 + seed % 3]), int(random.integers(10, 90))
    labels = random.choice(classes, n).tolist()
    guesses = random.choice([*classes, ""], n)
    said = np.where(random.random(n) < 0.5, labels, guesses).tolist()
    trials = trials_of(labels, [one or None for one in said], 8.0 * np.arange(n), [1] * n)
    result = performance(trials, classes)

    k = sum(map(str.__eq__, labels, said))
    expected = stats.binomtest(
        k, n, max(map(labels.count, classes)) / n, alternative="greater"
    ).pvalue
    assert result.score.p_value == pytest.approx(expected)
    interval = stats.beta.ppf(0.025, k, n - k + 1), stats.beta.ppf(0.975, k + 1, n - k)
    assert result.interval == pytest.approx(interval)
    assert result.kappa == pytest.approx(cohen_kappa_score(labels, said))
    share = result.score.balanced_accuracy
    assert share == pytest.approx(balanced_accuracy_score(labels, said))
    errors = [share, *[(1 - share) / (len(classes) - 1)] * (len(classes) - 1)]
    bits = np.log2(len(classes)) - stats.entropy(errors, base=2)
    assert result.bits_per_minute == pytest.approx(bits * 60 / 8 * (share > 1 / len(classes)))


def test_the_bit_rate_counts_pauses_but_not_breaks_between_runs():
    trials = trials_of("ababa", "ababa", [0, 5, 25, 500, 505], [1, 1, 1, 2, 2])
    assert performance(trials, "ab").bits_per_minute == pytest.approx(6)
    twice = [replace(trial, overlaps=trial.trial > 3) for trial in trials]
    assert performance(twice, "ab").bits_per_minute == pytest.approx(6 * 3 / 5)
    alone = performance(trials[:1], "ab")
    assert (alone.bits_per_minute, alone.kappa) == (None, None)


def test_a_group_agrees_with_scipy():
    accuracies = np.array([0.55, 0.71, 0.48, 0.9, 0.66, 0.62])
    result, error = group(list(accuracies), 0.5), stats.sem(accuracies)
    assert result.interval == pytest.approx(stats.t.interval(0.95, 5, accuracies.mean(), error))
    assert result.p_t == pytest.approx(stats.t.sf((accuracies.mean() - 0.5) / error, 5))
    assert result.p_wilcoxon == pytest.approx(2 / 2**6)  # only the smallest rank is negative
    assert group([0.7], 0.5).p_t is group([0.7, 0.7], 0.5).p_t is None


def test_the_eye_check_finds_nothing_in_drifting_noise_with_more_features_than_trials():
    random = np.random.default_rng(0)
    checks = [
        predictability(
            random.normal(size=(24, 40)).cumsum(axis=0), random.permutation([*"ab"] * 12)
        )
        for _ in range(30)
    ]
    assert sum(check.p_value < 0.05 for check in checks) <= 4
    assert np.mean([check.accuracy for check in checks]) == pytest.approx(0.5, abs=0.07)
    assert all(check.chance == pytest.approx(0.5, abs=0.03) for check in checks)


def test_the_eye_check_sees_through_blinks_and_dead_channels():
    random = np.random.default_rng(0)
    labels = random.permutation([0, 1, 2] * 14)
    features = random.normal(size=(42, 6)) + 4 * np.eye(6)[labels]
    features[::10] += 1000
    features[:, 4], features[::3, 5] = 0, np.nan
    check = predictability(features, labels)
    assert check.accuracy > 0.75
    assert check.p_value < 0.001
    assert check.chance == pytest.approx(1 / 3, abs=0.03)
