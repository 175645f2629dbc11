"""Sessions through the messages that the windows use."""

from pathlib import Path

import numpy as np
import pylsl
import pytest
from support import assert_same_predictions, predictions, simulate, summary, wait_until

from bci_online.devices.acquisition import Rebase, marker_shift
from bci_online.session.commands import (
    Abort,
    Finish,
    Note,
    Pause,
    Relabel,
    Resume,
    Reuse,
    Start,
)
from bci_online.session.messages import Connect, Leave, Playback, Replay
from bci_online.session.settings import Settings
from bci_online.simulation.simulator import SimulatedAmplifier

BRISK = {"baseline": 0, "cross": 0.1, "beep": 0, "feedback": 0.1, "rest": (0, 0.1)}


def external(name, **settings):
    settings = {"calibration": "none", "out": "out", **settings}
    return Connect(Settings(stream=name, markers=f"{name}-markers", **settings))


def decided(view):
    return sum(trial.prediction is not None for trial in view.trials)


def assert_replays_exactly(cli):
    cli("replay", "out", "--headless", "--out", "again")
    assert predictions("again") == predictions("out")


def test_twenty_restarts_leave_the_session_running(cli, operate, name):
    with SimulatedAmplifier(name, n_channels=8, cue_every=1) as amplifier:
        operator = operate(external(name))
        operator.until(decided)
        for _ in range(20):
            amplifier.strike("restart")
            operator.until(lambda view: view.link == "lost")
            operator.until(lambda view: view.link == "ok")
        before = decided(operator.view)
        operator.until(lambda view: decided(view) > before)
        operator.quit()
    assert summary("out")["gaps"] == 20
    assert "gap" in {row["status"] for row in predictions("out")}
    assert_replays_exactly(cli)


def test_a_stall_is_shown_and_a_changed_stream_is_not_decoded(cli, operate, name):
    with SimulatedAmplifier(name, n_channels=8, cue_every=1) as amplifier:
        operator = operate(external(name))
        operator.until(decided)
        amplifier.strike("stall")
        operator.until(lambda view: view.link == "stalled")
        before = decided(operator.view)
        view = operator.until(lambda view: decided(view) > before + 2)
        assert decided(view) == len(view.trials), "the samples were late, not lost"
        amplifier.strike("restart-changed")
        before = decided(operator.said("another rate"))
        view = operator.until(lambda view: [one.status for one in view.trials].count("changed") > 1)
        assert decided(view) == before
        operator.quit()
    assert_replays_exactly(cli)


def test_unix_time_and_a_clock_reset_are_re_based(cli, operate, name):
    with SimulatedAmplifier(name, n_channels=8, cue_every=1, faults=["unix-time"]) as amplifier:
        operator = operate(external(name))
        operator.said("not on LSL's clock")
        operator.until(decided)
        amplifier.strike("clock-reset")
        before = len(operator.said("as when a clock is reset").trials)
        view = operator.until(lambda view: len(view.trials) > before + 4)
        operator.quit()
    assert view.trials[-1].prediction
    assert view.trials[-1].end_time - view.trials[-1].cue_time == pytest.approx(3.25, abs=0.02)
    assert_replays_exactly(cli)


def test_bad_electrodes_are_named_at_the_start(operate, name):
    with SimulatedAmplifier(name, n_channels=8, faults=["flat", "railed"]):
        operate(Connect(Settings(stream=name))).said("Cap check. flat: FC3; railed: FC4.")


def test_going_back_before_start_keeps_the_eeg_and_frees_the_number(cli, operate, name):
    with SimulatedAmplifier(name, n_channels=8):
        operator = operate(Connect(Settings(stream=name)))
        first = operator.until(lambda view: view.seconds).folder
        operator.send(Leave())
        operator.until(lambda view: view.step == "setup")
        operator.send(Connect(Settings(stream=name)))
        assert operator.until(lambda view: view.folder).folder == first
    assert "Samples: " in cli("inspect", first.with_name("cap-check-001")).output


def test_markers_of_any_format_are_recorded_and_matched(operate, name):
    info = pylsl.StreamInfo(f"{name}-markers", "Triggers", 2, 100, "int32", name)
    outlet = pylsl.StreamOutlet(info)
    with SimulatedAmplifier(name, n_channels=8):
        operator = operate(external(name))
        wait_until(outlet.have_consumers)
        operator.until(lambda view: view.measured_rate)
        outlet.push_sample([5, 770], 1.8e9)
        view = operator.until(decided)
    assert view.trials[0].label == "right"
    assert any("re-based" in notice.text for notice in view.notices)


def test_a_cue_that_is_never_painted_is_no_trial(operate, name):
    with SimulatedAmplifier(name, n_channels=8):
        operator = operate(Connect(Settings(stream=name, timing=BRISK, out="out")))
        operator.paints = False
        operator.until(lambda view: view.step == "cap")
        operator.send(Start())
        wait_until(lambda: operator.scenes and operator.scenes[-1].kind == "cue")
        operator.until(lambda view: view.measured_rate)
        operator.quit()
    assert predictions("out") == []


def test_labels_a_reused_calibration_an_abort_and_notes_all_replay(cli, operate, name):
    take = simulate(6).write_xdf("earlier.xdf")
    cli("replay", take, "--calibration-trials", 6, "--headless", "--out", "earlier")
    with SimulatedAmplifier(name, n_channels=8, faults=["no-labels"]):
        operator = operate(Connect(Settings(stream=name, timing=BRISK, out="out")))
        assert operator.until(lambda view: view.error).step == "cap"
        operator.send(Relabel(["C3", "C4", "Cz", "", "FC4"]))
        operator.until(lambda view: len(view.used) == 4)
        operator.send(Reuse("earlier/summary.json"))
        operator.said("summary.json")
        operator.send(Reuse("earlier/calibrated.bcimodel"))
        operator.send(Note("<b>=1</b>"))
        operator.send(Start())
        operator.until(decided)
        wait_until(lambda: [scene.kind for scene in operator.scenes].count("imagine") == 2)
        operator.send(Abort())
        operator.until(lambda view: not view.running)
        operator.send(Start())
        operator.until(lambda view: view.trials[-1].run == 2)
        operator.send(Finish())
        operator.until(lambda view: view.step == "result")
    assert "aborted" in {row["status"] for row in predictions("out")}
    assert [note["text"] for note in summary("out")["notes"]] == ["<b>=1</b>"]
    Path("earlier/calibrated.bcimodel").unlink()
    assert_replays_exactly(cli)


def test_a_failing_receiver_is_shown_and_logged_and_recording_goes_on(operate, name, monkeypatch):
    with SimulatedAmplifier(name, n_channels=8, cue_every=1):
        operator = operate(external(name))
        operator.until(decided)
        with monkeypatch.context() as patch:
            patch.setattr("bci_online.devices.acquisition.marker_text", None)
            before = decided(operator.said("TypeError"))
        operator.until(lambda view: decided(view) > before + 3)
        operator.quit()
    assert "Traceback" in Path("out/session.log").read_text()
    assert summary("out")["gaps"] == 0


def test_nothing_is_selected_before_start_in_a_pause_or_after_an_abort(cli, operate, name, rested):
    settings = rested | {"timing": BRISK}

    def do(*commands):
        """Give commands, and wait for a selection in a run, or else for two seconds of EEG."""
        before = operator.view
        for command in commands:
            operator.send(command)
        if isinstance(commands[0], Note):
            operator.until(lambda view: view.n_selections > before.n_selections)
        else:
            operator.until(lambda view: view.seconds > before.seconds + 2)

    with SimulatedAmplifier(name, n_channels=8):
        operator = operate(Connect(Settings(stream=name, out="out", **settings)))
        operator.until(lambda view: view.measured_rate)
        do(Note("on"), Start())
        do(Pause(), Note("off"))
        do(Note("on"), Resume())
        do(Abort(), Note("off"))
        operator.quit()
    edges = [note["time_s"] for note in summary("out")["notes"]]
    times = np.loadtxt("out/selections.csv", delimiter=",", skiprows=1, usecols=0)
    # A window may end a little before the command that its samples came in after.
    runs = [(edges[n] - 0.5 < times) & (times < edges[n + 1]) for n in (0, 2)]
    assert all(run.any() for run in runs)
    assert np.logical_or(*runs).all()
    cli("replay", "out", "--headless", "--out", "again")
    assert Path("again/selections.csv").read_text() == Path("out/selections.csv").read_text()


def test_a_paced_replay_pauses_jumps_and_takes_another_model(cli, operate):
    files = (simulate(10, trial_s=4.5).write_xdf("a.xdf"),)
    cli("replay", *files, "--calibration-trials", 4, "--headless", "--out", "headless")
    operator = operate(Replay(files, {"calibration_trials": 4, "out": "out"}))
    assert operator.until(lambda view: view.position).position.n_trials == 10
    operator.send(Playback(paused=True, trial=8))
    ahead = operator.until(lambda view: len(view.trials) == 7)
    assert ahead.position.seconds == pytest.approx(34.5, abs=0.1)
    operator.send(Playback(trial=6))
    assert operator.until(lambda view: len(view.trials) == 5).trials == ahead.trials[:5]
    operator.send(Playback(paused=False, speed=100))
    assert operator.until(lambda view: view.step == "result").score.n_test == 6
    assert_same_predictions(predictions("out"), predictions("headless"), tolerance=0)
    operator.send(Replay(files, {"model": "nowhere"}))
    operator.said("nowhere")
    operator.send(Replay(files, {"model": "headless/calibrated.bcimodel"}))
    other = operator.until(lambda view: view.folder not in (None, ahead.folder))
    assert (other.settings.calibration_trials, other.settings.model[:8]) == (4, "headless")


def test_a_re_based_clock_follows_drift_and_an_honest_one_is_left_alone():
    honest, foreign = Rebase(), Rebase()
    assert not honest.restart(4.7, first=True)
    assert foreign.restart(-1e9, first=True)
    for lag in -1e9 + np.arange(100) * 0.001:
        for clock in (honest, foreign):
            clock.observe(lag)
            clock.settle()
    assert (honest.shift, foreign.shift) == (0, pytest.approx(-1e9 + 0.099, abs=1e-4))
    assert marker_shift(0.01, foreign.shift) == 0
    assert marker_shift(-1e9, foreign.shift) == foreign.shift
