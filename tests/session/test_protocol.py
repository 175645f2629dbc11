from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Marker, Opened
from bci_online.host.source import SourceModel
from bci_online.lsl.amplifier import AmplifierModel
from bci_online.session.engine import Engine
from bci_online.session.events import Trial
from bci_online.session.feedback import Evidence
from bci_online.session.protocol import Protocol
from bci_online.session.scores import bits_per_trial, score
from bci_online.session.settings import FeedbackSettings, Settings


def conduct(gap_in=(), **settings):
    """Run the protocol in simulated time. Return the engine, and each step with its time."""
    settings = Settings(**settings)
    engine = Engine(settings, SourceModel.open(settings).model)
    amplifier = AmplifierModel(125, 8, (), start=0)
    list(engine.feed(Opened(StreamHeader.from_xml(amplifier.info("amplifier").as_xml()))))
    steps = []
    for step in Protocol(engine, lambda: True, unattended=True).run():
        steps.append((amplifier.now, step))
        for code in step.codes:
            list(engine.feed(Marker(amplifier.now, str(code))))
        if step.kind in ("cue", "rest"):
            amplifier.participant.imagine(step.label or "")
        if step.kind == "imagine" and step.seconds > 0.5 and len(engine.trials) + 1 in gap_in:
            amplifier.strike("gap")
        if n_times := round(step.seconds * 125):
            list(engine.feed(amplifier.read(n_times)))
    return engine, steps


def labels(engine, phase):
    return [trial.label for trial in engine.trials if trial.phase == phase]


def test_feedback_comes_within_two_minutes_and_after_the_scored_epoch():
    engine, steps = conduct(timing={"seed": 0, "trials_per_class": 2})
    feedback = [time for time, step in steps if step.kind == "feedback"]
    assert feedback[0] < 120
    ends = [trial.end_time for trial in engine.trials if trial.phase == "test"]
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
    engine, _ = conduct(gap_in=(1, 2, 4), calibration_trials=6, timing=timing)
    rows = [trial for trial in engine.trials if trial.phase == "calibration"]
    assert [trial.trial for trial in rows if trial.status == "gap"] == [1, 2, 4]
    assert Counter(trial.label for trial in rows if trial.status == "ok") == {"left": 3, "right": 3}


def test_without_a_model_trials_are_recorded_and_not_scored():
    engine, steps = conduct(model="none", classes="push,pull", timing={"trials_per_class": 2})
    assert Counter(labels(engine, "calibration")) == {"push": 2, "pull": 2}
    assert "feedback" not in {step.kind for _, step in steps}


def test_evidence_skips_unsure_and_held_windows_and_selects_once():
    settings = FeedbackSettings(smoothing=0.5, thresholds={"b": 0.8})
    evidence = Evidence(settings, "ab", self_paced=False)
    windows = [([0.48, 0.52], False), ([0, 1], True), ([0, 1], False), *[([0, 1], False)] * 2]
    updates = [evidence.update(0, np.array(window), held) for window, held in windows]
    assert [update.evidence[1] for update in updates] == [0.5, 0.5, 0.75, 0.875, 0.9375]
    assert [update.selection for update in updates] == [None, None, None, "b", None]


@pytest.mark.parametrize(("n_test", "needed"), [(4, None), (20, 15), (40, 26), (80, 48)])
def test_scores_count_an_undecided_trial_as_wrong(n_test, needed):
    predictions = ["a"] * (n_test - 2) + ["b", None]
    trials = [Trial(1, 1, 0, "test", "a", "ok", 0, prediction=one) for one in predictions]
    tally = score([Trial(1, 1, 0, "calibration", "a", "ok", 0), *trials], "ab")
    assert (tally.n_test, tally.n_correct, tally.needed) == (n_test, n_test - 2, needed)
    expected = binomtest(n_test - 2, n_test, alternative="greater").pvalue
    assert tally.p_value == pytest.approx(expected)


def test_wolpaws_bits():
    assert [bits_per_trial(1, 4), bits_per_trial(0.4, 2)] == [2, 0]
    assert bits_per_trial(0.8, 2) == pytest.approx(0.278, abs=1e-3)
