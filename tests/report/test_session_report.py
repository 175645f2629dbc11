import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import predictions, simulate, summary

from bci_online.eeg.inputs import Lost, Opened, Samples
from bci_online.report.page import _pathless
from bci_online.report.sessions import read_session
from bci_online.report.signals import read_signals
from bci_online.session.commands import (
    Drop,
    Note,
    Relabel,
)

NOTE = '<script>alert("x")</script> & <img src=http://example.org/a.png>'


def replay(cli, *arguments):
    result = cli("replay", *arguments, "--headless", "--calibration-trials", 6, "--out", "out")
    assert result.exit_code == 0, result.output
    return Path("out")


def test_a_live_session(take, record, report, tmp_path):
    folder = record([*take.inputs(), Note(NOTE, stamp=1050.0)], simulated=True)
    text, page = report(folder), (folder / "report.html").read_text(encoding="utf-8")

    k, n = summary(folder)["n_correct"], summary(folder)["n_test"]
    low, high = stats.binomtest(k, n).proportion_ci()
    assert f"{k} of {n} right 95% CI {100 * low:.1f}\N{EN DASH}{high:.1%}" in text
    assert f"p = {stats.binomtest(k, n, alternative='greater').pvalue:#.2g}" in text
    assert "4.0 s from cue to cue" in text
    assert "Simulated." in text
    assert "Fp1, Fp2 alone did not predict the cue" in text
    assert "Simulated EEG (26 channels, 125 Hz)" in text.split("Methods")[1]
    # Imagery suppresses the opposite side's rhythm.
    changes = re.search(r"C4 beta left (\S+)% (\S+)% \S+ \S+ right (\S+)% (\S+)%", text).groups()
    left_c3, left_c4, right_c3, right_c4 = map(int, changes)
    assert max(left_c4, right_c3) < -30
    assert max(left_c4 - left_c3, right_c3 - right_c4) < -20

    assert NOTE in text
    assert "<script" not in page
    tags = " ".join(re.findall(r"<[^>]*>", page))
    assert set(re.findall(r'(?:src|href)="?(data:|.)', tags)) <= {"data:", "#"}
    assert len(re.findall("<img", page)) == 5
    assert str(tmp_path) not in page


def test_the_windows_pass_through_each_decision(small_take, record):
    session = read_session(record(small_take, adaptive=True))
    signals = read_signals(session)
    assert signals.reproduced
    assert sorted(signals.windows) == list(range(7, 13))
    for trial in session.trials[6:]:
        times, left, _ = signals.windows[trial.trial].T
        assert times[0] < 0.26
        assert times[-1] >= signals.end_s
        assert np.interp(2.25, times, left) == pytest.approx(trial.probabilities[0], abs=0.1)


def test_a_glance_towards_the_cue_is_found(take, cli, report):
    values, stamps = take.samples.values.copy(), take.samples.stamps
    for marker in take.markers:
        looking = (stamps > marker.stamp + 0.3) & (stamps < marker.stamp + 2)
        values[looking, 21:23] += np.array([30, -30]) * (1 if marker.text == "left" else -1)
    text = report(replay(cli, replace(take, samples=Samples(stamps, values)).write_xdf("a.xdf")))
    assert "The cue can be predicted from Fp1, Fp2 alone" in text
    assert float(re.search(r"blinks\) \d+ ([\d.]+)%", text)[1]) > 85


def test_faults_are_listed(record, report):
    take = simulate(12, rate=125.0, faults=("flat", "mains"), strikes={8: "gap", 10: "clench"})
    inputs = take.inputs()
    text = report(record([*inputs[:-2], Lost(1.0), Opened(take.header), *inputs[-2:]]))
    assert "gap Samples were missing from the epoch counted as wrong 1 8" in text
    assert re.search(r"decided and scored \d [\d, ]*10", text)
    assert "Gaps and reconnects 2; about 6" in text
    assert "FC3 flat in 4 of 4 checks" in text
    assert "Electrodes left out FC3" in text
    assert "no frontal or EOG channel" in text


@pytest.mark.parametrize("left", [[], ["summary.json", "predictions.csv"]])
def test_a_crashed_session_is_rebuilt_and_left_as_it_is(small_take, record, left):
    folder = record(small_take)
    rows = predictions(folder)
    stale = summary(folder) | {"complete": False}
    (folder / "summary.json").write_text(json.dumps(stale), encoding="utf-8")
    for path in folder.iterdir():
        if path.name not in ("eeg.xdf", "source.bcimodel", *left):
            path.unlink()
    content = (folder / "eeg.xdf").read_bytes()
    (folder / "eeg.xdf").write_bytes(content[: len(content) * 5 // 6])

    session = read_session(folder)
    assert session.rebuilt
    assert session.live
    decided = [trial.prediction for trial in session.trials if trial.prediction]
    assert 0 < len(decided) < 6
    assert decided == [row["prediction"] for row in rows[6:]][: len(decided)]
    assert len(list(folder.iterdir())) == 2 + len(left)


def test_a_replay_whose_file_moved_or_changed(small_take, cli, report):
    recording = small_take.write_xdf("Jane Doe/run.xdf")
    folder = replay(cli, recording)
    recording.write_bytes(recording.read_bytes()[:-9])
    text = report(folder)
    assert "Made from the results alone" in text
    assert "run.xdf has changed" in text
    assert f"{summary(folder)['n_correct']} of 6 right" in text
    assert "Jane" not in text
    shutil.rmtree("Jane Doe")
    assert "run.xdf has moved" in cli("report", folder, "--out", "a/b.html").output
    assert Path("a/b.html").exists()
    small_take.write_xdf(folder / "run.xdf")
    assert read_signals(read_session(folder)).reproduced


def test_recording_only_with_four_classes_and_three_other_sites(record, report):
    classes = ("left", "right", "feet", "tongue")
    take = simulate(8, classes, rate=125.0, n_channels=3)
    text = report(record(take, model="none", classes=classes, labels="CP3,CP4,Cz"))
    assert "only recorded" in text
    assert "so this shows CP3 and CP4" in text
    assert "Scalp maps." in text
    assert "(2 left, 2 right, 2 feet, 2 tongue)" in text


def test_self_paced(small_take, record, report):
    inputs = [i for i in small_take.inputs() if i not in small_take.markers[6:]]
    folder = record(inputs, self_paced=True)
    selections = (folder / "selections.csv").read_text(encoding="utf-8")
    text = report(folder)
    assert "no test trials" in text
    assert selections.count("left") > 0
    assert f"{selections.count('left')} left, {selections.count('right')} right." in text


def test_odd_class_names_stay_text(small_take, record, report):
    events = {"=<b>$x^$": ["left"], "_右": ["right"]}
    folder = record(small_take, model="none", calibration="labeled", events=events)
    assert "(6 =<b>$x^$, 6 _右)" in report(folder)


def test_a_session_without_cues_or_labels(record, report):
    take = simulate(1, rate=125.0, faults=("no-labels",))
    text = report(record([Opened(take.header), take.samples], model="none"))
    assert "No trial has whole EEG" in text
    assert "8 of 8 passed" in text


def test_folders_that_hold_no_session(cli):
    Path("empty").mkdir()
    Path("bad").mkdir()
    for name in ("summary.json", "predictions.csv"):
        Path("bad", name).write_text("[]", encoding="utf-8")
    for folder, cause in (("empty", "no session"), ("nowhere", "no folder"), ("bad", "damaged")):
        result = cli("report", folder)
        assert result.exit_code == 1
        assert cause in result.output


@pytest.mark.parametrize("folder", [r"C:\Users\Jane Doe\my data\\", "/home/jane/", "../Jane Doe/"])
def test_warnings_lose_their_folders(folder):
    message = f"Note. {folder}a.xdf is incomplete. All of it is in {folder}b.xdf."
    assert _pathless(message) == "Note. a.xdf is incomplete. All of it is in b.xdf."


def test_physionet_shows_its_lateral_cues_in_the_eyes(data, cli, report):
    files = sorted((data / "physionet" / "S001").glob("*.edf"))
    text = report(replay(cli, *files, "--events", "left=T1,right=T2"))
    assert "The model was trained on this data" in text
    assert "The channels next to the eyes predict the cue" in text
    assert "Probabilities over the trial" in text


def test_openbci(data, cli, report):
    labels = "C3,C4,Cz,FC1,FC2,FC5,FC6,CP1,CP2,CP5,CP6"
    recording = data / "openbci" / "A" / "rec1.xdf"
    text = report(replay(cli, recording, "--events", "left=2,right=3", "--labels", labels))
    assert "Scalp maps." in text
    assert "Signals from 11 electrodes" in text


def test_the_operators_commands_are_repeated(record, cli):
    take = simulate(12, rate=125.0, faults=("no-labels",))
    opened, *rest = take.inputs()
    named = Relabel(["C3", "C4", "Cz", "FC3", "HEOG"], stamp=1000.0)
    folder = record([opened, named, *rest[:16], Drop(["Cz"], stamp=1030.0), *rest[16:]])
    for one in (folder, replay(cli, folder, "--calibration", "labeled")):
        signals = read_signals(read_session(one))
        assert signals.reproduced
        assert signals.channels == named.labels
        assert all(signals.binned[:-1])
