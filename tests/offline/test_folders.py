"""Who is in a folder, what is left out of it, and copies."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import mne
import numpy as np
import pytest
from support import simulate, summary

from bci_online.decoders.model_file import save_model
from bci_online.errors import UserError
from bci_online.offline.data import load_data
from bci_online.offline.folders import folder_catalogue
from bci_online.offline.settings import Offline
from bci_online.offline.training import train
from bci_online.runtime.replay import ReplayPlan
from bci_online.session.settings import Settings


def load(data, **offline):
    offline = Offline(**offline)
    return load_data(data, Settings(), offline, offline.features("sp-mdm"))


def write(raw, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (raw.save if path.endswith(".fif") else raw.export)(path, verbose="error")
    return path


def person(seed):
    return simulate(12, rate=128.0, seed=seed).raw()


CONVERSIONS = {
    "copy.edf": lambda raw: raw,
    "cropped.vhdr": lambda raw: raw.crop(13.3, 37),
    "reordered_raw.fif": lambda raw: raw.reorder_channels(raw.ch_names[::-1]).drop_channels("Cz"),
    "millivolts_raw.fif": lambda raw: raw.apply_function(lambda x: np.round(x * 1e3, 4) + 2),
    "resampled_raw.fif": lambda raw: raw.resample(200, verbose="error"),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_a_conversion_is_known_by_its_samples(name, capsys):
    original = write(person(0), "data/A/a_raw.fif")
    copy = write(CONVERSIONS[name](person(0)), f"data/A/{name}")
    other = write(person(1), "data/B/a_raw.fif")
    loaded = load("data")
    assert [len(one[0].cuts) for one in loaded.people.values()] == [12, 12]
    assert f"{name} is a copy of" in capsys.readouterr().out
    assert any("same EEG" in text for text in ReplayPlan([original, copy], {}).problems())
    assert ReplayPlan([original, other], {}).problems() == []
    write(CONVERSIONS[name](person(0)), f"data/B/{name}")
    with pytest.raises(UserError, match="belong to B and A"):
        load("data")


def test_a_conversion_of_training_data_is_marked():
    write(person(0), "data/A/a_raw.fif")
    model = train("data", Settings())
    origin = model.origin | {"fingerprints": load("data").fingerprints}
    save_model(replace(model, origin=origin), Path("model"))
    for seed in (0, 1):
        plan = ReplayPlan([write(person(seed).crop(9), f"{seed}.edf")], {"model": "model"})
        assert plan.trained_on == (seed == 0)


def test_a_study_counts_and_exports_a_conversion_once(succeed):
    files = {"a": write(person(0), "a_raw.fif"), "b": write(person(0).crop(7), "b.edf")}
    for name, path in (files | {"c": write(person(1), "c.edf")}).items():
        succeed("replay", path, "--calibration-trials", 4, "--headless", "--out", f"study/{name}")
    assert summary("study/b")["n_test"] == 7
    succeed("report", "study")
    with Path("study/report-sessions.csv").open(encoding="utf-8") as file:
        repeats = {row["session"]: row["same_recording_as"] for row in csv.DictReader(file)}
    assert repeats == {"a": "", "b": "a", "c": ""}
    assert "b is left out: it has the EEG of a" in succeed("export", "study", "--bids", "bids")
    assert "b is already in" in succeed("export", "study/b", "--bids", "bids")


def test_a_signal_that_is_regular_is_no_copy_and_a_looped_one_is_named():
    wave = np.sin(np.arange(person(0).n_times) * 0.5) * np.sin(np.arange(person(0).n_times) * 0.03)
    files = [
        write(person(seed).apply_function(lambda _: wave * 1e-5, "Cz"), f"{seed}_raw.fif")
        for seed in (0, 1)
    ]
    assert ReplayPlan(files, {}).problems() == ReplayPlan(files, {}).warnings == []
    looped = write(mne.concatenate_raws([person(0), person(0)]), "looped_raw.fif")
    assert "holds some EEG twice" in ReplayPlan([looped], {}).warnings[0]


@pytest.mark.parametrize(
    ("files", "people"),
    [
        ("patients/sub-01/a controls/sub-02/a", {"sub-02": ["0"], "sub-01": ["0"]}),
        ("a/sub-01/a b/sub-01/a", {"a/sub-01": ["0"], "b/sub-01": ["0"]}),
        ("day1/sub-01/a day2/sub-01/a", {"sub-01": ["day1", "day2"]}),
        ("A/day1/a A/day2/a B/a", {"A": ["day1", "day2"], "B": ["0"]}),
        ("sub-1_ses-1_eeg sub-2_eeg", {"sub-1": ["ses-1"], "sub-2": ["0"]}),
        ("ses-1/a ses-2/a", {"data": ["ses-1", "ses-2"]}),
        ("sub-1/ses-1/eeg/a sourcedata/sub-1/a derivatives/x/sub-1/a", {"sub-1": ["ses-1"]}),
    ],
)
def test_people_and_sessions_are_told_by_their_names(files, people):
    for path in (Path("data", f"{name}.edf") for name in files.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    found = folder_catalogue(Path("data")).people
    assert {name: [session for session, _ in runs()] for name, runs in found.items()} == people


def test_unusable_files_are_named_and_stop_nothing(people, succeed):
    shutil.copytree(people, "data")
    names = ("P0/run-epo.fif", "P0/run_old1.xdf", "P1/junk.edf", "P2/ses-2/eeg.xdf")
    Path("data/P2/ses-2").mkdir()
    Path("data/P3").mkdir()
    for name in names:
        Path("data", name).touch()
    one_class = person(5)
    one_class.annotations.rename({"right": "other"})
    write(one_class, "data/P4/a_raw.fif")
    output = succeed("train", "data", "--out", "model")
    assert all(f"Left out: {Path('data', name)}" in output for name in (*names, "P3"))
    assert "Left out: P4, session 0: No marker matches right" in output
    assert "Found 3 people: P0, P1, P2." in output


def test_what_a_file_marks_as_bad_is_not_trained_on(capsys):
    raw = person(0)
    raw.info["bads"] = ["Cz"]
    raw.annotations.append(raw.annotations.onset[2] + 2, 3, "bad_movement")
    write(raw, "data/A/a_raw.fif")
    loaded = load("data")
    assert "Cz" not in loaded.channels
    assert len(loaded.subjects(loaded.people)["A"].labels) == 10
    assert "Cz (marked as bad in A)" in capsys.readouterr().out


def test_data_sets_ask_for_what_they_need(capsys, monkeypatch):
    with pytest.raises(UserError, match="--classes left,right"):
        load("moabb:PhysionetMI")
    fake = {"n_subjects": 1, "n_sessions": 1, "n_runs": 1, "n_events": 9, "duration": 60}
    with pytest.raises(UserError, match=r"0\.5 s past the imagery"):
        load("moabb:FakeDataset", dataset=fake, window=(1, 3.5))
    load("moabb:FakeDataset", dataset=fake, window=(1, 3.25))
    assert "0.25 s past the imagery" in capsys.readouterr().out
    monkeypatch.setattr("moabb.datasets.Shin2017A.get_data", lambda *_: 1 / 0)  # no download
    with pytest.raises(UserError, match="accept = true"):
        load("moabb:Shin2017A")
