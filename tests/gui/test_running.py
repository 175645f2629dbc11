"""Control, targets, blinding and earlier days in the operator's window."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox, QTableWidget

from bci_online.session.blinding import blinded
from bci_online.session.commands import SetThreshold, Stop
from bci_online.session.control_scores import ControlScore
from bci_online.session.events import Feedback, Trial
from bci_online.session.messages import Position, Scene, View
from bci_online.session.scores import score
from bci_online.session.settings import Settings
from bci_online.session.state import State

CLASSES = ("left", "right")
RUNNING = View(Settings(), State.RUNNING, CLASSES, run=1, step="feedback")
SELF_PACED = replace(RUNNING, settings=Settings(self_paced=True), threshold=1.5, n_selections=9)


def in_sight(user):
    texts = [each.text() for each in user.shown(QLabel)]
    for table in user.shown(QTableWidget):
        places = [place for place in range(table.columnCount()) if not table.isColumnHidden(place)]
        for line in range(table.rowCount()):
            texts.append("|".join(table.item(line, place).text() for place in places))
    return "\n".join(texts)


def press_the_stop_key(user, window):
    window.activateWindow()
    user.wait(lambda: QApplication.focusWindow() is window.windowHandle())
    user.qtbot.keyClick(window.windowHandle(), Qt.Key.Key_F12)


def test_one_key_stops_from_a_text_field_a_dialog_and_the_participants_window(user, sent):
    window = user.window
    window.receive(RUNNING)
    window.log.note.setFocus()
    user.qtbot.keyClicks(window.log.note, "half a no")
    press_the_stop_key(user, window)
    assert (sent, window.log.note.text()) == ([Stop()], "half a no")
    user.press("Abort run")
    press_the_stop_key(user, *user.shown(QMessageBox))
    user.answer("Cancel")
    window.receive(replace(RUNNING, settings=Settings(display={"screen": 1})))
    press_the_stop_key(user, window.presenter.own)
    user.press("Stop now (F12)")
    assert sent == [Stop()] * 4


def test_the_operator_sees_the_evidence_and_moves_its_threshold(user, sent):
    window, card = user.window, user.window.run.evidence
    window.receive(SELF_PACED)
    for time, left, selection in ((1.0, 0.5, None), (1.5, 2.0, "left"), (2.0, 1.0, None)):
        window.receive(Feedback(time, (), (left, -left), False, selection, (0, 0)))
    assert card.curves[0].getData()[1].tolist() == [0.5, 2.0, 1.0]
    assert [axis.tolist() for axis in card.commands.getData()] == [[0.5], [2.0]]
    assert (card.line.value(), sent) == (1.5, [])
    card.threshold.selectAll()
    user.qtbot.keyClicks(card.threshold, "2")
    window.receive(SELF_PACED)
    user.qtbot.keyClick(card.threshold, Qt.Key.Key_Return)
    user.qtbot.keyClick(card.threshold, Qt.Key.Key_Up)
    assert sent == [SetThreshold(2), SetThreshold(2.1)]
    window.receive(replace(SELF_PACED, threshold=2.1))
    assert (card.line.value(), len(sent)) == (2.1, 2)
    window.receive(replace(SELF_PACED, position=Position((Path("a.xdf"),), 1, 9, 0)))
    assert not card.threshold.isEnabled()


def test_a_self_paced_result_scores_control_and_not_the_prompts_epochs(user):
    curve = ((1.0, 0.9, 4.0), (2.0, 0.5, 0.0))
    control = ControlScore(10, 7, 1, 3, 2.0, 0.7, 1.5, 2.24, 0.055, curve)
    trials = (Trial(1, 1, 0, "test", "left", "ok", 0, 2, "left", (0.9, 0.1)),)
    view = replace(SELF_PACED, step="result", trials=trials, score=score(trials, CLASSES))
    user.window.receive(replace(view, control=control))
    text = in_sight(user)
    for fact in ("70%", "7 of 10 carried out", "1.5 a minute", "2.2 s", "out 6%", "1.0|90%|4.0"):
        assert fact in text
    assert "correct" not in text
    assert user.window.minimumSizeHint().height() <= 700
    user.window.receive(replace(view, trials=()))
    text = in_sight(user)
    assert "9 commands" in text
    assert "Nothing was prompted" in text
    assert "carried out" not in text


def targets(decided, **settings):
    """A hit, a miss and a time-out, all with this true decision."""
    trial = Trial(1, 1, 0, "test", "left", "ok", 0, 2, decided, (0.6, 0.4), time_to_outcome_s=3)
    ends = enumerate(("hit", "miss", "timeout"), 1)
    trials = tuple(replace(trial, trial=number, outcome=end) for number, end in ends)
    view = replace(RUNNING, settings=Settings(task="targets", **settings), trials=trials, points=20)
    view = blinded(replace(view, folder=Path("here")))
    return replace(view, score=score(view.trials, CLASSES))


def test_outcomes_stand_beside_the_decisions(user):
    user.window.receive(replace(targets("left", sham=True), step="result"))
    text = in_sight(user)
    assert "Sham feedback. Hits: 1; misses: 1; time-outs: 1" in text
    assert "3 of 3 correct" in text
    assert "miss after 3.0 s; decision correct" in text


@pytest.mark.parametrize("step", ["feedback", "result"])
def test_both_arms_of_a_blinded_study_look_the_same(user, step):
    seen = []
    for decided, group, sham in (("left", "trained", False), ("right", "control", True)):
        view = targets(decided, allocation="arms.csv", group=group, sham=sham)
        user.window.receive(replace(view, step=step))
        seen.append(in_sight(user))
    assert seen[0] == seen[1]
    assert "time-out after 3.0 s" in seen[0]
    assert "Open the report" not in user.buttons()


def test_earlier_days_give_the_personal_best_and_stand_beside_today(user):
    settings = Settings(participant="P01", task="targets")
    for day, hits, simulated in ((1, 6, False), (2, 10, True), (3, 5, False), (4, 8, False)):
        (folder := Path(f"recordings/sub-P01/ses-00{day}")).mkdir(parents=True)
        summary = {
            "started": f"2026-03-0{day}T12:00:00",
            "settings": settings.model_dump(mode="json"),
            "simulated": simulated,
            "n_test": 10,
            "n_correct": 7,
            "outcomes": {"hit": hits, "miss": 10 - hits},
            "points_by_run": {"1": 20 * hits},
        }
        if day == 4:
            user.window.receive(view := replace(RUNNING, settings=settings, folder=folder))
            user.window.receive(Scene("rest"))
            assert user.window.presenter.own.earlier_best == 120
        (folder / "summary.json").write_text(json.dumps(summary), encoding="utf-8")
    user.window.receive(replace(view, step="result"))
    assert "001|2026-03-01|targets|60% of 10 hit|120" in in_sight(user)
    assert "004|Today|targets|80% of 10 hit|160" in in_sight(user)
    assert user.window.result.days.curve.getData()[1].tolist() == [60, 50, 80]
