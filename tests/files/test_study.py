from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import assert_same_predictions, predictions, simulate, summary

from bci_online.errors import UserError
from bci_online.files.folder import claim_folder, csv_bytes
from bci_online.files.study import load_settings
from bci_online.session.settings import Settings

STUDY = 'calibration_trials = 8\nlabels = "C3, C4"\n[events]\nleft = 2\n[timing]\ncross = 2\n'


def load(content, **flags):
    Path("study.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(Path("study.toml"), flags)


def test_flags_override_the_file():
    settings = load(STUDY, calibration_trials=4, model=None)
    assert (settings.calibration_trials, settings.model) == (4, "starter")
    assert (settings.labels, settings.events) == (("C3", "C4"), {"left": ("2",)})
    assert (settings.timing.cross, settings.timing.baseline) == (2, 20)


def test_a_file_saved_by_notepad_is_the_same():
    assert load(STUDY.replace("\n", "\r\n").encode("utf-8-sig")) == load(STUDY)


def test_pasted_spaces_and_capitals_make_no_difference():
    typed = load('model =\xa0"None"\ncalibration = "Labeled"')
    assert (typed.model, typed.calibration) == ("none", "labeled")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("calibration_trails = 8", "Did you mean 'calibration_trials'"),
        ("baseline = 5", "Did you mean 'timing.baseline'"),
        ("[timing]\nparticipant = 'a'", "Did you mean 'participant'"),
        ("calibration = 'Labelled'", "Did you mean 'labeled'"),
        ("[timing]\ncross = -1", "timing.cross can't be -1"),
        ("[timing]\ncross = 1,5", "line 2"),
        ('out = "C:\\temp\\new"', "single quotes"),
        (STUDY.encode("utf-16"), "UTF-8"),
        ("```toml\n" + STUDY, "```toml"),
        ("markers = ''", "markers can't be"),
        ("", "is empty"),
    ],
)
def test_mistakes_are_named(content, message):
    with pytest.raises(UserError, match=rf"study\.toml.*{message}"):
        load(content)


@pytest.mark.parametrize("participant", ["../x", "a/b", "a\\b", "..", "", "C:", "x" * 65, "a\0"])
def test_a_participant_cannot_leave_the_recordings_folder(participant):
    with pytest.raises(UserError, match="participant"):
        load_settings(None, {"participant": participant})


def test_sessions_started_at_once_never_share_a_folder():
    with ThreadPoolExecutor(16) as pool:
        folders = set(pool.map(claim_folder, [Settings(participant="P1")] * 64))
    assert folders == {Path("recordings", "sub-P1", f"ses-{n:03}") for n in range(1, 65)}


def test_formulas_stay_text_in_a_spreadsheet():
    assert csv_bytes(["a", "b"], [["=1+1", -2]]) == b"a,b\r\n'=1+1,-2\r\n"


def test_results_are_never_overwritten_and_a_bad_folder_is_explained(cli):
    flags = (simulate(8).write_xdf("a.xdf"), "--calibration-trials", 4, "--headless", "--out")
    assert cli("replay", *flags, "out").exit_code == 0
    assert "never overwritten" in cli("replay", *flags, "out").output
    assert "can't be written" in cli("replay", *flags, "a.xdf/out").output


def test_a_saved_calibration_decodes_another_day_without_a_slice(cli):
    flags = (simulate(10).write_xdf("a.xdf"), "--headless", "--participant", "P1")
    cli("replay", *flags, "--calibration-trials", 6)
    (saved,) = Path("calibration", "sub-P1").iterdir()
    cli("replay", *flags, "--model", saved)
    first, second = sorted(Path("recordings", "sub-P1").iterdir())
    assert (summary(second)["n_test"], summary(second)["reused_calibration"]) == (10, True)
    assert_same_predictions(predictions(second)[6:], predictions(first)[6:])
    assert [summary(one)["trained_on_this_data"] for one in (first, second)] == [False, True]
    cli(
        "replay",
        simulate(4, seed=1).write_xdf("b.xdf"),
        "--headless",
        "--model",
        saved,
        "--out",
        "b",
    )
    assert not summary("b")["trained_on_this_data"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("missing.edf",), "no file missing.edf"),
        (("notes.edf",), "can't be read as a recording"),
        (("a.xdf", "--model", "notes.edf"), "model"),
        (("a.xdf", "--events", "up=1,down=2"), "classes are left, right"),
        (("a.xdf", "--channels", "C3,O9"), "No channel is labelled O9"),
        (("a.xdf", "--drop", "C33"), "--drop names C33"),
        (("a.xdf", "--markers", "nothing"), "no stream called 'nothing'"),
        (("a.xdf", "--calibration-trials", "0"), "calibration_trials can't be 0"),
    ],
)
def test_a_users_mistake_gets_one_message(cli, flags, message):
    simulate(2).write_xdf("a.xdf")
    Path("notes.edf").write_text("hello")
    result = cli("replay", *flags, "--headless")
    assert result.exit_code == 1
    assert message in result.output
    assert not Path("recordings").exists()


def test_markers_cannot_steer_the_terminal(cli):
    take = simulate(1)
    take.write_xdf("a.xdf")
    Path("a.xdf").write_bytes(Path("a.xdf").read_bytes().replace(b">C3<", ">\x9b<".encode()))
    output = cli("inspect", "a.xdf").output
    assert "\\x9b" in output
    assert "\x9b" not in output
