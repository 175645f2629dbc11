from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest
from support import new_engine

from bci_online.decoders.model import Prediction
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Marker, Opened
from bci_online.errors import UserError
from bci_online.session.commands import Start
from bci_online.session.events import Trial
from bci_online.session.feedback import Evidence
from bci_online.session.scores import bits_per_trial, score
from bci_online.session.settings import FeedbackSettings
from bci_online.session.tasks import TASKS
from bci_online.simulation.simulator import AmplifierModel


def conduct(gap_in=(), faults=(), n_channels=8, **settings):
    """Run the task in simulated time. Return the engine's status, and each step with its time."""
    engine, _ = new_engine(**{"calibration_trials": 12} | settings)
    amplifier = AmplifierModel(125, n_channels, faults, start=0)
    engine.feed(Opened(StreamHeader.from_xml(amplifier.info("amplifier").as_xml())))
    engine.feed(Start())
    steps = []
    for step in TASKS[engine.settings.task_name](engine.status, lambda: True, True).run():
        steps.append((amplifier.now, step))
        assert amplifier.now < 1000
        for code in step.codes:
            engine.feed(
                Marker(amplifier.now, str(code), cue=step.label if step.kind == "cue" else None)
            )
        if step.kind in ("cue", "rest"):
            amplifier.participant.imagine(step.label or "")
        number = len(engine.status().trials) + 1
        if step.kind == "imagine" and step.seconds > 0.5 and number in gap_in:
            amplifier.strike("gap")
        if n_times := round(step.seconds * amplifier.rate):
            engine.feed(amplifier.read(n_times))
    return engine.status(), steps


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
    ends = [trial.end_time for trial in status.trials if trial.phase == "test"]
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
    status, _ = conduct(gap_in=(1, 2, 4), calibration_trials=6, timing=timing)
    rows = [trial for trial in status.trials if trial.phase == "calibration"]
    assert [trial.trial for trial in rows if trial.status == "gap"] == [1, 2, 4]
    assert Counter(trial.label for trial in rows if trial.status == "ok") == {"left": 3, "right": 3}


def test_without_a_model_trials_are_recorded_and_not_scored():
    status, steps = conduct(model="none", classes="push,pull", timing={"trials_per_class": 2})
    assert Counter(labels(status, "calibration")) == {"push": 2, "pull": 2}
    assert "feedback" not in {step.kind for _, step in steps}


def test_evidence_skips_unsure_and_held_windows_and_selects_once():
    settings = FeedbackSettings(smoothing=0.5, thresholds={"b": 0.8})
    evidence = Evidence(settings, "ab", self_paced=False)
    windows = [([0.48, 0.52], False), ([0, 1], True), ([0, 1], False), *[([0, 1], False)] * 2]
    updates = [
        evidence.update(0, Prediction(np.log(np.add(window, 1e-300)), held), True)
        for window, held in windows
    ]
    assert [update.evidence[1] for update in updates] == pytest.approx(
        [0.5, 0.5, 0.75, 0.875, 0.9375]
    )
    assert [update.selection for update in updates] == [None, None, None, "b", None]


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
