"""What the operator can do now, with the likely next action in blue."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QPushButton, QWidget

from bci_online.eeg.inputs import Command
from bci_online.eeg.markers import REST
from bci_online.gui.model_choice import MODELS
from bci_online.gui.replay import ReplayBar
from bci_online.gui.stop_key import STOP_KEY_NAME, StopKey
from bci_online.gui.widgets import Send, button, choose_files, confirm, label, row
from bci_online.session.commands import (
    Abort,
    Drop,
    Finish,
    Pause,
    Recalibrate,
    Resume,
    Reuse,
    Start,
    Stop,
)
from bci_online.session.messages import Leave, View
from bci_online.session.settings import Settings


def _offer(view: View) -> tuple[str, tuple[str, ...], str]:
    """Return a hint, the actions that make sense, and the one to suggest."""
    if view.step == "opening":
        return "", ("back",), ""
    if view.position is not None:
        return "", ("close",) if view.step == "result" else ("finish",), ""
    if view.step == "result":
        return "The session is over. The cap can come off.", ("next",), ""
    if view.paused:
        hint = "Paused. The recording goes on."
        if view.settings.self_paced:
            hint = "Paused: no command is given until Resume. The recording goes on."
        return hint, ("stop", "abort", "resume", "finish"), "resume"
    if view.running:
        hint = "The participant imagines the movements, and keeps still."
        if view.settings.self_paced and view.step == "feedback" and not view.settings.prompts:
            hint = "The participant gives commands at their own pace, and rests in between."
        if view.settings.markers is not None and not view.trials:
            hint = "Start the program that gives the cues."
        return hint, ("stop", "abort", "pause", "finish"), "pause"
    if view.step == "cap" and view.error and not view.used:
        return "First press Name all channels, or Load cap.", ("back",), ""
    if view.step == "cap":
        return "Start when the decoded electrodes are good.", ("back", "reuse", "start"), "start"
    others = ("reuse", "recalibrate", "start", "finish")
    if not view.calibration_good:
        return "The calibration is poor. Check the cap, and repeat it.", others, "recalibrate"
    if view.step == "calibration":
        return "The calibration is not finished.", others, "start"
    timing = view.settings.timing
    cued = [name for name in view.classes if name != REST or not view.settings.self_paced]
    if view.score.n_test >= timing.blocks * timing.trials_per_class * len(cued):
        return "The planned trials are done. Finish, or add a block.", others, "finish"
    return "Start when the participant is ready.", others, "start"


def _start_text(view: View) -> str:
    if view.step == "calibration":
        return "Re&sume calibration"
    if view.step == "cap":
        return "&Start calibration" if view.progress[1] else "&Start"
    return "&Start feedback" if view.settings.self_paced else "&Start a block"


class ActionBar(QWidget):
    """The buttons at the foot of the window. ``dead`` tells the decoded electrodes that are so."""

    def __init__(self, send: Send, dead: Callable[[], dict[str, str]]) -> None:
        super().__init__()
        self._send, self._dead = send, dead
        self._view = View(Settings())
        self.hint = label("", "hint", wrap=True)
        self.replay = ReplayBar(send)
        self.buttons = {
            "back": button("&Back to set-up", lambda: send(Leave())),
            "reuse": button("Re&use a calibration…", self._ask_calibration),
            "recalibrate": button("Re&calibrate", lambda: self._begin(Recalibrate())),
            "stop": button(f"Stop now ({STOP_KEY_NAME})", self._stop),
            "abort": button("&Abort run", self._abort),
            "pause": button("&Pause", lambda: send(Pause())),
            "resume": button("&Resume", lambda: send(Resume())),
            "start": button("", lambda: self._begin(Start())),
            "finish": button("&Finish", self._finish),
            "next": button("Ne&xt participant", lambda: send(Leave())),
            "close": button("&Close the replay", lambda: send(Leave())),
        }
        StopKey(self, self._stop)
        self.suggested: QPushButton | None = None
        self.setLayout(row(self.replay, (self.hint, 1), *self.buttons.values()))

    def show_view(self, view: View) -> None:
        """Offer what fits."""
        self._view = view
        hint, offered, suggested = _offer(view)
        self.hint.setText(hint)
        self.replay.show_view(view)
        self.buttons["start"].setText(_start_text(view))
        self.suggested = self.buttons.get(suggested)
        for name, each in self.buttons.items():
            each.setVisible(name in offered)
            look = "primary" if name == suggested else "stop" if name == "stop" else ""
            if each.objectName() != look:
                each.setObjectName(look)
                each.style().unpolish(each)
                each.style().polish(each)

    def _begin(self, command: Command) -> None:
        def drop_and_begin() -> None:
            self._send(Drop([*self._view.dropped, *dead]))
            self._send(command)

        if dead := self._dead():
            names = ", ".join(f"{name} ({state})" for name, state in dead.items())
            question = f"No EEG comes from {names}. Mend that first, or decode without."
            confirm(self, question, "&Drop and start", drop_and_begin)
        else:
            self._send(command)

    def _stop(self) -> None:
        # Even if the view shows no run yet: it may lag, and the engine knows best.
        if self._view.position is None and self._view.step in ("cap", "calibration", "feedback"):
            self._send(Stop())

    def _abort(self) -> None:
        question = "End this run now? Its finished trials are kept, and the recording goes on."
        confirm(self, question, "&Abort run", lambda: self._send(Abort()))

    def _finish(self) -> None:
        if self._view.position is None:
            question = "Finish the session? The recording stops, and everything is saved."
            confirm(self, question, "&Finish", lambda: self._send(Finish()))
        else:
            self._send(Finish())

    def _ask_calibration(self) -> None:
        choose_files(
            self,
            "Reuse a calibration",
            lambda path: self._send(Reuse(str(path))),
            MODELS,
            Path("calibration", f"sub-{self._view.settings.participant}"),
        )
