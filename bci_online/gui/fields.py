"""Fields that more than one form has."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtWidgets import QComboBox

from bci_online.devices.boards import board_names
from bci_online.files.caps import cap_names
from bci_online.gui.widgets import choose_files

_USUAL_CLASSES = ("left, right", "left, rest", "right, rest", "left, right, feet, tongue")


class Choice(QComboBox):
    """One of some values, each with the text that stands for it. ``unset`` stands for None."""

    def __init__(self, texts: Mapping[str, str], unset: str = "") -> None:
        super().__init__(minimumContentsLength=16)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        if unset:
            self.addItem(unset)
        for value, text in texts.items():
            self.addItem(text, value)

    def select(self, value: str | None) -> None:
        """Show a value, adding it to the list if need be."""
        if value and self.findData(value) < 0:
            self.insertItem(1, Path(value).name, value)
        self.setCurrentIndex(self.findData(value) if value else 0)


class BoardChoice(Choice):
    """BrainFlow's boards. Without BrainFlow, a few that lead to the message on installing it."""

    def __init__(self, unset: str, prefix: str = "") -> None:
        names = board_names() or ["cyton", "cyton-daisy", "unicorn"]
        super().__init__({name: prefix + name for name in names}, unset)


class CapChoice(Choice):
    """The bundled caps, and any cap file."""

    def __init__(self, unset: str) -> None:
        super().__init__({name: name for name in cap_names()}, unset)
        self.addItem("A cap file…")
        self.activated.connect(self._activated)

    def _activated(self, index: int) -> None:
        if index == self.count() - 1:
            self.select(None)  # stays if the dialog is cancelled
            kinds = "Cap files (*.toml)"
            choose_files(self, "Choose a cap", lambda path: self.select(str(path)), kinds)


def suggesting(placeholder: str, suggestions: Sequence[str] = ()) -> QComboBox:
    """Return an empty field to type in, with a list to pick from. It never completes a word."""
    box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(12)
    box.setCompleter(None)  # type: ignore[arg-type]
    if line := box.lineEdit():
        line.setPlaceholderText(placeholder)
    suggest(box, suggestions)
    return box


def suggest(box: QComboBox, suggestions: Sequence[str]) -> None:
    """Replace a field's list, and keep what is typed."""
    typed, blocked = box.currentText(), box.blockSignals(True)
    box.clear()
    box.addItems(suggestions)
    box.setCurrentIndex(-1)
    box.setEditText(typed)
    box.blockSignals(blocked)


def classes_field(placeholder: str) -> QComboBox:
    """Return a field for the names of classes."""
    return suggesting(placeholder, _USUAL_CLASSES)
