import runpy
import shutil
import sys
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from moabb.datasets.fake import FakeDataset
from moabb.evaluations import CrossSubjectEvaluation, CrossSubjectMode, CrossSubjectSplitter
from moabb.paradigms import LeftRightImagery
from numpy.testing import assert_allclose
from pyriemann.estimation import Covariances
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from sklearn.pipeline import Pipeline
from support import predictions
from world import CLASSIC

from bci_online.decoders.estimators import DECODERS, SPDManiNet
from bci_online.decoders.model_file import load_model
from bci_online.decoders.net_settings import NetSettings
from bci_online.eeg.chain import Cut
from bci_online.offline.data import SessionTrials
from bci_online.offline.folds import split_of
from bci_online.offline.results import result_of
from bci_online.offline.settings import MODES

ROOT = Path(__file__).parents[2]
UNLABELED, LABELED = "train_and_target_unlabeled_20p", "train_and_target_labeled_50p"
FAKE = {"n_subjects": 3, "n_sessions": 1, "n_runs": 1, "n_events": 20, "duration": 70, "seed": 0}


class LateCues(FakeDataset):
    """As in BNCI2014_001, the cue comes 2 s after the trigger."""

    def __init__(self, **how):
        super().__init__(["left_hand", "right_hand"], **how)
        self.interval = [2, 5]


def fake_study(path="fake.toml", **changes):
    lines = [f"{key} = {value!r}" for key, value in (FAKE | changes).items()]
    Path(path).write_text("\n".join(["[offline.dataset]", *lines]), encoding="utf-8")
    return "--config", path


def test_every_mode_equals_a_stock_moabb_evaluation(succeed, table, quick, monkeypatch):
    monkeypatch.setattr("moabb.datasets.utils.dataset_list", [LateCues])
    flags = "--mode all --zero-phase --covariance oas --window 0,2 --out out"
    chosen = ("--decoder", ",".join(CLASSIC), *flags.split())
    succeed("validate", "moabb:LateCues", *fake_study(), *quick, *chosen)
    ours = table("out/results.csv")
    assert list(MODES) == [mode.value for mode in CrossSubjectMode]
    decoders = {name: DECODERS[name]() for name in CLASSIC}
    for decoder in decoders.values():
        if isinstance(decoder, SPDManiNet):
            decoder.net = NetSettings(epochs=2, batch_size=20)
    routed = ["X_target_unlabeled", "X_target_labeled"]
    pipelines = {
        name: Pipeline([("oas", Covariances("oas")), (name, decoder)], transform_input=routed)
        for name, decoder in decoders.items()
    }
    for mode in MODES:
        paradigm = LeftRightImagery(fmin=8, fmax=30, tmax=2, scorer="accuracy")
        evaluation = CrossSubjectEvaluation(
            paradigm, [LateCues(**FAKE)], cs_mode=mode, hdf5_path=mode
        )
        stock = evaluation.process(pipelines).set_index(["pipeline", "subject"]).score
        rows = [row for row in ours if row["mode"] == mode]
        assert len(rows) == len(stock) == 15
        expected = [stock[row["pipeline"], row["subject"]] for row in rows]
        assert_allclose([float(row["accuracy"]) for row in rows], expected, atol=1e-6)


@pytest.mark.parametrize("mode", CrossSubjectMode)
def test_a_session_of_any_length_is_split_as_moabb_splits_it(mode):
    lengths = [*range(1, 32), 45, 288]
    owners = np.repeat(np.arange(len(lengths)), lengths)
    splitter = CrossSubjectSplitter(
        calibration_size=mode.calibration_size, calibration_labeled=mode.calibration_labeled
    )
    stock = splitter.split(owners, pd.DataFrame({"subject": owners, "session": 0}))
    for owner, (_, *slices, test) in enumerate(stock):
        ours = split_of(SessionTrials("", "", (None,) * lengths[owner]), mode.value)
        first = sum(lengths[:owner])
        assert ours.slice == [number - first for one in slices for number in one]
        assert ours.test == list(test - first)
        assert (ours.calibration == "labeled") == mode.calibration_labeled


@pytest.mark.parametrize("seed", range(5))
def test_kappa_and_roc_auc_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    labels, logits = random.permutation(30) % 2, random.integers(0, 4, (30, 2)) / 1.0
    session = SessionTrials("", "", tuple(Cut("ab"[label], 0, 0) for label in labels))
    outcome = dict.fromkeys(("trials", "status", "model"), range(30))
    result = result_of("", session, "", outcome | {"logits": [None, *logits[1:]]}, ("a", "b"))
    assert result.kappa == pytest.approx(cohen_kappa_score(labels, [-1, *logits[1:].argmax(1)]))
    assert result.roc_auc == pytest.approx(roc_auc_score(labels[1:], np.diff(logits[1:])))


@pytest.mark.parametrize("decoder", list(DECODERS))
def test_validate_decides_as_train_and_replay_do(people, succeed, table, quick, decoder):
    chosen = (people, "--decoder", decoder, *quick)
    succeed("validate", *chosen, "--mode", f"train,{UNLABELED},{LABELED}", "--out", "out")
    succeed("train", *chosen, "--exclude", "P0", "--out", "model")
    runs = [people / "P0" / f"run{number}_raw.fif" for number in (2, 10)]
    for mode, kind, size in (
        ("train", "none", 2),
        (UNLABELED, "unlabeled", 6),
        (LABELED, "labeled", 15),
    ):
        flags = ("--calibration", kind, "--calibration-trials", size, "--headless", "--out", kind)
        succeed("replay", *runs, "--model", "model", *flags)
        live = [row["prediction"] for row in predictions(kind) if row["phase"] == "test"]
        rows = [
            r for r in table("out/predictions.csv") if (r["subject"], r["mode"]) == ("P0", mode)
        ]
        assert [row["prediction"] for row in rows] == live
        assert live.count("") == 1  # the trial with a gap
    assert predictions("unlabeled")[1]["status"] == "artifact"

    (score,) = (r for r in table("out/results.csv") if (r["subject"], r["mode"]) == ("P0", LABELED))
    labels = [row["label"] for row in rows]
    assert int(score["n_test"]) == 15
    assert_allclose(float(score["accuracy"]), np.mean(np.array(labels) == live))
    assert_allclose(float(score["kappa"]), cohen_kappa_score(labels, live))


def test_a_run_resumes_and_never_reuses_what_is_stale(people, succeed):
    shutil.copytree(people, "data")
    command = ("validate", "data", "--mode", "HOS_UNLABELED_20P", "--decoder", "sp-mdm,mdm")
    first = succeed(*command)
    out = Path("validation/data")
    results = (out / "results.csv").read_bytes()
    assert results.startswith(b"subject,session,pipeline,mode,n_test,accuracy,roc_auc,kappa")
    assert "permutation" in first
    assert (out / "paired.png").read_bytes().startswith(b"\x89PNG")

    lost, damaged, *_ = (out / "folds").iterdir()
    lost.unlink()
    damaged.write_text("{", encoding="utf-8")
    assert "4 of 6 folds are kept" in succeed(*command)
    assert (out / "results.csv").read_bytes() == results
    for change in (("--plain",), ("--window", "0.5,2"), ("--exclude", "P2")):
        assert "are kept" not in succeed(*command, *change)
    raw = mne.io.read_raw("data/P1/run2_raw.fif", preload=True, verbose="error")
    raw.apply_function(np.negative, "C3").save(raw.filenames[0], overwrite=True, verbose="error")
    assert "are kept" not in succeed(*command)


def test_local_cores_and_a_dask_cluster_give_the_same_results(people, succeed):
    from distributed import LocalCluster

    command = ("validate", people, "--decoder", "sp-mdm,windowed-sp-mdm,csp-lda", "--learn")
    succeed(*command, "--out", "alone")
    succeed(*command, "--out", "jobs", "--jobs", 2)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **local) as cluster:
        succeed(*command, "--out", "dask", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 9
    assert len({Path(out, "results.csv").read_bytes() for out in ("alone", "jobs", "dask")}) == 1


@pytest.mark.parametrize("study", ["two-classes", "four-classes-pooled"])
def test_the_papers_protocols_score_only_the_second_session(succeed, table, quick, study):
    events = ["left_hand", "right_hand", "feet", "tongue"]
    fake = fake_study(n_sessions=2, event_list=events, channels=["C3", "Cz", "C4", "Pz"])
    paper = ROOT / "configs" / "paper" / f"{study}.toml"
    succeed("validate", "moabb:FakeDataset", "--config", paper, *fake, *quick, "--out", "out")
    rows = table("out/results.csv")
    assert {(row["subject"], row["session"]) for row in rows} == {(s, "1") for s in "123"}
    assert {row["n_test"] for row in rows} == {"10" if study == "two-classes" else "20"}
    assert np.mean([float(row["roc_auc"]) for row in rows]) < 0.7  # it is noise


def test_one_person_is_validated_from_session_to_session(people, cli, succeed, table):
    assert "--protocol cross-session" in cli("validate", people / "P1").output
    succeed("validate", people / "P1", "--protocol", "cross-session", "--out", "out")
    (row,) = table("out/results.csv")
    assert (row["session"], row["n_test"]) == ("0, second half", "12")


def test_moabb_sources_train_and_mistakes_are_named(cli, succeed):
    succeed("train", "moabb:FakeDataset", *fake_study(), "--exclude", 2, "--out", "model")
    assert load_model("model").origin["people"] == ["1", "3"]
    assert "Did you mean moabb:BNCI2014_001" in cli("validate", "moabb:BNCI2014001_").output
    assert "motor imagery" in cli("validate", "moabb:BNCI2014_008").output
    assert "choose from train, " in cli("validate", "moabb:FakeDataset", "--mode", "20p").output


def test_the_examples_run(people, monkeypatch, capsys, succeed):
    runpy.run_path(ROOT / "examples" / "moabb_benchmark.py")
    assert "recentered-svm" in capsys.readouterr().out
    monkeypatch.setattr(sys, "argv", ["own_decoder.py", str(people)])
    try:
        runpy.run_path(ROOT / "examples" / "own_decoder.py", run_name="__main__")
    finally:
        DECODERS.pop("lda")
    assert "| lda " in capsys.readouterr().out
    run = people / "P1" / "run2_raw.fif"
    succeed("replay", run, "--model", "lda.bcimodel", "--headless", "--out", "out")
    assert predictions("out")[-1]["prediction"]


def test_physionet_gives_moabbs_baselines_and_the_default_does_better(data, succeed, table):
    def means(out, pipeline, mode):
        rows = [
            r for r in table(f"{out}/results.csv") if (r["pipeline"], r["mode"]) == (pipeline, mode)
        ]
        return [np.mean([float(row[key]) for row in rows]) for key in ("accuracy", "roc_auc")]

    physionet = ("validate", data / "physionet", "--events", "left=T1,right=T2")
    flags = f"--zero-phase --covariance oas --window 0,3 --mode train,{UNLABELED}"
    succeed(*physionet, *flags.split(), "--decoder", "sp-mdm,tangent", "--out", "stock")
    assert_allclose(means("stock", "sp-mdm", "train"), [0.579, 0.737], atol=0.01)
    assert_allclose(means("stock", "sp-mdm", UNLABELED), [0.701, 0.773], atol=0.01)
    assert_allclose(means("stock", "tangent", UNLABELED), [0.688, 0.755], atol=0.01)
    succeed(*physionet, "--out", "default")
    assert means("default", "sp-mdm", UNLABELED)[0] > 0.73
