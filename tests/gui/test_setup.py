"""The set-up alone: what is entered, and what it asks the host for."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pylsl
import pytest
from PySide6.QtWidgets import QLabel
from support import simulate

from bci_online.eeg.header import Channel, StreamHeader
from bci_online.eeg.markers import no_cues_message
from bci_online.files.data_folder import enter_remembered_folder
from bci_online.files.study import load_settings
from bci_online.gui.events import EventPicker
from bci_online.gui.window import OperatorWindow
from bci_online.gui.wording import in_window
from bci_online.runtime.serve import Host
from bci_online.session.messages import Quit, Streams, View, WorkIn
from bci_online.session.settings import Settings
from bci_online.simulation.rehearsal import rehearsal_settings
from bci_online.simulation.simulator import SimulatedAmplifier

STORED = Path(__file__).parents[1] / "stored/format-1"
AMPLIFIER = StreamHeader("amp", "EEG", 250, (Channel(),) * 8)


@pytest.fixture
def user(operate, sent):
    user = operate(OperatorWindow(sent.append))
    user.window.receive(View(Settings()))
    user.window.receive(Streams((AMPLIFIER,), (StreamHeader("psychopy", "Markers", 0, ()),)))
    return user


def has_been_here(participant, **settings):
    folder = shutil.copytree(STORED, Path(f"recordings/sub-{participant}/ses-001"))
    summary = json.loads((folder / "summary.json").read_text())
    summary["settings"] |= settings
    (folder / "summary.json").write_text(json.dumps(summary))
    Path(f"calibration/sub-{participant}").mkdir(parents=True)
    shutil.copy(folder / "calibrated.bcimodel", f"calibration/sub-{participant}")


def text_in_sight(user):
    return "\n".join(each.text() for each in user.shown(QLabel))


def connected(user, sent):
    user.press("Connect and check the cap")
    return sent.pop().settings


def test_going_on_takes_the_last_model_and_settings_for_that_person_only(user, sent):
    has_been_here("P01", group="a", learn=True, send=["udp://127.0.0.1:9"], publish=True)
    form = user.window.setup.live
    form.participant.setText("P01")
    assert "100% of 4 correct" in form.earlier.table.item(0, 3).text()
    user.press("Go on from the last session")
    today = connected(user, sent)
    assert (today.model, today.calibration_trials, today.learn, today.group) == (
        "last",
        6,
        True,
        "a",
    )
    assert (today.send, today.publish, today.timing.seed, today.out) == ((), False, None, None)
    form.participant.setText("P02")
    assert connected(user, sent) == Settings(participant="P02", stream="amp")
    assert not form.earlier.isVisible()


def test_going_on_in_a_blinded_study_shows_and_sends_no_arm(user, sent):
    has_been_here("P01", allocation="arms.csv", group="placebo", sham=True)
    user.window.setup.live.participant.setText("P01")
    user.press("Go on from the last session")
    today = connected(user, sent)
    assert (today.allocation, today.group, today.sham) == ("arms.csv", None, False)
    assert "blinded" in text_in_sight(user)
    user.window.setup.tabs.setCurrentIndex(2)
    user.press("Study report")
    assert "names each person's arm" in user.answer("Cancel")
    assert user.window.setup.tools.job.state.text() == "Nothing is running."


def test_an_id_like_a_known_one_is_queried(user, sent):
    has_been_here("P01")
    form = user.window.setup.live
    user.enter(form.participant, "p1")
    assert "P01 has been here" in user.answer("It is P01")
    assert (form.participant.text(), form.earlier.isVisible(), sent) == ("P01", True, [])
    user.enter(form.participant, "P1")
    user.answer("Someone new")
    assert sent.pop().settings.participant == "P1"


def test_the_data_folder_is_remembered_and_missed_when_it_is_gone(user, operate, sent):
    start, folder = Path.cwd(), Path("Étude 1").absolute()
    folder.mkdir()
    user.press("Data folder…")
    user.choose_file(folder)
    assert sent == [WorkIn(folder)]
    for expected in (folder, start):
        os.chdir(start)
        enter_remembered_folder()
        assert Path.cwd() == expected
        os.chdir(start)
        shutil.rmtree(folder, ignore_errors=True)
    assert "is not there" in operate(OperatorWindow(sent.append)).window.setup.folder.path.text()


def test_the_host_works_in_the_folder_that_the_window_chose():
    (folder := Path("there").absolute()).mkdir()
    host = Host(None, Settings(), unattended=True)
    host.post(WorkIn(folder))
    host.post(Quit())
    host.run(None)
    assert Path.cwd() == folder


def test_events_are_picked_from_a_stream_and_saved_with_the_rest(user, sent):
    form = user.window.setup.live
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo("psychopy", "Markers", 1, 0, "string", "p"))
    form.task.select("targets")
    form.amplifier.cap.select("unicorn")
    user.press("More settings…")
    form.more.cues.select("psychopy")
    user.press("Pick…", form.more)
    (picker,) = user.shown(EventPicker)
    user.wait(outlet.have_consumers)
    outlet.push_chunk([["side=1,go"], ["fixation"], ["770"]])
    user.wait(lambda: len(picker.classes) == 3)
    picker.classes["side=1,go"].setEditText("left")
    user.press("Use these")
    user.press("Done")
    form.participant.setText("P05")
    user.press("Save…")
    user.choose_file("ours")
    saved = load_settings(Path("ours.toml"), {})
    assert saved.events == {"left": ("side=1,go",), "right": ("770",)}
    assert (saved.task, saved.labels[:2], saved.participant) == (
        "targets",
        ("Fz", "C3"),
        "anonymous",
    )
    assert connected(user, sent) == saved.model_copy(update={"participant": "P05"})


def test_events_are_picked_from_the_files_to_replay(user, sent):
    simulate(n_trials=4).write_xdf("take.xdf")
    user.window.setup.tabs.setCurrentIndex(1)
    user.press("Open files…")
    user.choose_file("take.xdf")
    user.press("Pick…")
    (picker,) = user.shown(EventPicker)
    user.wait(lambda: len(picker.classes) == 2)
    user.press("Use these")
    user.press("Start the replay")
    assert set(sent.pop().changes["events"]) == {"left", "right"}


def test_a_board_takes_the_place_of_the_stream(user, sent):
    amplifier = user.window.setup.live.amplifier
    amplifier.board.select("cyton")
    amplifier.port.setEditText("COM3")
    assert connected(user, sent) == Settings(board="cyton", port="COM3")
    amplifier.board.select(None)
    assert connected(user, sent) == Settings(stream="amp")


def test_a_rehearsal_sends_nothing_and_is_nobodys_session():
    real = Settings(participant="P01", send=("udp://127.0.0.1:9",), publish=True, markers="cues")
    assert rehearsal_settings(real) == Settings(
        participant="simulated-P01", borrow_calibration=True
    )


def test_the_simulated_participant_follows_another_programs_cues(qtbot):
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo("e-prime", "Markers", 1, 0, "int32", "e"))
    with SimulatedAmplifier("follower", markers="e-prime", events={"feet": ["7"]}) as amplifier:
        assert outlet.wait_for_consumers(30)
        outlet.push_sample([7])
        qtbot.waitUntil(lambda: amplifier._model.participant._cue[0] == "feet")


def test_messages_name_the_control_and_not_the_flag(user):
    error = no_cues_message(("left", "right"), Counter(["T1"]))
    user.window.receive(View(Settings(), error=error))
    assert user.window.alarms.fault.text().endswith("Say which is which with “Cue markers”")
    assert in_window("Use --model none, or other --channels, for a--b/--out/c.") == (
        "Use “Model: none”, or other channels (in a study file), for a--b/--out/c."
    )


def test_a_job_can_be_cancelled_and_a_failed_one_says_why(user):
    job = user.window.setup.tools.job
    user.window.setup.tabs.setCurrentIndex(2)
    user.press("Validate")
    assert "Study report" not in user.buttons()
    user.press("Cancel")
    assert job.state.text() == "Validation was cancelled."
    user.press("Study report")
    user.wait(job.error.isVisible)
    assert "recordings" in job.error.text()
    assert "Traceback" not in job.error.text()
