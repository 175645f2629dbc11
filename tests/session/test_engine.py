from dataclasses import replace

import numpy as np
import pytest
from support import run_engine, simulate

from bci_online.decoders.model import Model
from bci_online.eeg.inputs import Command, Lost, Marker, Opened, Samples
from bci_online.session.events import Calibrated, Feedback, Notice, Trial


@pytest.fixture(scope="module")
def take():
    return simulate(14)


@pytest.fixture(scope="module")
def trials(take):
    return run_engine(take.inputs())[0].trials


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


def outcomes(trials):
    return [(trial.phase, trial.status, trial.prediction, trial.probabilities) for trial in trials]


def before_trial(take, number, *extra):
    """Return the take's inputs with others just before a trial's cue."""
    inputs = take.inputs()
    place = [n for n, item in enumerate(inputs) if isinstance(item, Marker)][number - 1]
    return [*inputs[:place], *extra, *inputs[place:]]


def test_the_first_trials_calibrate_and_the_rest_are_decoded(trials):
    assert [trial.phase for trial in trials] == ["calibration"] * 6 + ["test"] * 8
    assert sum(trial.prediction == trial.label for trial in trials) >= 7
    assert trials[0].onset_s == pytest.approx(4)


@pytest.mark.parametrize("seed", range(4))
def test_results_do_not_depend_on_chunking(seed):
    strikes = {8: "gap", 9: "nan-burst", 10: "clench"}
    inputs = simulate(11, faults=("bursty",) * (seed % 2), strikes=strikes, seed=seed).inputs()
    random = np.random.default_rng(seed)
    chunked = []
    for item in inputs:
        if not isinstance(item, Samples):
            chunked.append(item)
            continue
        edges = np.unique([0, *random.integers(0, len(item.stamps), 10 ** (seed % 3 + 1))])
        chunked += map(item.__getitem__, map(slice, edges, [*edges[1:], None]))
    _, whole = run_engine(inputs, sliding=True, adaptive=seed > 1)
    _, pieces = run_engine(chunked, sliding=True, adaptive=seed > 1)
    assert len(of_kind(whole, Feedback)) > 16 * 15
    for kind in (Trial, Feedback, Notice):
        assert of_kind(pieces, kind) == of_kind(whole, kind)


def test_no_trial_depends_on_the_sliding_windows(take, trials):
    assert run_engine(take.inputs(), sliding=True)[0].trials == trials


@pytest.mark.parametrize("delay", [-20, -1, 1, 20])
def test_a_marker_may_come_before_or_after_its_samples(take, trials, delay):
    moved = replace(take, markers=[replace(one, stamp=one.stamp + delay) for one in take.markers])
    true_markers = iter(take.markers)
    inputs = [next(true_markers) if isinstance(one, Marker) else one for one in moved.inputs()]
    assert run_engine(inputs)[0].trials == trials


def test_a_marker_may_come_before_the_stream_opens(take, trials):
    assert run_engine([*take.markers, Opened(take.header, True), take.samples])[0].trials == trials


def test_a_marker_older_than_the_buffer_keeps_its_row(take):
    engine, events = run_engine([Opened(take.header), take.samples, take.markers[0]])
    assert [trial.status for trial in engine.trials] == ["late"]
    assert "LSL's clock" in of_kind(events, Notice)[0].text


@pytest.mark.parametrize("number", [7, 10, 13])
def test_later_samples_never_change_an_earlier_decision(take, trials, number):
    after = take.samples.stamps > trials[number - 1].end_time
    noise = np.random.default_rng(number).normal(0, 1e4, take.samples.values.shape)
    changed = Samples(take.samples.stamps, np.where(after[:, None], noise, take.samples.values))
    engine, _ = run_engine(replace(take, samples=changed).inputs())
    assert engine.trials[:number] == trials[:number]
    assert engine.trials[number] != trials[number]


def test_a_decision_comes_with_its_epochs_last_sample(take, trials):
    count = int(np.searchsorted(take.samples.stamps, trials[6].end_time)) + 1
    engine, _ = run_engine([])
    for item in [Opened(take.header), *take.markers, take.samples[: count - 1]]:
        list(engine.feed(item))
    assert len(engine.trials) == 6
    assert of_kind(engine.feed(take.samples[count - 1 : count]), Trial) == [trials[6]]


def test_unlabeled_calibration_is_blind_to_the_labels(take, trials):
    engine, _ = run_engine(take.inputs(), events="left=right,right=left")
    assert outcomes(engine.trials) == outcomes(trials)
    assert all(a.label != b.label for a, b in zip(engine.trials, trials, strict=True))


def test_test_labels_never_reach_labeled_calibration(take):
    swap = {"left": "right", "right": "left"}
    later = [replace(marker, text=swap[marker.text]) for marker in take.markers[6:]]
    takes = take, replace(take, markers=take.markers[:6] + later)
    engines = [run_engine(one.inputs(), calibration="labeled", adaptive=True)[0] for one in takes]
    assert outcomes(engines[0].trials) == outcomes(engines[1].trials)


def test_a_prediction_depends_on_no_other_test_trial(take, trials):
    engine, _ = run_engine(replace(take, markers=[*take.markers[:6], take.markers[12]]).inputs())
    assert outcomes(engine.trials[6:]) == outcomes(trials[12:13])


def test_adaptive_recentering_changes_only_later_trials(take, trials):
    adapted = run_engine(take.inputs(), adaptive=True)[0].trials
    assert adapted[:7] == trials[:7]
    assert adapted[-1].probabilities != trials[-1].probabilities


def test_a_drift_that_flags_every_trial_is_shown(take):
    gain = np.where(take.samples.stamps > take.markers[6].stamp - 1, 8, 1)[:, None]
    drifted = Samples(take.samples.stamps, take.samples.values * gain)
    engine, _ = run_engine(replace(take, samples=drifted).inputs())
    assert {trial.status for trial in engine.trials[6:]} == {"artifact"}
    assert engine.decoder.drift() > 1 > run_engine(take.inputs())[0].decoder.drift()


def test_calibration_none_scores_every_trial(take):
    engine, _ = run_engine(take.inputs(), calibration="none")
    assert all(trial.phase == "test" and trial.prediction for trial in engine.trials)


def test_dropping_an_electrode_equals_never_having_had_it(take, trials):
    dropped = run_engine(before_trial(take, 10, Command("drop", ["cz"])))[0]
    without = run_engine(take.inputs(), drop="Cz")[0]
    assert dropped.trials[:9] == trials[:9]
    assert outcomes(dropped.trials[9:]) == outcomes(without.trials[9:]) != outcomes(trials[9:])


def test_dropping_too_many_electrodes_is_refused(take, trials):
    labels = [channel.label for channel in take.header.channels]
    engine, events = run_engine(before_trial(take, 10, Command("drop", labels[1:])))
    assert engine.trials == trials
    assert "Drop fewer" in of_kind(events, Notice)[0].text


def test_recalibration_starts_from_the_source_model(take):
    again, events = run_engine(before_trial(take, 7, Command("recalibrate")))
    fresh = run_engine(replace(take, markers=take.markers[6:]).inputs())[0]
    assert len(of_kind(events, Calibrated)) == 2
    assert outcomes(again.trials[6:]) == outcomes(fresh.trials)


def test_another_programs_cues_are_no_trials_during_a_pause(take):
    assert len(run_engine(before_trial(take, 10, Command("pause")))[0].trials) == 9


def test_a_trial_cut_short_keeps_its_row(take):
    engine, _ = run_engine(replace(take, samples=take.samples[:-600]).inputs())
    assert (engine.trials[-1].status, engine.trials[-1].prediction) == ("incomplete", None)


def test_a_stream_that_returns_unchanged_keeps_its_calibration(take, trials):
    engine, _ = run_engine(before_trial(take, 10, Lost(), Opened(take.header)))
    assert [one.prediction for one in engine.trials] == [one.prediction for one in trials]


@pytest.mark.parametrize("change", ["rate", "channels"])
def test_a_stream_that_returns_changed_is_not_decoded(take, change):
    other = {"rate": 251.0, "channels": (*take.header.channels[:-1], take.header.channels[0])}
    header = replace(take.header, **{change: other[change]})
    engine, events = run_engine(before_trial(take, 10, Lost(), Opened(header)))
    assert {(one.status, one.prediction) for one in engine.trials[9:]} == {("changed", None)}
    assert of_kind(events, Notice)[0].level == "error"


def test_given_labels_are_not_applied_to_other_channels(take):
    header = replace(take.header, channels=take.header.channels[::-1])
    inputs = before_trial(take, 10, Lost(), Opened(header))
    engine, _ = run_engine(inputs, labels=[channel.label for channel in take.header.channels])
    assert not any(trial.prediction for trial in engine.trials[9:])


def test_a_failing_decoder_costs_one_trial(take, trials, monkeypatch):
    predict, calls = Model.predict, iter(range(100))
    monkeypatch.setattr(Model, "predict", lambda *args: 1 / next(calls) and predict(*args))
    engine, events = run_engine(take.inputs())
    assert engine.trials[6].status == "error"
    assert engine.trials[7:] == trials[7:]
    assert "ZeroDivisionError" in of_kind(events, Notice)[0].text
