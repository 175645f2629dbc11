"""Files that released versions stored must open, whole, in every later one.

Each folder of ``stored/`` was written by that format's first release, from simulated EEG. Never
write one again: add a folder for a new format version.
"""

import json
from pathlib import Path

import pytest
from support import assert_same_predictions, predictions, summary

from bci_online import api

STORED = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/eeg.xdf"))
MODELS = Path(__file__).parent / "stored" / "format-1-models"
P_LEFT = {
    f"{path.parent.name}/{case}": p_left
    for path in sorted(MODELS.parent.glob("*/p_left.json"))
    for case, p_left in json.loads(path.read_text(encoding="utf-8")).items()
}


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_session_replays_with_its_own_model(cli, folder):
    assert cli("replay", folder, "--headless", "--out", "out").exit_code == 0
    assert_same_predictions(predictions("out"), predictions(folder), tolerance=1e-6)
    assert summary("out")["notes"] == summary(folder)["notes"] != []
    assert predictions("out")[-1]["run"] == predictions(folder)[-1]["run"]
    for stored in folder.glob("selections.csv"):
        assert Path("out", stored.name).read_bytes() == stored.read_bytes()
    assert cli("report", folder, "--out", "report.html").exit_code == 0


@pytest.mark.parametrize("case", P_LEFT)
def test_every_stored_model_gives_the_probabilities_that_its_release_gave(case):
    name, calibration = case.split()
    settings = {"calibration": calibration, "calibration_trials": 4, "adaptive": False}
    model = str(MODELS.parent / name)
    trials = api.replay(MODELS.with_name("format-1-reused"), model=model, **settings)
    p_left = [trial.probabilities[0] for trial in trials[:6] if trial.prediction]
    assert p_left == pytest.approx(P_LEFT[case], abs=1e-6)


def test_a_saved_calibration_replays_a_session_as_it_is(cli):
    folder = MODELS.with_name("format-1")
    model = ("--model", folder / "calibrated.bcimodel")
    assert cli("replay", folder, *model, "--headless", "--out", "out").exit_code == 0
    assert {row["phase"] for row in predictions("out")} == {"test"}
    scored = [row for row in predictions(folder) if row["phase"] == "test"]
    assert_same_predictions(predictions("out")[-len(scored) :], scored, tolerance=1e-6)
