from collections import Counter

import numpy as np
import pytest
import support
from scipy.stats import binomtest

from bci_online.errors import UserError
from bci_online.session.commands import Resume, Stop
from bci_online.session.events import Feedback, Trial
from bci_online.session.scores import bits_per_trial, score


def conduct(**settings):
    run = support.conduct(**settings)
    return run.status, run.steps


@pytest.mark.parametrize(
    ("fault", "model", "cause"),
    [("flat", "starter-spd-mani-net", "was flat"), ("wrong-rate", "starter", "another rate")],
)
def test_a_calibration_that_can_use_no_trial_stops_and_says_why(fault, model, cause):
    with pytest.raises(UserError, match=f"its last 6 trials .* {cause}"):
        conduct(faults=[fault], n_channels=21, model=model)


def labels(status, phase):
    return [trial.label for trial in status.trials if trial.phase == phase]


def test_feedback_comes_within_two_minutes_and_after_the_scored_epoch():
    status, steps = conduct(timing={"seed": 0, "trials_per_class": 2})
    feedback = [time for time, step in steps if step.kind == "feedback"]
    assert feedback[0] < 120
    ends = [trial.end_time - 1000 for trial in status.trials if trial.phase == "test"]
    assert all(0 <= start - end < 0.1 for start, end in zip(feedback, ends, strict=True))
    codes = [code for _, step in steps for code in step.codes]
    assert codes[:4] == [32775, 32776, 768, 786]
    assert codes[-2:] == [781, 800]


def test_the_order_is_seeded_and_balanced():
    classes = ("left", "right", "feet", "tongue")
    settings = {"model": "none", "classes": classes, "calibration": "labeled"}
    first, same, other = (
        conduct(**settings, timing={"seed": seed, "trials_per_class": 3})[0] for seed in (1, 1, 2)
    )
    assert labels(first, "test") == labels(same, "test") != labels(other, "test")
    assert Counter(labels(first, "test")) == dict.fromkeys(classes, 3)
    assert Counter(labels(first, "calibration")[:12]) == dict.fromkeys(classes, 3)


def test_unusable_calibration_trials_are_replaced_by_their_class():
    timing = {"seed": 0, "trials_per_class": 1}

    def lose_samples(step, status, amplifier):
        if step.kind == "imagine" and len(status.trials) + 1 in (1, 2, 4):
            amplifier.strike("gap")

    status, _ = conduct(meddle=lose_samples, calibration_trials=6, timing=timing)
    rows = [trial for trial in status.trials if trial.phase == "calibration"]
    assert [trial.trial for trial in rows if trial.status == "gap"] == [1, 2, 4]
    assert Counter(trial.label for trial in rows if trial.status == "ok") == {"left": 3, "right": 3}


def test_without_a_model_trials_are_recorded_and_not_scored():
    status, steps = conduct(model="none", classes="push,pull", timing={"trials_per_class": 2})
    assert Counter(labels(status, "calibration")) == {"push": 2, "pull": 2}
    assert "feedback" not in {step.kind for _, step in steps}


def test_evidence_starts_from_chance_at_each_cue_points_early_and_selects_once():
    run = support.conduct(timing={"seed": 0, "trials_per_class": 5})
    windows = support.of_kind(run.events, Feedback)
    for trial in run.status.trials[-10:]:
        own = [one for one in windows if 0 < one.time - trial.cue_time <= 6]
        assert own[0].evidence == (0.5, 0.5)
        assert len([one for one in own if one.selection]) <= 1
    early = [
        [one for one in windows if one.time <= trial.cue_time + 1.2][-1].evidence[1] > 0.5
        for trial in run.status.trials[-10:]
    ]
    assert np.mean(np.equal(early, np.equal(labels(run.status, "test"), "right"))) >= 0.8


@pytest.mark.parametrize(("n_test", "needed"), [(4, None), (20, 15), (40, 26), (80, 48)])
def test_scores_count_an_undecided_trial_as_wrong(n_test, needed):
    labels = "ab" * (n_test // 2)
    pairs = zip(labels, [*labels[:-2], "b", None], strict=True)
    trials = [Trial(1, 1, 0, "test", label, "ok", 0, prediction=one) for label, one in pairs]
    tally = score([Trial(1, 1, 0, "calibration", "a", "ok", 0), *trials], "ab")
    assert (tally.n_test, tally.n_correct, tally.needed) == (n_test, n_test - 2, needed)
    expected = binomtest(n_test - 2, n_test, alternative="greater").pvalue
    assert tally.p_value == pytest.approx(expected)


def test_wolpaws_bits():
    assert [bits_per_trial(1, 4), bits_per_trial(0.4, 2)] == [2, 0]
    assert bits_per_trial(0.8, 2) == pytest.approx(0.278, abs=1e-3)


def test_a_baseline_that_was_stopped_begins_again():
    commands = {"baseline": Stop(), "paused": Resume()}
    run = support.conduct(
        lambda step, *_: commands.pop(step.kind, None), timing={"trials_per_class": 1}
    )
    begun = [(step.kind, step.seconds > 1) for _, step in run.steps[:3]]
    assert begun == [("baseline", True), ("paused", False), ("baseline", True)]
    assert run.status.trials[-1].prediction
