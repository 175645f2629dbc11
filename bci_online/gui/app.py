"""The windows' process."""

import contextlib
from multiprocessing.connection import Connection

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication

from bci_online.gui import style
from bci_online.gui.window import OperatorWindow
from bci_online.session.messages import Quit

_POLL_MS = 8
_MESSAGES_A_POLL = 200  # a backlog must not keep the window from painting


class Link(QObject):
    """An operator's window on one end of a connection. Emits ``ended`` when the host is gone."""

    ended = Signal()

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self._quitting = False
        self.window = OperatorWindow(self._send)
        # Polling is the one way to wait for a pipe that Qt has on Windows too.
        self._timer = QTimer(self, interval=_POLL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    def _send(self, message: object) -> None:
        self._quitting |= isinstance(message, Quit)
        with contextlib.suppress(OSError):  # the next poll finds that the host is gone
            self._connection.send(message)

    def _poll(self) -> None:
        for _ in range(_MESSAGES_A_POLL):
            try:
                if not self._connection.poll():
                    return
                message = self._connection.recv()
            except (EOFError, OSError):
                self._timer.stop()
                self.window.leave()
                self.ended.emit()
                return
            if not self._quitting:
                self.window.receive(message)


def new_application() -> QApplication:
    """Return an application that outlives its windows, until the host has saved everything."""
    application = QApplication(["bci-online"])
    application.setQuitOnLastWindowClosed(False)
    style.apply(application)
    return application


def main(connection: Connection) -> None:
    """Show the windows until the host closes the connection."""
    application = new_application()
    link = Link(connection)
    link.ended.connect(application.exit)
    link.window.resize(application.primaryScreen().availableSize())
    link.window.showMaximized()
    application.exec()
