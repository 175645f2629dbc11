"""What a shortcut starts: the window, with no console to write to."""

import contextlib
import sys
import traceback
from pathlib import Path

import click

from bci_online.cli import main as command_line
from bci_online.runtime.windows import has_display

_LOG = "window.log"


def main() -> None:
    """Open the window from ``bci-online`` in the user's home. Show a failure in a box."""
    try:
        home = Path.home() / "bci-online"  # a shortcut starts wherever the system likes
        home.mkdir(exist_ok=True)
        with (
            contextlib.chdir(home),
            Path(_LOG).open("w", buffering=1, encoding="utf-8") as log,
            contextlib.redirect_stdout(log),
            contextlib.redirect_stderr(log),
        ):
            command_line([], standalone_mode=False)
    except click.ClickException as error:
        _fail(error.format_message())
    except Exception:
        _fail(traceback.format_exc())


def _fail(text: str) -> None:
    if has_display():
        from PySide6.QtCore import Qt
        from PySide6.QtWidgets import QApplication, QMessageBox

        _application = QApplication.instance() or QApplication([])
        box = QMessageBox(QMessageBox.Icon.Critical, "BCI Online", text)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.exec()
    sys.exit(text)
