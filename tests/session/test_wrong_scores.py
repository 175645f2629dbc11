"""Ordinary mistakes that would give a wrong score without a word."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from support import of_kind, predictions, run_engine, simulate, summary

from bci_online.eeg.inputs import Marker, Samples
from bci_online.eeg.quality import assess
from bci_online.session.events import Calibrated, Notice, Trial
from bci_online.session.scores import score


@pytest.fixture(scope="module")
def take():
    return simulate(40, rate=125)


def said(events):
    return " ".join(notice.text for notice in of_kind(events, Notice))


def with_values(take, change):
    values = take.samples.values.copy()
    change(values)
    return replace(take, samples=Samples(take.samples.stamps, values))


def test_a_sound_session_gets_no_warning(take):
    assert said(run_engine(take.inputs())[1]) == ""


@pytest.mark.parametrize("n_common", [10, 15, 19, 20])
def test_a_constant_answer_never_beats_chance(n_common):
    labels = "a" * n_common + "b" * (20 - n_common)
    tally = score([Trial(1, 1, 0, "test", one, "ok", 0, prediction="a") for one in labels], "ab")
    assert tally.chance == tally.accuracy == n_common / 20
    assert tally.p_value > 0.5
    assert tally.balanced_accuracy == (0.5 if n_common < 20 else None)


def test_overlapping_epochs_are_decided_but_count_once(take):
    again = [replace(marker, stamp=marker.stamp + 1.2) for marker in take.markers[6:]]
    status, _ = run_engine(replace(take, markers=take.markers + again).inputs())
    tally = score(status.trials, status.classes)
    assert (tally.n_test, tally.n_independent) == (68, 34)
    assert all(trial.prediction for trial in status.trials[6:-1])
    expected = binomtest(tally.n_correct // 2, 34, 0.5, alternative="greater").pvalue
    assert tally.p_value == pytest.approx(expected)


def test_a_slice_of_one_class_goes_on_until_it_is_balanced(take):
    blocks = [one for n, one in enumerate(take.markers) if one.text == "left" or n >= 16]
    status, events = run_engine(replace(take, markers=blocks).inputs())
    fitted = [
        one.label for one in status.trials if (one.phase, one.status) == ("calibration", "ok")
    ]
    assert sorted(fitted) == ["left"] * 3 + ["right"] * 3
    assert "too few of the class right" in said(events)
    assert score(status.trials, status.classes).accuracy > 0.85


def test_one_class_is_never_scored_alone(cli, take):
    kept = [one for n, one in enumerate(take.markers) if one.text == "left" or n < 6]
    file = replace(take, markers=kept).write_xdf("a.xdf")
    result = cli("replay", file, "--calibration-trials", 6, "--headless", "--out", "out")
    assert result.exit_code == 1
    assert "No test trial is of the class right" in result.output
    assert summary("out")["p_value"] == 1
    lefts = [one for one in take.markers if one.text == "left"]
    status, events = run_engine(replace(take, markers=lefts).inputs())
    assert {trial.phase for trial in status.trials} == {"calibration"}
    assert "never got enough trials of the class right" in said(events)


def test_a_score_far_below_chance_points_to_swapped_sides(take):
    assert "may be swapped" in said(run_engine(take.inputs(), events="left=right,right=left")[1])
    guesses = np.random.default_rng(0).permutation([marker.text for marker in take.markers])
    shuffled = [
        Marker(m.stamp, str(g), "markers") for m, g in zip(take.markers, guesses, strict=True)
    ]
    assert "swapped" not in said(run_engine(replace(take, markers=shuffled).inputs())[1])


def bridge(values):
    values[:, 1] = values[:, 0] + np.random.default_rng(0).normal(0, 0.1, len(values))


def loose_reference(values):
    values += np.random.default_rng(0).normal(0, 300, (len(values), 1)).astype("f4") / 3


@pytest.mark.parametrize(
    ("fault", "n_named", "words"), [(bridge, 2, "C3 and C4"), (loose_reference, 8, "reference")]
)
def test_channels_that_are_alike_fail_the_cap_check_and_the_calibration(
    take, fault, n_named, words
):
    spoiled = with_values(take, fault)
    assert set(assess(take.samples.values[:500], 125).states) == {"good"}
    states = assess(spoiled.samples.values[:500], 125).states
    assert sum(state != "good" for state in states) == n_named
    (event,) = of_kind(run_engine(spoiled.inputs())[1], Calibrated)
    assert not event.calibration.good
    assert words in event.calibration.verdict


def test_an_electrode_that_goes_bad_is_named_in_the_terminal_the_summary_and_the_report(cli, take):
    def detach(values):
        values[6000:, 1] = np.random.default_rng(0).normal(0, 1, len(values) - 6000)

    file = with_values(take, detach).write_xdf("a.xdf")
    output = cli("replay", file, "--calibration-trials", 6, "--headless", "--out", "out").output
    cli("report", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    for text in (output, " ".join(summary("out")["warnings"]), page):
        assert text.count("has changed much") == 1
        assert "C4 has changed much" in text
    assert summary("out")["drift"] > 0.5


def test_a_microvolt_between_bridged_electrodes_is_no_artifact(take):
    def fading_bridge(values):
        noise = np.random.default_rng(0).normal(0, 0.2, len(values))
        values[:, 3] = values[:, 0] + noise * np.where(np.arange(len(values)) < 4000, 1, 8)

    status, _ = run_engine(with_values(take, fading_bridge).inputs())
    assert sum(trial.status == "artifact" for trial in status.trials[6:]) <= 2


def test_another_participants_calibration_is_refused_unless_it_is_borrowed(cli, take):
    first, second = take.write_xdf("a.xdf"), simulate(8, rate=125, seed=1).write_xdf("b.xdf")
    cli("replay", first, "--participant", "P01", "--headless", "--out", "P01")
    again = ("replay", second, "--headless", "--model", "P01/calibrated.bcimodel", "--participant")
    refused = cli(*again, "P02")
    assert (refused.exit_code, "participant P01" in refused.output) == (1, True)
    cli(*again, "P02", "--borrow-calibration", "--out", "borrowed")
    assert summary("borrowed")["calibration_of"] == "P01"
    assert "that of P01" in summary("borrowed")["warnings"][0]
    cli(*again, "P01", "--out", "own")
    assert summary("own")["warnings"] == []
    assert predictions("own") == predictions("borrowed")


def test_a_calibration_without_an_owner_goes_by_its_folder(cli):
    stored = Path(__file__).parents[1] / "stored" / "format-1"
    shutil.copytree(stored, "sub-P01")
    again = ("replay", stored, "--headless", "--model", "sub-P01/calibrated.bcimodel")
    assert "participant P01" in cli(*again, "--participant", "P02").output
    assert "names no participant" in cli(*again, "--participant", "P01").output
