"""The one key that stops everything."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent, QWindow

STOP_KEY, STOP_KEY_NAME = Qt.Key.Key_F12, "F12"


class StopKey(QObject):
    """Hears the key in whichever window has the keyboard. A dialog would block a shortcut."""

    def __init__(self, parent: QObject, stop: Callable[[], None]) -> None:
        super().__init__(parent)
        self._stop = stop
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.focusWindowChanged.connect(self._listen)

    def _listen(self, window: QWindow | None) -> None:
        if window:
            window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.key() != STOP_KEY:
            return False
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            self._stop()
        return True
