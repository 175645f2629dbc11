from dataclasses import replace

import numpy as np
import pytest
from support import new_engine, of_kind, run_engine, simulate

from bci_online.decoders.members import Linear
from bci_online.decoders.model import Model
from bci_online.decoders.model_file import save_model
from bci_online.eeg.features import Features
from bci_online.eeg.inputs import Lost, Marker, Opened, Samples
from bci_online.files.trials import cutter
from bci_online.session.commands import (
    Drop,
    Pause,
    Recalibrate,
    Reuse,
    Start,
)
from bci_online.session.events import Calibrated, Feedback, Notice, Trial
from bci_online.session.settings import Settings


@pytest.fixture(scope="module")
def take():
    return simulate(14)


@pytest.fixture(scope="module")
def trials(take):
    return run_engine(take.inputs())[0].trials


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
    assert run_engine([*take.markers, Opened(take.header), take.samples])[0].trials == trials


def test_a_marker_older_than_the_buffer_keeps_its_row(take):
    status, events = run_engine([Opened(take.header), take.samples, take.markers[0]])
    assert [trial.status for trial in status.trials] == ["late"]
    assert "LSL's clock" in of_kind(events, Notice)[0].text


@pytest.mark.parametrize("number", [7, 10, 13])
def test_later_samples_never_change_an_earlier_decision(take, trials, number):
    after = take.samples.stamps > trials[number - 1].end_time
    noise = np.random.default_rng(number).normal(0, 1e4, take.samples.values.shape)
    changed = Samples(take.samples.stamps, np.where(after[:, None], noise, take.samples.values))
    status, _ = run_engine(replace(take, samples=changed).inputs())
    assert status.trials[:number] == trials[:number]
    assert status.trials[number] != trials[number]


def test_a_decision_comes_with_its_epochs_last_sample(take, trials):
    count = int(np.searchsorted(take.samples.stamps, trials[6].end_time)) + 1
    engine, events = new_engine()
    for item in [Start(), Opened(take.header), *take.markers, take.samples[: count - 1]]:
        engine.feed(item)
    assert len(of_kind(events, Trial)) == 6
    engine.feed(take.samples[count - 1 : count])
    assert of_kind(events, Trial)[6:] == [trials[6]]


def test_unlabeled_calibration_is_blind_to_the_labels(take, trials):
    status, _ = run_engine(take.inputs(), events="left=right,right=left")
    assert outcomes(status.trials) == outcomes(trials)
    assert all(a.label != b.label for a, b in zip(status.trials, trials, strict=True))


def test_test_labels_never_reach_labeled_calibration(take):
    swap = {"left": "right", "right": "left"}
    later = [replace(marker, text=swap[marker.text]) for marker in take.markers[6:]]
    takes = take, replace(take, markers=take.markers[:6] + later)
    engines = [run_engine(one.inputs(), calibration="labeled", adaptive=True)[0] for one in takes]
    assert outcomes(engines[0].trials) == outcomes(engines[1].trials)


def test_a_prediction_depends_on_no_other_test_trial(take, trials):
    status, _ = run_engine(replace(take, markers=[*take.markers[:6], take.markers[12]]).inputs())
    assert outcomes(status.trials[6:]) == outcomes(trials[12:13])


def test_adaptive_recentering_changes_only_later_trials(take, trials):
    adapted = run_engine(take.inputs(), adaptive=True)[0].trials
    assert adapted[:7] == trials[:7]
    assert adapted[-1].probabilities != trials[-1].probabilities


def test_a_drift_that_flags_every_trial_is_shown(take):
    gain = np.where(take.samples.stamps > take.markers[6].stamp - 1, 8, 1)[:, None]
    drifted = Samples(take.samples.stamps, take.samples.values * gain)
    status, _ = run_engine(replace(take, samples=drifted).inputs())
    assert {trial.status for trial in status.trials[6:]} == {"artifact"}
    assert status.drift > 1 > run_engine(take.inputs())[0].drift


def test_calibration_none_scores_every_trial(take):
    status, _ = run_engine(take.inputs(), calibration="none")
    assert all(trial.phase == "test" and trial.prediction for trial in status.trials)


def test_dropping_an_electrode_equals_never_having_had_it(take, trials):
    dropped = run_engine(before_trial(take, 10, Drop(["cz"])))[0]
    without = run_engine(take.inputs(), drop="Cz")[0]
    assert dropped.trials[:9] == trials[:9]
    assert outcomes(dropped.trials[9:]) == outcomes(without.trials[9:]) != outcomes(trials[9:])


def test_dropping_too_many_electrodes_is_refused(take, trials):
    labels = [channel.label for channel in take.header.channels]
    status, events = run_engine(before_trial(take, 10, Drop(labels[1:])))
    assert status.trials == trials
    assert "Drop fewer" in of_kind(events, Notice)[0].text


def test_recalibration_starts_from_the_source_model(take):
    again, events = run_engine(before_trial(take, 7, Recalibrate()))
    fresh = run_engine(replace(take, markers=take.markers[6:]).inputs())[0]
    assert len(of_kind(events, Calibrated)) == 2
    assert outcomes(again.trials[6:]) == outcomes(fresh.trials)


def test_another_programs_cues_are_no_trials_during_a_pause(take):
    assert len(run_engine(before_trial(take, 10, Pause()))[0].trials) == 9


def test_a_trial_cut_short_keeps_its_row(take):
    status, _ = run_engine(replace(take, samples=take.samples[:-600]).inputs())
    assert (status.trials[-1].status, status.trials[-1].prediction) == ("incomplete", None)


def test_a_stream_that_returns_unchanged_keeps_its_calibration(take, trials):
    status, _ = run_engine(before_trial(take, 10, Lost(), Opened(take.header)))
    assert [one.prediction for one in status.trials] == [one.prediction for one in trials]


@pytest.mark.parametrize("change", ["rate", "channels"])
def test_a_stream_that_returns_changed_is_not_decoded(take, change):
    other = {"rate": 251.0, "channels": (*take.header.channels[:-1], take.header.channels[0])}
    header = replace(take.header, **{change: other[change]})
    status, events = run_engine(before_trial(take, 10, Lost(), Opened(header)))
    assert {(one.status, one.prediction) for one in status.trials[9:]} == {("changed", None)}
    assert of_kind(events, Notice)[0].level == "error"


def test_given_labels_are_not_applied_to_other_channels(take):
    header = replace(take.header, channels=take.header.channels[::-1])
    inputs = before_trial(take, 10, Lost(), Opened(header))
    status, _ = run_engine(inputs, labels=[channel.label for channel in take.header.channels])
    assert not any(trial.prediction for trial in status.trials[9:])


def test_a_failing_decoder_costs_one_trial(take, trials, monkeypatch):
    predict, calls = Model.predict, iter(range(100))
    monkeypatch.setattr(Model, "predict", lambda *args: 1 / next(calls) and predict(*args))
    status, events = run_engine(take.inputs())
    assert status.trials[6].status == "error"
    assert status.trials[7:] == trials[7:]
    assert "ZeroDivisionError" in of_kind(events, Notice)[0].text


def test_a_calibration_trials_event_has_the_status_of_its_row():
    status, events = run_engine(simulate(8, strikes={2: "clench"}, faults=["flat"]).inputs())
    assert [trial.status for trial in status.trials[:3]] == ["ok", "artifact", "ok"]
    assert tuple(of_kind(events, Trial)) == status.trials


def test_an_output_that_fails_is_reported_once_and_stops_nothing(take, trials):
    engine, before = new_engine()
    after = []
    engine.outputs += (lambda event: 1 / 0, after.append)
    for item in (Start(), Opened(take.header), *take.markers, take.samples):
        engine.feed(item)
    assert tuple(of_kind(after, Trial)) == trials
    (notice,) = of_kind(before, Notice)
    assert "ZeroDivisionError" in notice.text


@pytest.fixture
def saved(take):
    model = of_kind(run_engine(take.inputs())[1], Calibrated)[0].calibration.model
    save_model(model, "saved")
    return Reuse("saved")


def test_a_calibration_counts_as_reused_only_if_it_decides(take, saved):
    opened, *rest = take.inputs()
    assert not run_engine([opened, saved, Recalibrate(), *rest])[0].reused
    assert run_engine([opened, saved, *before_trial(take, 2, Recalibrate())[1:]])[0].reused


def test_a_reused_calibration_brings_its_own_bands_and_windows(take):
    parts = [((8, 13), (0.5, 1)), ((13, 30), (1, 2.75))]
    features = Features(bands=[(7, 26), (1, 4)], window=(0.5, 2.5), parts=parts)
    blank = Model("none", ("left", "right"), tuple(sorted(take.header.labels)), features)
    cuts = []
    engine = cutter(Settings(), blank.classes, features, cuts.append)
    for item in (Start(), *take.inputs()):
        engine.feed(item)
    trials = np.array([blank.matrices(cut.epoch) for cut in cuts])
    model = blank.calibrate(blank.channels, trials[:6], np.arange(6) % 2)
    random = np.random.default_rng(0)
    member = Linear(np.eye(8), random.normal(size=(2, 8, 8)), np.zeros(2), floor=0.05)
    windows = tuple(replace(member, segment=n, weight=0.1 * n) for n in (0, 2, 3))
    model = replace(model, members=windows)
    save_model(model, "other")

    status, _ = run_engine(before_trial(take, 8, Reuse("other")))
    expected = [model.predict(cut.epoch).probabilities for cut in cuts[7:]]
    np.testing.assert_allclose([one.probabilities for one in status.trials[7:]], expected)
    assert status.trials[7].end_time - status.trials[7].cue_time == pytest.approx(2.75, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_working_ahead_at_any_time_changes_no_bit_of_a_decision(seed):
    take = simulate(14, strikes={8: "gap", 10: "clench"}, seed=seed)
    random, (engine, _) = np.random.default_rng(seed), new_engine()
    engine.feed(Start())
    missing = set()
    for item in take.inputs():
        if not isinstance(item, Samples):
            engine.feed(item)
            continue
        for first in range(0, len(item.stamps), 20):
            engine.feed(item[first : first + 20])
            if random.random() < 0.3:
                missing.add(engine.samples_missing())
                engine.foresee()
    assert min(missing - {0}) < 60
    assert list(engine.status().trials) == list(run_engine(take.inputs())[0].trials)
