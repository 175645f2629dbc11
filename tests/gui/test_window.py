"""The windows alone: views in, messages out."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pylsl
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QInputDialog, QLabel, QMessageBox, QTabBar

from bci_online.eeg.header import Channel, StreamHeader
from bci_online.files.study import load_settings
from bci_online.session.commands import (
    Drop,
    Pause,
    Relabel,
    Start,
)
from bci_online.session.events import Notice, Trial
from bci_online.session.messages import (
    Connect,
    Painted,
    Playback,
    Position,
    Quit,
    Replay,
    Scene,
    Streams,
    Traces,
    View,
)
from bci_online.session.scores import score
from bci_online.session.settings import Display, Settings
from bci_online.session.state import State

CLASSES = ("left", "right")
LABELS = ("C3", "Cz", "C4", "Fp1", "")
CAP = View(
    Settings(), step="cap", labels=LABELS, used=LABELS[:3], classes=CLASSES, progress=(0, 12)
)
RUNNING = replace(CAP, step="feedback", state=State.RUNNING, run=1, progress=(1, 40))
FULL_SCREEN = replace(RUNNING, settings=Settings(display=Display(screen=1)))
REPLAY = replace(RUNNING, position=Position((Path("a.edf"),), 10, 100, 15))
STEPS = [
    View(Settings()),
    View(Settings(), step="opening"),
    CAP,
    replace(RUNNING, step="calibration"),
    replace(RUNNING, state=State.PAUSED),
    replace(RUNNING, state=State.BETWEEN_RUNS, verdict="Poor.", calibration_good=False, drift=2.0),
    replace(CAP, step="result", folder=Path("here")),
    REPLAY,
    replace(REPLAY, step="result", state=State.BETWEEN_RUNS, folder=Path("here")),
]


def stream(name, source_id=""):
    return StreamHeader(name, "EEG", 250, (Channel(),) * 8, source_id=source_id)


def traces(flat=()):
    values = np.random.default_rng(0).normal(2e5, 10, (1000, len(LABELS)))
    values[:, list(flat)] = 0
    return Traces(values, 250)


def text_in_sight(user):
    return "\n".join(each.text() for each in user.shown(QLabel))


def stamps(sent):
    return [message for message in sent if isinstance(message, Painted)]


def test_every_step_fits_a_small_screen_and_has_one_key_per_action(user):
    for view in STEPS:
        user.window.receive(view)
        for tabs in user.shown(QTabBar) or [QTabBar()]:
            for tab in range(max(1, tabs.count())):
                tabs.setCurrentIndex(tab)
                texts = [each.text() for each in user.shown(QAbstractButton) + user.shown(QLabel)]
                texts += map(tabs.tabText, range(tabs.count()))
                keys = re.findall("&(.)", " ".join(texts).lower())
                assert keys
                assert len(keys) == len(set(keys)), sorted(keys)
                needed = user.window.minimumSizeHint()
                assert needed.width() <= 1366
                assert needed.height() <= 700


def test_users_text_stays_text_and_does_not_widen_the_window(user):
    odd = "<b>x</b>&" + "w" * 400
    trials = (Trial(1, 1, 0, "test", odd, "ok", 0, 2, odd, (0.9, 0.1)),)
    classes = (odd, "right")
    view = replace(RUNNING, classes=classes, trials=trials, score=score(trials, classes))
    view = replace(view, header=stream(odd), error=odd, verdict=odd, folder=Path(odd))
    for step in ("feedback", "result"):
        user.window.receive(replace(view, step=step, notices=(Notice(odd + "!", "error"),)))
        holders = [each for each in user.shown(QLabel) if "<b>" in each.text()]
        assert {each.textFormat() for each in holders} == {Qt.TextFormat.PlainText}
        assert user.window.minimumSizeHint().width() <= 1366


def test_setup_keeps_the_choice_as_streams_come_and_go(user, sent):
    window, form = user.window, user.window.setup.live
    window.receive(View(Settings(labels=("C3", "C4"))))
    window.receive(Streams((stream("a"), stream("b")), ()))
    assert not form.start.isEnabled()
    form.amplifier.items.setCurrentRow(1)
    window.receive(Streams((stream("new"), stream("a"), stream("b")), (stream("cues"),)))
    user.press("More settings…")
    user.qtbot.keyClick(form.more.cues, Qt.Key.Key_Down)
    user.press("Adaptive recentering: follow drift")
    user.press("Done")
    user.enter(form.participant, "../P01")
    assert not sent
    assert "letters, digits" in text_in_sight(user)
    user.enter(form.participant, "P01")
    chosen = {"stream": "b", "markers": "cues", "participant": "P01", "adaptive": True}
    assert sent == [Connect(Settings(labels=("C3", "C4"), **chosen))]


def test_a_neighbours_amplifier_never_takes_the_place_of_the_chosen_one(user, sent):
    ours, theirs = stream("amp", "serial-1"), stream("amp", "serial-2")
    user.window.receive(View(Settings()))
    for in_sight, ready in (((ours,), True), ((theirs,), False), ((theirs, ours), True)):
        user.window.receive(Streams(in_sight, ()))
        assert ("Connect and check the cap" in user.buttons()) == ready
    user.press("Connect and check the cap")
    assert sent[0].settings.stream == "serial-1"


def test_a_study_file_fills_the_form(user, sent):
    user.window.receive(View(Settings()))
    user.window.receive(Streams((stream("a"),), ()))
    Path("study.toml").write_text("calibraton = 'labeled'", encoding="utf-8")
    user.press("Open…")
    user.choose_file("study.toml")
    assert "calibraton" in text_in_sight(user)
    Path("study.toml").write_text("calibration = 'labeled'\ntiming.cue = 2", encoding="utf-8")
    user.press("Open…")
    user.choose_file("study.toml")
    user.press("Connect and check the cap")
    assert (sent[0].settings.calibration, sent[0].settings.timing.cue) == ("labeled", 2)


def test_a_dead_electrode_is_named_before_calibrating(user, sent):
    user.window.receive(CAP)
    user.window.receive(traces(flat=[1, 3]))
    user.wait(lambda: "3 good, 2 flat" in text_in_sight(user))
    user.press("Start calibration")
    assert "from Cz (flat)." in user.answer("Cancel")
    assert not sent
    user.press("Start calibration")
    user.answer("Drop and start")
    assert sent == [Drop(["Cz"]), Start()]


def test_dropping_and_restoring(user, sent):
    user.window.receive(CAP)
    user.toggle_electrode("Fp1")
    user.toggle_electrode("Cz")
    user.window.receive(replace(CAP, used=("C3", "C4"), dropped=("Cz",)))
    user.toggle_electrode("Cz")
    assert sent == [Drop(["Cz"]), Drop([])]


def test_naming_channels_and_the_cap_file(user, sent):
    user.window.receive(CAP)
    user.press("Name all channels…")
    (dialog,) = user.shown(QInputDialog)
    dialog.setTextValue("C4 C3")
    dialog.accept()
    assert sent.pop() == Relabel(["C4", "C3"])
    user.press("Save cap…")
    user.choose_file("mine")
    assert load_settings(Path("mine.toml"), {}).labels == LABELS
    user.press("Load cap…")
    user.choose_file(Path("mine.toml").resolve())
    assert sent.pop() == Relabel(list(LABELS))
    user.window.cap.electrodes.table.item(4, 0).setText("CP3")
    assert sent.pop() == Relabel([*LABELS[:4], "CP3"])


def test_a_lost_stream_is_an_alarm_and_no_electrode_is_good(user):
    user.window.receive(CAP)
    user.window.receive(traces())
    user.wait(lambda: "5 good" in text_in_sight(user))
    user.window.receive(replace(CAP, link="lost"))
    assert "stream is lost" in text_in_sight(user)
    user.wait(lambda: "5 good" not in text_in_sight(user))
    user.window.receive(CAP)
    assert "stream is lost" not in text_in_sight(user)


def test_an_error_stays_until_dismissed_and_returns_if_repeated(user):
    full, other = Notice("The disk is full.", "error"), Notice("Other", "info")
    for notices in ((full,), (full, other), (other,)):
        user.window.receive(replace(RUNNING, notices=notices))
        assert full.text in text_in_sight(user)
    user.press("Dismiss")
    user.window.receive(replace(RUNNING, notices=(other,)))
    assert full.text not in text_in_sight(user)
    user.window.receive(replace(RUNNING, notices=(other, full)))
    assert full.text in text_in_sight(user)


@pytest.mark.parametrize("key", [Qt.Key.Key_Escape, Qt.Key.Key_Return])
def test_closing_mid_run_asks_first(user, sent, key):
    user.window.receive(RUNNING)
    user.window.close()
    user.qtbot.keyClick(*user.shown(QMessageBox), key)
    user.wait(lambda: not user.shown(QMessageBox))
    assert user.window.isVisible()
    assert not sent
    user.window.close()
    user.answer("Save and quit")
    assert sent == [Quit()]


def test_replay_controls(user, sent):
    user.window.receive(REPLAY)
    controls = user.window.bar.replay
    user.press("Pause")
    user.qtbot.keyClick(controls.speed, Qt.Key.Key_Down)
    user.enter(controls.trial, "12")
    user.qtbot.keyClick(controls.model, Qt.Key.Key_Down)
    other = Replay((Path("a.edf"),), {"model": "last"})
    assert sent == [Playback(paused=True), Playback(speed=2), Playback(trial=12), other]


@pytest.mark.parametrize("view", [RUNNING, FULL_SCREEN])
@pytest.mark.parametrize("hidden", [False, True])
def test_each_cue_is_stamped_once_when_in_sight(user, sent, qapp, view, hidden):
    window = user.window
    window.receive(view)
    stage = window.presenter.own if view is FULL_SCREEN else window.run.stage
    user.qtbot.waitExposed(stage)
    if hidden:
        window.session.setCurrentWidget(window.cap)
        stage.window().showMinimized()
        qapp.processEvents()
    before = pylsl.local_clock()
    window.receive(Scene("cue", "left", 7))
    user.wait(lambda: sent)
    assert stage.isVisible()
    assert not stage.window().isMinimized()
    stage.repaint()
    qapp.processEvents()
    (painted,) = sent
    assert painted.number == 7
    assert before < painted.time < pylsl.local_clock()


def test_closing_the_participants_window_pauses_and_holds_the_cue(user, sent, qapp):
    window = user.window
    window.receive(FULL_SCREEN)
    window.presenter.own.close()
    assert Pause() in sent
    window.receive(replace(FULL_SCREEN, state=State.PAUSED))
    window.receive(Scene("cue", "left", 3))
    qapp.processEvents()
    assert not stamps(sent)
    window.receive(FULL_SCREEN)
    user.wait(lambda: stamps(sent))
    assert window.presenter.own.isFullScreen()


def test_full_screen_on_the_only_screen_gives_way_between_runs_and_to_alarms(user):
    full = (Notice("The disk is full.", "error"),)
    for change in ({"state": State.BETWEEN_RUNS}, {}, {"link": "lost"}, {}, {"notices": full}):
        user.window.receive(replace(FULL_SCREEN, **change))
        assert user.window.presenter.own.isVisible() == (not change)


def test_the_next_participant_never_keeps_a_calibration(user):
    form = user.window.setup.live
    saved = Path(__file__).parents[1] / "stored" / "format-1" / "calibrated.bcimodel"
    user.window.receive(View(Settings(model=str(saved), participant="P01")))
    assert form.calibration.currentData() == "none"
    for step in ("result", "setup"):
        user.window.receive(View(Settings(), step=step))
    assert (form.model.source, form.calibration.currentData()) == ("starter", "unlabeled")
