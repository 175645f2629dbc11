from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support import (
    model_bytes,
    new_engine,
    predictions,
    record_session,
    run_engine,
    simulate,
    summary,
)

from bci_online.decoders.model_file import load_model
from bci_online.eeg.inputs import Marker
from bci_online.session.commands import Drop, Finish, Recalibrate, Start

LEARN = {"learn": True, "learn_every": 10, "calibration_trials": 12}
OTHER = {"left": "right", "right": "left"}


@cache
def day(n_trials=42, **how):
    return simulate(n_trials, rate=125.0, **how)


def swapped(take, trials):
    markers = [
        replace(one, text=OTHER[one.text]) if number in trials else one
        for number, one in enumerate(take.markers)
    ]
    return replace(take, markers=markers)


def accuracy(trials):
    return np.mean([trial.prediction == trial.label for trial in trials])


def test_a_blocks_labels_change_only_later_blocks_and_each_trial_names_its_model():
    before, after = (
        run_engine(take.inputs(), **LEARN)[0].trials
        for take in (day(), swapped(day(), range(22, 32)))
    )
    assert [trial.model for trial in before[12:]] == [1] * 10 + [2] * 10 + [3] * 10
    assert [one.probabilities for one in before[:32]] == [one.probabilities for one in after[:32]]
    assert all(
        a.probabilities != b.probabilities for a, b in zip(before[32:], after[32:], strict=True)
    )


def test_reversed_sides_are_decoded_by_the_third_refit():
    take = swapped(day(72), range(72))
    assert accuracy(run_engine(take.inputs(), calibration_trials=12)[0].trials[-20:]) < 0.2
    assert (
        accuracy(run_engine(take.inputs(), learn=True, calibration_trials=12)[0].trials[-20:])
        > 0.85
    )


def test_a_rhythm_in_another_band_is_decoded_by_the_third_refit():
    take = day(72)
    random, values = np.random.default_rng(0), take.samples.values.copy()
    cues = random.permutation(["left", "right"] * 36)  # which say nothing of the usual rhythm
    labels = [channel.label for channel in take.header.channels]
    hertz = np.fft.rfftfreq(len(values), 1 / 125)
    for site, name in (("C3", "right"), ("C4", "left")):
        rhythm = np.fft.irfft(
            np.fft.rfft(random.normal(size=len(values))) * (abs(hertz - 26) < 2), len(values)
        )
        for marker in np.array(take.markers)[cues == name]:
            rhythm[abs(take.samples.stamps - marker.stamp - 2) < 1.7] *= 0.4
        values[:, labels.index(site)] += 4 * rhythm / rhythm.std()
    markers = [
        Marker(one.stamp, str(cue), one.sender) for one, cue in zip(take.markers, cues, strict=True)
    ]
    inputs = replace(take, samples=replace(take.samples, values=values), markers=markers).inputs()
    assert accuracy(run_engine(inputs, calibration_trials=12)[0].trials[-20:]) < 0.75
    assert accuracy(run_engine(inputs, learn=True, calibration_trials=12)[0].trials[-20:]) > 0.85


def test_learning_carries_over_to_the_next_day_on_another_cap_and_replays(cli):
    own = LEARN | {"model": "last", "participant": "P1"}
    faulty = simulate(37, rate=125.0, n_channels=11, strikes={20: "gap", 21: "clench"})
    first = record_session(swapped(faulty, range(37)), **own)
    assert load_model(first / "calibrated.bcimodel").learnt.n_trials == 35
    second = record_session(swapped(day(22, seed=1), range(22)), **own)
    assert np.mean([row["prediction"] == row["label"] for row in predictions(second)[12:]]) >= 0.9
    assert load_model(second / "calibrated.bcimodel").learnt.n_trials == 35 + 22
    cli("replay", second, "--headless")
    assert predictions(second.with_name("replay-001")) == predictions(second)


def test_a_day_on_wholly_other_electrodes_learns_without_a_fault():
    own = LEARN | {"model": "last", "participant": "P1"}
    record_session(day(14), labels="FC3,FC4,FC1,FC2,FC5,FC6,FCz,CP5", **own)
    others = "C3,C4,C1,C2,C5,C6,Cz,CP6"
    second = record_session(day(24, seed=1), labels=others, channels=others, **own)
    assert not [text for text in summary(second)["warnings"] if "failed" in text]
    assert predictions(second)[-1]["model"] == "2"


@pytest.mark.parametrize("command", [Drop(["Cz"]), Recalibrate()])
def test_the_labels_survive_a_dropped_electrode_and_a_new_calibration(command):
    take = swapped(day(), range(42))
    inputs = take.inputs()
    inputs.insert(inputs.index(take.markers[25]), command)
    engine, events = new_engine(**LEARN)
    for item in (Start(), *inputs, Finish()):
        engine.feed(item)
    assert accuracy(engine.status().trials[-5:]) >= 0.8
    last = [event.model for event in events if hasattr(event, "model")][-1]
    assert last.learnt.n_trials >= 40


def test_thousands_of_trials_leave_the_model_small():
    model = load_model(record_session(day(), **LEARN) / "calibrated.bcimodel")
    trials, labels = np.tile(model.target.trials, (420, 1, 1, 1)), np.tile(model.target.labels, 420)
    model = model.update(trials, labels)
    assert 400 <= model.learnt.n_trials < 440
    assert len(model_bytes(model)) < 15e6


def test_validate_decides_each_trial_as_a_learning_replay_does(cli):
    for person in range(3):
        day(30, seed=person).write_xdf(f"people/P{person}/run.xdf")
    shared = ("--simulated", "--decoder", "windowed-sp-mdm")
    Path("learn.toml").write_text("learn = true\nlearn_every = 8\n")
    assert cli("validate", "people", *shared, "--config", "learn.toml", "--out", "v").exit_code == 0
    cli("train", "people", *shared, "--exclude", "P0", "--out", "others.bcimodel")
    flags = ("--model", "others.bcimodel", "--calibration-trials", 6, "--config", "learn.toml")
    cli("replay", "people/P0/run.xdf", *flags, "--headless", "--out", "r")
    offline = [row for row in predictions("v") if row["subject"] == "P0"]
    for ours, theirs in zip(offline, predictions("r")[6:], strict=True):
        assert (ours["prediction"], ours["model"]) == (theirs["prediction"], theirs["model"])
    assert Path("v", "learning.png").stat().st_size
