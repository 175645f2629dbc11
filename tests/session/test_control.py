import math
from functools import cache

import numpy as np
import pytest
from support import conduct, of_kind, record_session, run_engine, simulate, summary

from bci_online.eeg.inputs import Marker
from bci_online.session.commands import Pause, Resume, SetThreshold, Stop
from bci_online.session.control import Trigger
from bci_online.session.control_scores import control_score
from bci_online.session.events import Selection
from bci_online.session.settings import ControlSettings

PROMPTED = {"self_paced": True, "prompts": True, "timing": {"seed": 0, "trials_per_class": 10}}
SHORT = PROMPTED | {"timing": {"seed": 0, "trials_per_class": 3}}


@cache
def prompted():
    return conduct(**PROMPTED)


def selections(events):
    return [(one.time_s, one.feedback.selection) for one in of_kind(events, Selection)]


def test_intentions_are_carried_out_and_rest_is_quiet():
    score = prompted().status.control
    assert score.n_intentions == 20
    assert score.carried_out >= 0.9
    assert score.false_per_minute <= 0.5
    assert 0.5 < score.time_to_command_s < 3


def test_the_decoder_is_not_told_of_the_prompts():
    run = prompted()
    prompts = {trial.cue_time for trial in run.status.trials if trial.phase == "test"}
    unprompted = [
        one for one in run.inputs if not (isinstance(one, Marker) and one.stamp in prompts)
    ]
    status, events = run_engine(unprompted, **PROMPTED | {"calibration_trials": 12})
    assert status.control is None
    assert selections(events) == selections(run.events)


def test_a_moved_threshold_and_a_stop_are_recorded_and_replay_exactly(cli):
    script = {14: SetThreshold(50), 15: SetThreshold(2), 16: Stop()}
    stopped = []

    def operate(step, status, amplifier):
        if status.paused:
            amplifier.participant.imagine("left")
            stopped.append(amplifier.now)
            return Resume() if amplifier.now > stopped[0] + 5 else None
        return script.pop(len(status.trials), None) if step.kind == "cue" else None

    run = conduct(operate, **SHORT)
    times = [one.feedback.time for one in of_kind(run.events, Selection)]
    assert len(times) >= 3
    assert run.status.control.n_intentions == 5  # of six: the stopped one doesn't count
    assert not any(stopped[0] <= time <= stopped[-1] for time in times)
    assert not any(0 < time - run.status.trials[14].cue_time < 5 for time in times)
    live = record_session(run.inputs, markers=None, calibration_trials=12, **SHORT)
    cli("replay", live, "--headless")
    again = live.with_name("replay-001")
    assert (again / "selections.csv").read_text() == (live / "selections.csv").read_text()
    assert summary(again)["control"] == summary(live)["control"]
    assert (summary(again)["threshold"], summary(again)["n_selections"]) == (2, len(times))


@pytest.mark.parametrize("trouble", ["clench", "nan-burst", "gap", Pause()])
def test_nothing_is_selected_during_an_artifact_a_fault_or_a_pause(trouble):
    take = simulate(16, trial_s=7)
    start = take.markers[12].stamp
    settings = {"self_paced": True, "calibration_trials": 12}
    assert len(selections(run_engine(take.inputs(), **settings)[1])) >= 3
    later = take.samples.stamps > start
    if trouble == "gap":
        take.samples = take.samples[~later | (take.samples.stamps % 1 > 0.3)]
    elif trouble == "nan-burst":
        take.samples.values[later & (take.samples.stamps % 1 < 0.1)] = np.nan
    elif trouble == "clench":
        take.samples.values[later] += np.random.default_rng(0).normal(0, 100, (later.sum(), 8))
    inputs = take.inputs()
    if isinstance(trouble, Pause):
        inputs.insert(inputs.index(take.markers[12]), trouble)
    events = run_engine(inputs, **settings)[1]
    assert not [one for one in of_kind(events, Selection) if one.feedback.time > start + 0.5]


@pytest.mark.parametrize("calibration", ["unlabeled", "labeled"])
def test_one_hand_against_rest_works_cued_and_self_paced(calibration):
    shared = {"classes": "right,rest", "calibration": calibration}
    cued = conduct(**shared, timing={"seed": 1, "trials_per_class": 8}).status.trials[-16:]
    assert np.mean([trial.prediction == trial.label for trial in cued]) >= 0.85
    run = conduct(**shared, **PROMPTED)
    assert run.status.control.carried_out >= 0.8
    assert {name for _, name in selections(run.events)} == {"right"}


def test_without_rest_a_self_paced_session_asks_for_a_calibration_and_a_cued_one_goes_on(cli):
    hurried = simulate(10, trial_s=3.5).write_xdf("hurried.xdf")
    flags = ("replay", hurried, "--headless", "--calibration-trials", 6)
    assert cli(*flags, "--out", "cued").exit_code == 0
    for more in ((), ("--model", "cued/calibrated.bcimodel", "--calibration", "none")):
        result = cli(*flags, "--self-paced", *more)
        assert result.exit_code
        assert "rest" in result.output
        assert "Calibrate" in result.output


def test_a_saved_calibration_keeps_its_rest():
    saved = record_session(simulate(12, trial_s=7), calibration_trials=12) / "calibrated.bcimodel"
    inputs = simulate(6, trial_s=9).inputs()
    status, _ = run_engine(inputs, model=str(saved), calibration="none", self_paced=True)
    assert status.control.n_carried_out >= 5


@pytest.mark.parametrize("seed", range(20))
def test_every_command_follows_a_dwell_a_release_and_the_shortest_interval(seed):
    random = np.random.default_rng(seed)
    dwell, interval = random.integers(1, 9) / 16, random.uniform(0, 4)
    trigger = Trigger(ControlSettings(dwell=dwell, shortest_interval=interval))
    evidence = np.repeat(random.normal(0.5, 1.5, 400), random.integers(1, 12, 400))
    evidence[random.random(len(evidence)) < 0.02] = math.nan
    fired = np.flatnonzero([trigger.fires(one, 1, 1 / 16) for one in evidence])
    assert len(fired) > 5
    assert all((evidence[n + 1 - round(dwell * 16) : n + 1] > 1).all() for n in fired)
    assert np.diff(fired).min() >= interval * 16
    assert all((part < 0).any() for part in np.split(evidence, fired)[1:-1])


def test_control_is_scored_by_each_cues_first_command():
    times = np.arange(0.1, 60.05, 0.1)
    log = np.column_stack([times, 0.1 + 0 * times, *np.zeros((3, len(times)))])
    for time, name in ((11, 0), (12, 1), (21, 0), (22, 1), (27, 1), (30.2, 0)):
        log[round(time * 10) - 1, 3:] = name, 1
    score = control_score(log, [(10, 0), (20, 1), (30, 0)], 2)
    assert (score.n_carried_out, score.n_wrong, score.n_false) == (1, 1, 2)
    assert score.false_per_minute == pytest.approx(2 / (1 - 3 * 4.7 / 60), rel=0.01)
    assert score.time_to_command_s == pytest.approx(1)
