from pathlib import Path

import numpy as np
import pytest
from support import predictions, simulate, summary

from bci_online.decoders.model_file import load_model

MINE = """
from pathlib import Path
import numpy as np
from mne.decoding import CSP
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

Path("ran").touch()

def csp():
    return make_pipeline(CSP(4), LDA())

class Power(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.centre_ = 0
        return self
    def transform(self, X):
        return np.log(X.var(-1))

class Asking(Power):
    def fit(self, X, y=None, X_target_unlabeled=None):
        if X_target_unlabeled is not None:
            Path("slice").write_text(str(X_target_unlabeled.shape))
        return super().fit(X)

class Failing(Power):
    def transform(self, X):
        return super().transform(X) if len(X) > 1 else 1 / 0

def own():
    return make_pipeline(Power(), LDA())

def asking():
    return make_pipeline(Asking().set_fit_request(X_target_unlabeled=True), LDA())

def failing():
    return make_pipeline(Failing(), LDA())

def unstorable():
    return make_pipeline(FunctionTransformer(lambda X: np.log(X.var(-1))), LDA())
"""
OWN_SLICE = ("--model", "none", "--calibration", "labeled", "--calibration-trials", 20)


@pytest.fixture(autouse=True)
def files(own_working_folder):
    Path("mine.py").write_text(MINE)
    for person in range(2):
        simulate(30, rate=125.0, seed=person).write_xdf(f"people/P{person}/run.xdf")
    simulate(30, rate=125.0, seed=5).write_xdf("new.xdf")


@pytest.fixture
def replay(cli):
    return lambda out, *flags: cli("replay", "new.xdf", "--headless", "--out", out, *flags)


@pytest.mark.parametrize("decoder", ["mine.py:csp", "csp-lda", "mine.py:unstorable"])
def test_a_pipeline_is_fitted_on_a_labeled_slice(replay, decoder):
    result = replay("out", *OWN_SLICE, "--decoder", decoder)
    assert summary("out")["n_correct"] >= 7, result.output
    assert ("is not saved" in result.output) == ("unstorable" in decoder)


def test_a_stored_pipeline_of_known_parts_needs_no_file(cli, replay):
    cli("train", "people", "--simulated", "--decoder", "mine.py:csp", "--out", "m.bcimodel")
    Path("mine.py").unlink()
    assert replay("out", "--model", "m.bcimodel", "--learn").exit_code == 0
    assert summary("out")["accuracy"] > 0.7


@pytest.mark.parametrize("name", ["own", "asking"])
def test_loading_runs_only_code_that_is_named_and_a_slice_goes_only_where_asked(cli, replay, name):
    decoder = ("--decoder", f"mine.py:{name}")
    cli("train", "people", "--simulated", *decoder, "--out", "m.bcimodel")
    Path("ran").unlink(missing_ok=True)
    Path("mine.py").write_text(MINE + "# changed, so that it would run again")
    load_model("m.bcimodel")
    assert "never run unasked" in replay("unnamed", "--model", "m.bcimodel").output
    assert not Path("ran").exists()
    assert replay("named", "--model", "m.bcimodel", *decoder).exit_code == 0
    assert all(row["prediction"] for row in predictions("named")[12:])
    assert Path("slice").exists() == (name == "asking")


def test_a_failing_pipeline_names_its_line_and_every_trial_keeps_its_row(replay):
    line = next(n for n, text in enumerate(MINE.split("\n"), 1) if "1 / 0" in text)
    result = replay("out", *OWN_SLICE, "--decoder", "mine.py:failing")
    assert f"mine.py, line {line}: ZeroDivisionError" in " ".join(result.output.split())
    assert len(predictions("out")) == 30


def test_within_session_scores_every_trial_once(cli):
    decoders = ("--decoder", "csp-lda", "--decoder", "mine.py:csp")
    cli(
        "validate", "people", "--simulated", *decoders, "--protocol", "within-session", "--out", "v"
    )
    rows = predictions("v")
    assert (
        len({(row["pipeline"], row["subject"], row["trial"]) for row in rows}) == len(rows) == 120
    )
    assert np.mean([row["prediction"] == row["label"] for row in rows]) > 0.85
