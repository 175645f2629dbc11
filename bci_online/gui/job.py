"""Running one of the program's commands from the window."""

import re
import sys
from collections.abc import Callable, Mapping

from PySide6.QtCore import QProcess, QProcessEnvironment
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit, QProgressBar

from bci_online.gui.widgets import Card, button, label, row, tell
from bci_online.gui.wording import in_window
from bci_online.runtime.progress import AS_LINES

_PROGRESS = re.compile(r"[A-Z][a-z ]+: (\d+) of (\d+)")


class JobCard(Card):
    """A command's progress and messages. It has its own process, so Cancel always works."""

    def __init__(self, busy: Callable[[bool], None]) -> None:
        self.state = label("Nothing is running.", "heading", wrap=True)
        self.bar = QProgressBar()
        self.bar.hide()
        self.cancel = button("&Cancel", self.stop)
        self.cancel.setEnabled(False)
        self.output = QPlainTextEdit(readOnly=True, maximumBlockCount=2000)
        self.output.setAccessibleName("Messages")
        self.output.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.error = label("", "alarm", wrap=True)
        self.error.hide()
        super().__init__(row((self.state, 1), self.cancel), self.bar, (self.output, 1), self.error)
        self._busy = busy
        self._process = QProcess(self)
        environment = QProcessEnvironment.systemEnvironment()
        for name, value in {AS_LINES: "1", "PYTHONIOENCODING": "utf-8"}.items():
            environment.insert(name, value)
        self._process.setProcessEnvironment(environment)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self._finished)
        self._process.errorOccurred.connect(self._failed)

    def run(
        self,
        title: str,
        arguments: list[str],
        controls: Mapping[str, str],
        done: Callable[[], object],
    ) -> None:
        """Start a command, and call ``done`` if it succeeds. ``controls`` stand for its flags."""
        self._title, self._controls, self._done, self._cancelled = title, controls, done, False
        self.output.clear()
        self.bar.setRange(0, 0)
        self._show(f"{title}…", running=True)
        # With -P, no file in the data folder is imported as code.
        self._process.start(sys.executable, ["-P", "-m", "bci_online", *arguments])

    def stop(self) -> None:
        """End the command now, if one is running."""
        self._cancelled = True
        self._process.kill()
        self._process.waitForFinished()

    def _show(self, state: str, running: bool, error: str = "") -> None:
        self.state.setText(state)
        self.bar.setVisible(running)
        self.cancel.setEnabled(running)
        tell(self.error, in_window(error, self._controls)[-700:])
        self._busy(running)

    def _read(self) -> None:
        while self._process.canReadLine():
            line = bytes(self._process.readLine().data()).decode(errors="replace").rstrip()
            if progress := _PROGRESS.fullmatch(line):
                done, total = map(int, progress.groups())
                self.bar.setRange(0, total if done < total else 0)  # other work follows
                self.bar.setValue(done)
                self.bar.setFormat(line)
            else:
                self.output.appendPlainText(in_window(line, self._controls))

    def _failed(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._show(f"{self._title} failed.", False, self._process.errorString())

    def _finished(self, code: int, status: QProcess.ExitStatus) -> None:
        complaint = bytes(self._process.readAllStandardError().data()).decode(errors="replace")
        if self._cancelled:
            self._show(f"{self._title} was cancelled.", False)
        elif code or status != QProcess.ExitStatus.NormalExit:
            cause = re.split(r"^Error: ", complaint, flags=re.M)[-1].strip()
            self._show(f"{self._title} failed.", False, cause or "It ended without a message.")
        else:
            self._show(f"{self._title} is done.", False)
            self._done()
