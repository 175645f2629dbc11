"""Files that released versions stored must open, whole, in every later one.

Each folder of ``stored/`` was written by that format's first release, from simulated EEG. Never
write one again: add a folder for a new format version.
"""

from pathlib import Path

import pytest
from support import assert_same_predictions, predictions, summary

STORED = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_session_replays_with_its_own_model(cli, folder):
    assert cli("replay", folder, "--headless", "--out", "out").exit_code == 0
    assert_same_predictions(predictions("out"), predictions(folder), tolerance=1e-6)
    assert summary("out")["notes"] == summary(folder)["notes"] != []
    assert cli("report", folder, "--out", "report.html").exit_code == 0


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_calibration_decides_as_it_did(cli, folder):
    model = ("--model", folder / "calibrated.bcimodel", "--calibration", "none")
    assert cli("replay", folder, *model, "--headless", "--out", "out").exit_code == 0
    scored = [row for row in predictions(folder) if row["phase"] == "test"]
    assert_same_predictions(predictions("out")[-len(scored) :], scored, tolerance=1e-6)
