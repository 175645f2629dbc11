"""Whole sessions: the window, the host, and a simulated amplifier over real LSL."""

import multiprocessing
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtCore import QObject, QUrl, Slot
from PySide6.QtGui import QDesktopServices
from support import assert_same_predictions, predictions, record_session, simulate, summary

from bci_online.gui.app import Link
from bci_online.gui.window import OperatorWindow
from bci_online.runtime.serve import serve
from bci_online.session.messages import View
from bci_online.session.settings import Settings, Timing
from bci_online.simulation.simulator import SimulatedAmplifier

QUICK = Timing(baseline=0.2, cross=0.1, beep=0, feedback=0.4, rest=(0, 0.1), trials_per_class=1)


@pytest.fixture
def user(operate):
    ours, theirs = multiprocessing.Pipe()
    settings = Settings(calibration_trials=2, timing=QUICK)
    host = threading.Thread(target=serve, args=(theirs, settings), daemon=True)
    host.start()
    link = Link(ours)
    user = operate(link.window)
    yield user
    with user.qtbot.waitSignal(link.ended, timeout=20_000):
        link.window.leave()
    host.join()


class Browser(QObject):
    opened = None

    @Slot(QUrl)
    def browse(self, url):
        self.opened = Path(url.toLocalFile())


@pytest.fixture
def browser():
    QDesktopServices.setUrlHandler("file", browser := Browser(), "browse")
    yield browser
    QDesktopServices.unsetUrlHandler("file")


def test_a_session_from_cap_on_to_cap_off_replays_exactly(user, cli):
    window, form = user.window, user.window.setup.live
    with SimulatedAmplifier("for the window", n_channels=21, faults=("flat",)):
        user.wait(form.start.isEnabled)
        user.press("More settings…")
        user.press("Publish decisions on LSL, visible to the lab's network")
        user.press("Done")
        user.enter(form.participant, "P07")
        user.wait(lambda: "1 flat" in window.cap.summary.text())
        assert "SIMULATED" in window.steps.badge.text()
        user.toggle_electrode("C4")
        user.wait(lambda: window.view.dropped == ("C4",))
        user.press("Start calibration")
        assert "FC3 (flat)" in user.answer("Drop and start")

        user.wait(lambda: window.run.stage.scene.kind == "cue")
        user.press("Pause")
        user.wait(lambda: window.run.stage.scene.kind == "paused")
        user.enter(window.log.note, "<b>coughed</b>")
        user.press("Resume")
        start_a_block_unless_running(user)
        user.wait(lambda: window.view.score.n_test >= 1)
        user.wait(lambda: window.run.stage.scene.kind == "cue")
        user.press("Stop now (F12)")
        user.wait(lambda: window.run.stage.scene.kind == "paused")
        user.wait(lambda: window.view.trials[-1].status == "aborted")
        user.press("Abort run")
        user.answer("Abort run")

        user.press("Recalibrate")
        user.wait(lambda: window.view.step == "calibration")
        start_a_block_unless_running(user)
        user.wait(lambda: window.view.score.n_test >= 4)
        assert f"of {window.view.score.n_test} correct" in window.run.score.tally.text()
        user.press("Finish")
        user.answer("Finish")
        user.wait(lambda: window.view.step == "result")

    view, rows = window.view, predictions(window.view.folder)
    assert view.folder.resolve() == Path("recordings/sub-P07/ses-001").resolve()
    assert set(view.dropped) == {"C4", "FC3"}
    assert any("<b>coughed</b>" in notice.text for notice in view.notices)
    assert window.result.trials.rowCount() == len(rows)
    assert [row["phase"] for row in rows].count("calibration") >= 4
    assert cli("replay", view.folder / "eeg.xdf", "--headless", "--out", "again").exit_code == 0
    assert_same_predictions(rows, predictions("again"))

    user.press("Next participant")
    user.wait(form.isVisible)
    assert not form.participant.text()


def test_the_whole_job_needs_no_flag_and_no_edited_file(user, browser, cli):
    """A rehearsal, a session with its model, and then the study's tools."""
    window, form, tools = user.window, user.window.setup.live, user.window.setup.tools
    (folder := Path("study").absolute()).mkdir()
    user.press("Data folder…")
    user.choose_file(folder)
    form.participant.setText("P01")
    user.press("Rehearse")
    run_a_block(user)
    assert window.view.folder.resolve() == folder / "recordings/sub-simulated-P01/ses-001"
    rehearsal = window.view.folder
    assert cli("replay", rehearsal, "--headless", "--out", "again").exit_code == 0
    assert_same_predictions(predictions(rehearsal), predictions("again"))
    user.press("Next participant")

    for person in (1, 2):
        record_session(simulate(12, rate=125, seed=person), participant=person)
    user.wait(window.setup.isVisible)
    window.setup.tabs.setCurrentWidget(tools)
    user.press("Train…")
    user.choose_file("lab")
    wait_for_job(user)
    assert "2 people" in tools.job.output.toPlainText()

    window.setup.tabs.setCurrentWidget(form)
    form.amplifier.board.select("synthetic")
    form.calibration.select("none")
    user.enter(form.participant, "P01")
    run_a_block(user)
    assert summary(window.view.folder)["settings"]["model"] == str(folder / "lab.bcimodel")
    user.press("Next participant")

    user.wait(window.setup.isVisible)
    window.setup.tabs.setCurrentWidget(tools)
    user.press("Study report")
    wait_for_job(user)
    assert browser.opened == folder / "recordings/report.html"
    (bids := folder / "bids").mkdir()
    user.press("Export as BIDS…")
    user.choose_file(bids)
    wait_for_job(user)
    assert len(list(bids.glob("sub-*/ses-*/eeg/*.vhdr"))) == 2


def run_a_block(user):
    user.wait(lambda: user.window.view.step == "cap")
    user.wait(lambda: "good" in user.window.cap.summary.text())
    user.press(user.window.bar.buttons["start"].text().replace("&", ""))
    start_a_block_unless_running(user)
    user.wait(lambda: user.window.view.score.n_test >= 1)
    user.press("Finish")
    user.answer("Finish")
    user.wait(lambda: user.window.view.step == "result")


def wait_for_job(user):
    job = user.window.setup.tools.job
    user.wait(lambda: not job.cancel.isEnabled())
    assert "is done" in job.state.text(), job.error.text()


def start_a_block_unless_running(user):
    """Only a good calibration goes straight on, and one on so few trials may be poor."""
    user.wait(lambda: user.window.view.step == "feedback")
    if not user.window.view.calibration_good:
        user.press("Start a block")


def test_a_foreign_file_replays_in_the_window(user):
    window, form = user.window, user.window.setup.replay
    take = simulate(n_trials=8, trial_s=5)
    take.markers = [replace(cue, text=f"x{cue.text}") for cue in take.markers]
    take.write_xdf("other.xdf")
    user.wait(window.setup.isVisible)
    window.setup.tabs.setCurrentWidget(form)
    user.press("Open files…")
    user.choose_file("other.xdf")
    form.calibration_trials.setValue(4)
    user.press("Start the replay")
    user.wait(lambda: "No marker matches" in window.alarms.fault.text())
    left, right = sorted({cue.text for cue in take.markers})
    user.enter(form.events.line, f"left={left}, right={right}")
    user.press("Start the replay")

    user.press("Pause")
    user.enter(window.bar.replay.trial, "7")
    user.wait(lambda: window.view.score.n_test == 2)
    user.press("Play")
    user.wait(lambda: window.run.stage.scene.kind == "cue")
    user.press("Finish")
    user.wait(lambda: window.result.trials.rowCount() == 8)
    assert window.view.score.n_test == 4


def test_the_result_step_makes_and_opens_the_report(operate, cli, browser):
    recording = simulate(n_trials=8).write_xdf("take.xdf")
    cli("replay", recording, "--headless", "--calibration-trials", 4, "--out", "session")
    user = operate(window := OperatorWindow(lambda message: None))
    window.receive(View(Settings(), step="result", folder=Path("session")))
    user.press("Open the report")
    user.wait(lambda: browser.opened or "No report" in window.result.progress.text())
    assert browser.opened, window.result.progress.text()
    assert browser.opened.samefile(window.view.folder / "report.html")
