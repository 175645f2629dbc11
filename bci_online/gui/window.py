"""The operator's window: shows the page of the current step, and passes messages on."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QLineEdit, QMainWindow, QStackedWidget, QTabWidget, QWidget

from bci_online.gui.actions import ActionBar
from bci_online.gui.cap import CapPage
from bci_online.gui.participant import Presenter
from bci_online.gui.recent import RecentSignal
from bci_online.gui.result import ResultPage
from bci_online.gui.run import RunPage
from bci_online.gui.setup import SetupPage
from bci_online.gui.status import Alarms, Log, Steps, stream_facts
from bci_online.gui.widgets import Send, column, confirm, label, row
from bci_online.gui.wording import reworded
from bci_online.session.events import Feedback
from bci_online.session.messages import Quit, Scene, Streams, Traces, View
from bci_online.session.settings import Settings


class OperatorWindow(QMainWindow):
    """Shows what it `receive`s, and gives what the operator does to ``send``."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self.setWindowTitle("bci-online")
        self.view = View(Settings(), step="opening")
        self._send = send
        self._leaving = False
        self._signal = RecentSignal()
        self.steps, self.alarms = Steps(), Alarms()
        self.setup = SetupPage(send)
        self.cap, self.run = CapPage(self._signal, send), RunPage(self._signal, send)
        self.result = ResultPage()
        self.presenter = Presenter(self.run.stage, send)
        self.log = Log(send)
        self.bar = ActionBar(send, self.cap.dead_in_use)
        self.session = QTabWidget()
        self.session.addTab(self.cap, "Cap chec&k")
        self.session.addTab(self.run, "&Trials")
        self.session.setCornerWidget(self.presenter)
        self.presenter.needs_inset.connect(lambda: self.session.setCurrentWidget(self.run))
        self._centred_setup = QWidget()
        self._centred_setup.setLayout(row(None, (column((self.setup, 1000), None), 1000), None))
        self._opening = label("Opening…", "figure")
        self._opening.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages = QStackedWidget()
        for page in (self._opening, self._centred_setup, self.session, self.result):
            self._pages.addWidget(page)
        self.setCentralWidget(body := QWidget())
        body.setLayout(
            layout := column(self.steps, self.alarms, (self._pages, 1), self.log, self.bar)
        )
        layout.setContentsMargins(10, 8, 10, 0)
        self.facts = label("", "muted")
        self.facts.setContentsMargins(8, 0, 0, 0)
        self.facts.setMinimumWidth(1)
        self.statusBar().addWidget(self.facts, 1)
        self._show_step(self.view)

    def receive(self, message: object) -> None:
        """Show one of the host's messages."""
        match message:
            case Traces():
                self._signal.extend(message)
                for page in (self.cap, self.run):
                    page.traces.plot.advance()
            case Feedback():
                self.presenter.show_feedback(message)
                self.run.show_feedback(message)
            case Scene():
                self.presenter.show_scene(message)
            case Streams():
                self.setup.live.show_streams(message)
            case View():
                self._show_view(reworded(message, self.setup.replaying))

    def _show_view(self, view: View) -> None:
        before, self.view = self.view, view
        suggested = self.bar.suggested
        if view.step == "setup":
            self.setup.show_view(view)
        if view.step == "result":
            self.result.show_view(view)
        self._show_step(view)
        if (view.step, view.running) != (before.step, before.running):
            self._turn_page(before, view)
        if view.step != before.step or self.bar.suggested is not suggested:
            self._focus_next_action()

    def _show_step(self, view: View) -> None:
        self.alarms.show_view(view)
        self.presenter.alarmed = not self.alarms.isHidden()
        for part in (self.steps, self.cap, self.run, self.presenter, self.log, self.bar):
            part.show_view(view)
        self.facts.setText(stream_facts(view))
        pages = {"setup": self._centred_setup, "opening": self._opening, "result": self.result}
        self._pages.setCurrentWidget(pages.get(view.step, self.session))
        self.log.setVisible(view.step not in ("setup", "opening"))
        self.bar.setVisible(view.step != "setup")

    def _turn_page(self, before: View, view: View) -> None:
        self.session.setCurrentWidget(self.cap if view.step == "cap" else self.run)
        if view.step in ("setup", "opening"):
            self._signal.reset()
        if view.step == "setup":
            if before.step == "result":
                self.setup.live.next_participant()
            self.setup.live.look_at_folder()

    def _focus_next_action(self) -> None:
        targets = {"setup": self.setup.live.participant, "result": self.result.report}
        target = targets.get(self.view.step, self.bar.suggested)
        focused = self.focusWidget()
        typing = isinstance(focused, QLineEdit) and focused.isVisible()
        if target and not typing:
            target.setFocus()

    def leave(self) -> None:
        """Close without asking."""
        self._leaving = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        view = self.view
        if not self._leaving and view.position is None and view.step in ("calibration", "feedback"):
            event.ignore()
            question = "The session is under way. End it and quit? Everything so far is saved."
            confirm(self, question, "&Save and quit", self.leave)
        else:
            self.presenter.own.hide()
            self.setup.tools.job.stop()
            self._send(Quit())
