import json
import shutil
from pathlib import Path

import pytest

from bci_online.files.history import earlier_sessions, known_participants, lookalikes
from bci_online.session.settings import Settings

STORED = Path(__file__).parents[1] / "stored"
P01 = Settings(participant="P01")


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def store(name, settings=None, participant="P01", **changes):
    folder = Path("recordings", f"sub-{participant}", name)
    folder.mkdir(parents=True)
    summary = json.loads((STORED / "format-1/summary.json").read_text()) | changes
    summary["settings"] |= settings or {}
    (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def test_sessions_come_oldest_first_without_replays_or_damaged_ones():
    store("ses-001", started="2027-02-01T09:00:00+01:00", n_correct=3)
    shutil.copytree(STORED / "format-1", "recordings/sub-P01/ses-002")
    store("replay-001")
    (store("ses-003") / "summary.json").write_text("[")
    store("ses-004", n_test=None)
    found = earlier_sessions(P01)
    assert [(one.folder.name, one.accuracy) for one in found] == [("ses-002", 1), ("ses-001", 0.75)]
    assert (found[0].task, found[0].hits, found[0].best_points) == ("cues", None, None)


def test_a_blinded_session_tells_only_what_was_shown():
    arm = {"task": "targets", "allocation": "arms.csv", "group": "control", "sham": True}
    outcomes = {"hit": 3, "timeout": 1}
    store("ses-001", arm, n_correct=1, outcomes=outcomes, points_by_run={"1": 20, "2": 40})
    (one,) = earlier_sessions(P01)
    assert (one.n_scored, one.accuracy, one.hits, one.best_points) == (4, 0.75, 3, 40)
    assert "control'" not in repr(one)
    assert not one.settings.sham


def test_an_id_is_like_a_known_one_if_only_case_or_leading_zeros_differ():
    for participant in ("P01", "P10", "anonymous"):
        store("ses-001", participant=participant)
    assert known_participants() == ["P01", "P10"]
    assert [lookalikes(one) for one in ("p1", "P001", "P01", "P100")] == [["P01"], ["P01"], [], []]
    assert earlier_sessions(Settings()) == []
