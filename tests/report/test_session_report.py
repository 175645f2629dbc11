import csv
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import conduct, predictions, simulate, summary

from bci_online.eeg.inputs import Lost, Opened, Samples
from bci_online.report.methods import methods
from bci_online.report.page import _pathless
from bci_online.report.sessions import read_session
from bci_online.report.signals import read_signals
from bci_online.session.commands import (
    Drop,
    Note,
    Relabel,
    Resume,
    Stop,
)

STORED = Path(__file__).parents[1] / "stored"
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
    assert f"{k} of {n} correct 95% CI {100 * low:.1f}\N{EN DASH}{high:.1%}" in text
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
    assert len(re.findall("<img", page)) == 6
    assert str(tmp_path) not in page


def test_the_evidence_starts_from_chance_and_turns_to_the_cue(small_take, record):
    session = read_session(record(small_take, adaptive=True))
    signals = read_signals(session)
    assert signals.reproduced
    assert sorted(signals.windows) == list(range(7, 13))
    at_the_end = []
    for trial in session.trials[6:]:
        times, *evidence = signals.windows[trial.trial].T
        assert times[0] < 0.26
        assert times[-1] >= signals.survey.end_s
        cued = evidence[session.classes.index(trial.label)]
        assert cued[0] == pytest.approx(0.5)
        at_the_end.append(np.interp(3.25, times, cued))
    assert np.mean(at_the_end) > 0.7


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
    assert f"{summary(folder)['n_correct']} of 6 correct" in text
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


def test_prompted_control_of_one_hand_against_rest(record, report, cli):
    settings = {"self_paced": True, "prompts": True, "classes": "right,rest"}
    settings |= {"calibration_trials": 10, "timing": {"seed": 0, "trials_per_class": 5}}
    folder = record(conduct(**settings).inputs, markers=None, **settings)
    text, control = report(folder), summary(folder)["control"]
    assert control["n_carried_out"] > 2
    assert f"{control['carried_out']:.1%} {control['n_carried_out']} of 5 intentions" in text
    assert f"False commands a minute {control['false_per_minute']:.1f}" in text
    assert f"Time to command {control['time_to_command_s']:.1f} s" in text
    assert f"Blind guessing {control['blind_guessing']:.1%}" in text
    assert "Other thresholds." in text
    assert f"selections: {summary(folder)['n_selections']} right." in text
    assert "each calibration trial showed a fixation cross for 2 s" in text
    assert "Intentions were prompted between rests of 6\N{EN DASH}10 s" in text
    assert "smoothed" not in text
    assert "Against chance" not in text  # only one class is prompted, so accuracy says nothing

    report("recordings")
    with Path("recordings/report-trials.csv").open(encoding="utf-8", newline="") as file:
        done = [row for row in csv.DictReader(file) if row["carried_out"] == "True"]
    assert len(done) == control["n_carried_out"]
    times = [float(row["time_to_command_s"]) for row in done]
    assert np.median(times) == pytest.approx(control["time_to_command_s"], abs=1e-3)


def test_a_prompt_that_is_cut_short_counts_in_no_table(record, report, cli):
    def stop_once(step, status, _):
        if step.kind == "feedback" and step.label and len(status.trials) == 11:
            return Stop()
        return Resume() if step.kind == "paused" else None

    settings = {"self_paced": True, "prompts": True, "calibration_trials": 10}
    settings |= {"timing": {"seed": 0, "trials_per_class": 2}}
    folder = record(conduct(stop_once, **settings).inputs, markers=None, **settings)
    control = summary(folder)["control"]
    assert (control["n_intentions"], control["cut_short"]) == (3, [12])
    report("recordings")
    with Path("recordings/report-trials.csv").open(encoding="utf-8", newline="") as file:
        scored = [row["trial"] for row in csv.DictReader(file) if row["carried_out"]]
    assert scored == ["11", "13", "14"]
    assert "decided" not in cli("replay", folder, "--headless").output


@pytest.mark.parametrize("complete", [True, False])
def test_format_1_keeps_its_selections_and_its_methods(report, complete):
    folder = Path(shutil.copytree(STORED / "format-1", "old"))
    about = summary(folder) | {"complete": complete}
    about["settings"]["self_paced"] = True
    (folder / "summary.json").write_text(json.dumps(about), encoding="utf-8")
    recording = (folder / "eeg.xdf").read_bytes()
    paced = recording.replace(b'"self_paced": false', b'"self_paced":  true')
    assert paced != recording
    (folder / "eeg.xdf").write_bytes(paced)
    (folder / "selections.csv").write_text("time_s,selection\n30.5,left\n33,left\n36,right\n")
    text = report(folder)
    assert "selections: 2 left, 1 right. They are those that were stored" in text
    assert "smoothed exponentially (factor 0.9)" in text
    assert "leak" not in text.split("Methods")[1]
    assert ("were rebuilt" in text) != complete


@pytest.mark.parametrize("tensing", [1, 4])
def test_a_hand_against_rest_with_emg(record, report, tensing):
    take = simulate(16, ("right", "rest"), rate=125.0)
    values, stamps = take.samples.values.copy(), take.samples.stamps
    values[:, -1] = np.random.default_rng(0).normal(0, 3, len(stamps))
    for marker in (one for one in take.markers if one.text == "right"):
        values[(stamps > marker.stamp) & (stamps < marker.stamp + 2.5), -1] *= tensing
    take = replace(take, samples=Samples(stamps, values))
    text = report(record(take, classes="right,rest", labels="CPz=EMG arm"))
    assert ("The EMG predicts the cue" in text) == (tensing > 1)
    assert ("EMG arm alone did not predict" in text) == (tensing == 1)
    assert "(8 right, 8 rest)" in text
    right_c3, rest_c3 = re.search(r"C4 beta right (\S+)% \S+ \S+ \S+ rest (\S+)%", text).groups()
    assert int(right_c3) < int(rest_c3) - 20


def test_targets_with_sham_feedback(record, report):
    settings = {"task": "targets", "sham": True, "group": "<i>B", "feedback": {"rate": 4}}
    settings |= {"learn": True, "timing": {"seed": 0, "trials_per_class": 3, "baseline": 2}}
    folder = record(conduct(calibration_trials=6, **settings).inputs, markers=None, **settings)
    text, hits = report(folder), summary(folder)["outcomes"]["hit"]
    assert "group <i>B" in text
    assert "Sham feedback." in text
    assert "Gaze isn't ruled out." in text
    assert f"Hits (sham) {hits / 6:.1%} {hits} of 6" in text
    assert "other decisions" not in text
    for words in (
        "cut into 6 windows",
        "windows of 0.5 s were read about 4 times a second and summed from the cue on",
        "feedback ran from the cue to the outcome",
        "The feedback was sham",
        "fitted anew, from the cues of finished trials, after every 20 test trials",
    ):
        assert words in text.split("Methods")[1]


def test_the_methods_of_a_pipeline_and_of_labels(small_take, record, report):
    Path("secret").mkdir()
    Path("secret/lab.py").write_text(
        "from mne.decoding import CSP\n"
        "from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA\n"
        "from sklearn.pipeline import make_pipeline\n"
        "def csp(): return make_pipeline(CSP(2), LDA())\n"
    )
    own = {"model": "none", "calibration": "labeled"}
    text = report(record(small_take, decoder="secret/lab.py:csp", **own))
    assert "classified by the scikit-learn pipeline lab.py:csp" in text
    assert "no source model" in text
    assert "Scalp maps." in text
    for untrue in ("secret", "matrices were recentered", "ridge regression", "of nobody"):
        assert untrue not in text
    assert "ridge regression" in methods(read_session(record(small_take, calibration="labeled")))
    assert "ridge regression" not in methods(read_session(STORED / "format-1-labeled"))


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
    assert "Evidence over the trial" in text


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
        assert signals.survey.channels == named.labels
        assert sum(one.n for one in signals.survey.rhythms.changes.values()) >= 10
