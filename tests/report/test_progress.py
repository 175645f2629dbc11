import csv
import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from pyriemann.classification import class_distinctiveness
from scipy import signal, stats
from support import simulate, summary

from bci_online import versions
from bci_online.report import cache
from bci_online.report.entries import entries_of
from bci_online.report.statistics import Moments, r_squared
from bci_online.report.study import read_study

EXAMPLE = Path(__file__).parents[2] / "examples" / "simulated_study.py"
SMALL_MODEL = str(Path(__file__).parents[1] / "stored" / "format-1" / "source.bcimodel")


def table(kind):
    with Path(f"recordings/report-{kind}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_rhythm_that_grows_is_found_and_none_where_neither_grows(report):
    steady = (0.1, 0.1, 0.1)
    skills = {"a": steady, "b": steady, "c": (0.1, 0.5, 1.0)}
    quick = {"model": SMALL_MODEL, "learn": False, "task": "cues", "calibration_trials": 6}
    runpy.run_path(str(EXAMPLE))["simulate_study"](skills, 30, **quick)
    text, people = report("recordings"), table("people")
    assert "a against b No difference was found in the slope of accuracy" in text
    assert "a against c The groups differ in the slope of accuracy" in text

    def p(column, *groups):
        values = ([float(row[column]) for row in people if row["group"] == one] for one in groups)
        return stats.ttest_ind(*values, equal_var=False).pvalue

    assert f"p = {p('accuracy_slope', 'a', 'c'):#.2g}." in text
    assert p("distinctiveness_slope", "a", "c") < 0.05 < p("distinctiveness_slope", "a", "b")
    days = [row for row in table("sessions") if row["participant"] == "P09"]
    fitted = np.polyfit([1, 2, 3], [float(row["accuracy"]) for row in days], 1)[0]
    assert float(people[-1]["accuracy_slope"]) == pytest.approx(fitted)
    assert float(days[-1]["erd_mu"]) < -25
    assert float(days[-1]["lateralisation_mu"]) > 20


def test_a_learning_model_is_one_protocol_and_the_first_days_stays_frozen(record, report):
    own = {"participant": "P1", "model": "last", "learn": True, "learn_every": 4}
    record(simulate(12, rate=125.0, seed=1), **own)
    # The sides are swapped on the second day, which only a model that learns can follow.
    swapped = simulate(30, rate=125.0, seed=2)
    record(swapped, events="left=right,right=left", calibration_trials=16, **own)
    text, (first, second) = report("recordings"), table("sessions")
    assert "Protocol 1: each person's own models, learning" in text
    assert [(row["protocol"], row["session_number"]) for row in (first, second)] == [
        ("1", "1"),
        ("1", "2"),
    ]
    assert first["frozen_accuracy"] == ""
    assert float(second["frozen_accuracy"]) < 0.25
    assert float(second["accuracy"]) > 0.7


def test_the_tables_hold_the_outcomes_and_the_measures(small_take, record, report):
    targets = {"task": "targets", "feedback": {"rate": 4}}
    folder = record(small_take, participant="P1", group="=A", sham=True, **targets)
    text, (row,), about = report("recordings"), table("sessions"), summary(folder)
    assert "Gaze isn't ruled out" in text
    assert "=A sham" in text
    assert (row["group"], row["sham"], row["task"]) == ("'=A", "True", "targets")
    hits = [float(one["time_to_outcome_s"]) for one in table("trials") if one["outcome"] == "hit"]
    assert int(row["n_hit"]) == len(hits) == about["outcomes"]["hit"]
    assert float(row["time_to_hit_s"]) == np.median(hits)
    assert int(row["points"]) == sum(about["points_by_run"].values())

    sections = signal.butter(2, (8, 30), "bandpass", fs=125, output="sos")
    filtered = signal.sosfilt(sections, small_take.samples.values, axis=0)
    clean = [n for n, one in enumerate(table("trials")) if one["status"] == "ok"]
    cues = [small_take.markers[number] for number in clean]
    starts = np.searchsorted(small_take.samples.stamps, [cue.stamp + 0.25 for cue in cues])
    matrices = np.array([np.cov(filtered[start : start + 375].T) for start in starts])
    expected = class_distinctiveness(matrices, np.array([cue.text for cue in cues]))
    assert float(row["distinctiveness"]) == pytest.approx(expected, rel=0.03)


def test_r_squared_is_the_squared_correlation_with_the_cue():
    cues = np.array([0, 1, 1] * 5)
    values = np.random.default_rng(0).normal(size=(15, 3)) + cues[:, None] * [0, 1, 3]
    expected = [stats.pearsonr(cues, column).statistic ** 2 for column in values.T]
    np.testing.assert_allclose(r_squared([Moments(values[cues == n]) for n in (0, 1)]), expected)


def test_the_cache_cannot_go_stale(small_take, record, monkeypatch):
    def measured():
        """Return the sessions that had to be measured, and everyone's measures."""
        said, study = [], read_study(Path("recordings"))
        measures = [entry.measures for entry in entries_of(study, said.append)]
        study.cache.save()
        return [int(line[-1]) for line in said], measures

    def settle(path):
        os.utime(path, ns=(10**18, 10**18))

    own = {"participant": "P1", "model": SMALL_MODEL, "calibration": "labeled"}
    first, second = record(small_take, **own), record(simulate(12, rate=125.0, seed=2), **own)
    settle(recording := second / "eeg.xdf")
    sessions, measures = measured()
    assert sessions == [1, 2]
    assert measured() == ([], measures)

    # One sample of C3, in a file of the same size and date.
    sample = simulate(12, rate=125.0, seed=2).samples.values[2700, 0]
    content = recording.read_bytes().replace(sample.tobytes(), (sample + 90).tobytes(), 1)
    recording.write_bytes(content)
    if os.name != "nt":  # Windows keeps no time that a program can't set back
        settle(recording)
    sessions, changed = measured()
    assert sessions == [2]
    assert changed[1].distinctiveness != measures[1].distinctiveness

    shutil.copy(second / "calibrated.bcimodel", first)  # the frozen model
    assert measured()[0] == [2]
    for name, old, new in (
        ("summary.json", '"order": 4', '"order": 3'),
        ("predictions.csv", ",ok,", ",artifact,"),
    ):
        (first / name).write_text((first / name).read_text("utf-8").replace(old, new, 1), "utf-8")
        assert measured()[0] == [1]
    stored = Path("recordings", cache.CACHE)
    stored.write_bytes(stored.read_bytes().replace(b"0.", b"1.", 1))
    assert measured()[0] == [1, 2]

    copy = Path(shutil.copytree(Path(cache.__file__).parent, "package/report"))
    monkeypatch.setattr(versions, "__file__", str(copy.with_name("versions.py")))
    monkeypatch.setattr(cache, "code_version", versions.code_version.__wrapped__)
    before = cache.code_version()
    assert measured()[0] == [1, 2]
    assert measured()[0] == []
    (copy / "physiology.py").write_text("# changed")
    assert cache.code_version() != before
    assert measured()[0] == [1, 2]


def test_a_copy_is_found_among_sessions_that_were_compared_before(small_take, cli):
    def repeats_after(recording):
        assert cli("replay", recording, "--headless", "--model", "none").exit_code == 0
        study = read_study(Path("recordings"))
        study.cache.save()
        pairs = study.repeats(lambda _: None).items()
        return [sorted(one.folder.name for one in pair) for pair in pairs]

    other = simulate(4, rate=125.0, seed=3).write_xdf("other.xdf")
    small_take.raw().crop(1).save("copy_raw.fif", verbose="error")
    assert repeats_after(small_take.write_xdf("first.xdf")) == []
    assert repeats_after("copy_raw.fif") == [["ses-001", "ses-002"]]
    assert repeats_after(other) == [["ses-001", "ses-002"]]
