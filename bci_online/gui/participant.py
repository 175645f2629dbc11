"""The participant's window, and the promise that a cue is stamped only once it could be seen."""

import pylsl
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCloseEvent, QGuiApplication, QScreen, QShortcut
from PySide6.QtWidgets import QApplication, QComboBox, QWidget

from bci_online.gui.days import sessions_of
from bci_online.gui.stage import Stage
from bci_online.gui.widgets import Send, captioned
from bci_online.session.commands import (
    Note,
    Pause,
)
from bci_online.session.events import Feedback
from bci_online.session.messages import Painted, Scene, View
from bci_online.session.settings import Settings


class ParticipantWindow(Stage):
    """The stage as a window of its own, which Escape closes."""

    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Participant")
        self.setCursor(Qt.CursorShape.BlankCursor)
        QShortcut(Qt.Key.Key_Escape, self).activated.connect(self.close)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit()


class Presenter(QWidget):
    """The choice of the participant's screen. Passes scenes to both stages.

    The participant's window stamps the cues while it is open, and otherwise the stage in the
    operator's window. Whichever it is gets brought back into sight for each trial. Closing the
    participant's window mid-run pauses, and holds back a cue that falls due until Resume.
    """

    needs_inset = Signal()

    def __init__(self, inset: Stage, send: Send) -> None:
        super().__init__()
        self.inset, self.own = inset, ParticipantWindow()
        self.choice = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setLayout(captioned("Participant's scr&een", self.choice))
        self._send = send
        self._view = View(Settings())
        self._due: int | None = None  # the cue that has yet to be stamped
        self._chosen_for: int | None = None
        self.alarmed = False
        self._interrupted = False
        self._held: Scene | None = None
        self._list_screens()
        self.choice.activated.connect(self._place)
        self.own.closed.connect(self._lose_window)
        self.own.painted.connect(self._stamp)
        inset.painted.connect(self._stamp_inset)
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.screenAdded.connect(self._list_screens)
        application.screenRemoved.connect(self._list_screens)

    def show_view(self, view: View) -> None:
        """Open or close the participant's window, as the step and the settings have it."""
        if not view.running or (self._view.paused and not view.paused):
            self._interrupted = False
        if view.folder != self._view.folder:  # once a session, so that no cue waits for the disk
            best = max((one.best_points or 0 for one in sessions_of(view)), default=0)
            self.inset.earlier_best = self.own.earlier_best = best
        self._view = view
        for stage in (self.inset, self.own):
            stage.show_view(view)
        wanted = view.settings.display.screen or (2 if self._watched() else 0)
        if self._in_session() and wanted != self._chosen_for:
            self._chosen_for = wanted
            self.choice.setCurrentIndex(wanted if wanted < self.choice.count() else 0)
        self.setVisible(self._in_session())
        self._place()
        if self._held and not self._interrupted and view.running:
            self.show_scene(self._held)

    def show_scene(self, scene: Scene) -> None:
        """Show a scene on both stages, the participant's first."""
        self._held = scene if self._interrupted and scene.kind == "cue" else None
        if self._held:
            return
        self._due = scene.number if scene.kind == "cue" else None
        if self._watched() and scene.kind in ("cross", "cue"):
            self._bring_into_sight()
        for stage in (self.own, self.inset):
            stage.show_scene(scene)
        if self._gives_cues() and scene.kind == "ready":
            QApplication.beep()
        if not self._watched():
            self._stamp(Painted(scene.number, pylsl.local_clock()))

    def show_feedback(self, feedback: Feedback) -> None:
        """Show feedback on both stages."""
        for stage in (self.own, self.inset):
            stage.show_feedback(feedback)

    def _in_session(self) -> bool:
        return self._view.step in ("cap", "calibration", "feedback")

    def _gives_cues(self) -> bool:
        return self._view.position is None and self._view.settings.markers is None

    def _watched(self) -> bool:
        """Whether a person depends on seeing these cues."""
        return self._gives_cues() and not self._view.simulated

    def _stamp(self, painted: Painted) -> None:
        if painted.number == self._due:
            self._due = None
            self._send(painted)

    def _stamp_inset(self, painted: Painted) -> None:
        if not self.own.isVisible():
            self._stamp(painted)

    def _bring_into_sight(self) -> None:
        window = self.own if self.own.isVisible() else self.window()
        if window.isMinimized():
            window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        if window is self.own:
            window.raise_()
        else:
            self.needs_inset.emit()

    def _list_screens(self) -> None:
        chosen = self.choice.currentData()
        self.choice.clear()
        self.choice.addItem("In this window")
        for number, screen in enumerate(QGuiApplication.screens(), 1):
            size = f"{screen.size().width()} \N{MULTIPLICATION SIGN} {screen.size().height()}"
            self.choice.addItem(f"Full screen {number} ({size})", screen)
            if screen is chosen:
                self.choice.setCurrentIndex(number)
        if self.own.isVisible() and not self.choice.currentIndex():
            self.own.close()

    def _place(self) -> None:
        view, screen = self._view, self.choice.currentData()
        # On the operator's own screen it would cover alarms, and the buttons between runs.
        halted = not view.running or self.own.scene.kind == "paused" or self.alarmed
        in_the_way = self._interrupted or (screen is self.screen() and halted)
        wanted = self._in_session() or (view.step == "result" and self.own.isVisible())
        if not isinstance(screen, QScreen) or not wanted or in_the_way:
            self.own.hide()
        elif not self.own.isVisible() or self.own.screen() is not screen:
            self.own.hide()
            apart = screen is not self.screen()  # then the keyboard stays with the operator
            self.own.setWindowFlag(Qt.WindowType.WindowDoesNotAcceptFocus, apart)
            self.own.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating, apart)
            self.own.setScreen(screen)
            self.own.setGeometry(screen.geometry())
            self.own.showFullScreen()
        if self._due is not None:
            self.inset.update()

    def _lose_window(self) -> None:
        if self._view.running and self._gives_cues():
            self._interrupted = True
            self._send(Note("The participant's window was closed."))
            self._send(Pause())
        else:
            self.choice.setCurrentIndex(0)
