"""Small building blocks. All of them show text as plain text, since much of it is the user's."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pyqtgraph as pg
from PySide6 import QtWidgets
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QBoxLayout, QFileDialog, QLabel, QLayout, QMessageBox, QWidget

from bci_online.gui import style
from bci_online.ordering import natural_order

Send = Callable[[object], None]
Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | None  # with its stretch; None is a gap


def label(text: str = "", look: str = "", wrap: bool = False) -> QLabel:
    """Return a label. ``look`` names a rule of the style sheet."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setObjectName(look)
    if wrap:
        widget.setMinimumWidth(1)  # or a long path would widen the window
    return widget


def tell(widget: QLabel, text: str | None) -> None:
    """Show a label while it has something to say."""
    widget.setText(text or "")
    widget.setVisible(bool(text))


def captioned(caption: str, field: QWidget) -> QLayout:
    """Put a caption before a field, which its mnemonic then leads to."""
    text = label(caption)
    text.setBuddy(field)
    return row(text, field)


def button(text: str, action: Callable[[], object], primary: bool = False) -> QtWidgets.QPushButton:
    """Return a button that Space and Enter both press."""
    widget = QtWidgets.QPushButton(text, autoDefault=True)
    widget.setObjectName("primary" if primary else "")
    widget.clicked.connect(lambda: action())
    return widget


def row(*parts: Part) -> QBoxLayout:
    """Lay parts out from left to right."""
    return _filled(QtWidgets.QHBoxLayout(), parts)


def column(*parts: Part) -> QBoxLayout:
    """Lay parts out from top to bottom."""
    return _filled(QtWidgets.QVBoxLayout(), parts)


def _filled(layout: QBoxLayout, parts: Sequence[Part]) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(7)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout


class Card(QtWidgets.QFrame):
    """A white panel with its parts from top to bottom."""

    def __init__(self, *parts: Part) -> None:
        super().__init__()
        self.setObjectName("card")
        layout = column(*parts)
        layout.setContentsMargins(10, 8, 10, 8)
        self.setLayout(layout)


class Table(QtWidgets.QTableWidget):
    """A table whose cells are written only when they change, so that editing goes undisturbed."""

    def __init__(self, *headings: str) -> None:
        super().__init__(0, len(headings))
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setHorizontalHeaderLabels(headings)
        self.setFrameShape(QtWidgets.QFrame.Shape.NoFrame)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.horizontalHeader().setSectionResizeMode(QtWidgets.QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.verticalHeader().hide()

    def put(self, line: int, place: int, text: str) -> QtWidgets.QTableWidgetItem:
        """Write a cell, and return it."""
        if (item := self.item(line, place)) is None:
            self.setItem(line, place, item := QtWidgets.QTableWidgetItem())
        item.setText(text)
        return item


def listing(name: str) -> QtWidgets.QListWidget:
    """Return a list that wraps its lines. ``name`` is for screen readers."""
    widget = QtWidgets.QListWidget()
    widget.setAccessibleName(name)
    widget.setWordWrap(True)
    widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return widget


def plot(across: str, up: str) -> pg.PlotWidget:
    """Return a still plot with these axis titles. pyqtgraph reads HTML: give it no user's text."""
    widget = pg.PlotWidget(background=style.PAPER, enableMenu=False)
    widget.setMouseEnabled(False, False)
    widget.hideButtons()
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setSizePolicy(QtWidgets.QSizePolicy.Policy.Ignored, QtWidgets.QSizePolicy.Policy.Ignored)
    for side, title in (("bottom", across), ("left", up)):
        axis = widget.getAxis(side)
        axis.enableAutoSIPrefix(False)
        axis.setPen(style.LINE)
        axis.setTextPen(style.MUTED)
        axis.setLabel(title)
    return widget


def curve_with_today(
    widget: pg.PlotWidget, dot_size: int
) -> tuple[pg.PlotDataItem, pg.ScatterPlotItem]:
    """Add a line through dots, and a diamond for the present session."""
    pen = {"color": style.BLUE, "width": 2}
    curve = widget.plot(
        pen=pen, symbolBrush=style.BLUE, symbolPen=None, symbolSize=dot_size, antialias=True
    )
    today = pg.ScatterPlotItem(pen=style.INK, brush=style.YELLOW, size=15, symbol="d")
    widget.addItem(today)
    return curve, today


def _box(parent: QWidget, text: str, way_out: QMessageBox.StandardButton) -> QMessageBox:
    box = QMessageBox(parent, text=text, textFormat=Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setDefaultButton(box.addButton(way_out))
    return box


def say(parent: QWidget, text: str) -> None:
    """Open a message. Like every dialog here it doesn't block, so cues and traces go on."""
    _box(parent, text, QMessageBox.StandardButton.Close).open()


def confirm(parent: QWidget, question: str, answer: str, action: Callable[[], object]) -> None:
    """Do something once the operator has agreed. Enter and Escape both decline."""
    box = _box(parent, question, QMessageBox.StandardButton.Cancel)
    box.addButton(answer, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: action())
    box.open()


def choose_files(
    parent: QWidget,
    title: str,
    action: Callable[..., object],
    kinds: str = "",
    folder: Path = Path(),
    mode: QFileDialog.FileMode = QFileDialog.FileMode.ExistingFile,
) -> None:
    """Call ``action`` with each chosen path as an argument. The mode ``AnyFile`` is for saving."""
    dialog = QFileDialog(parent, title, str(folder if folder.is_dir() else Path()), kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(mode)
    if mode == QFileDialog.FileMode.AnyFile:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(kinds.rpartition(".")[2].rstrip(")"))
    dialog.filesSelected.connect(lambda names: action(*map(Path, sorted(names, key=natural_order))))
    dialog.open()


def with_button(field: QWidget, text: str, action: Callable[[], object]) -> QWidget:
    """Return a field with a button beside it, as one row of a form."""
    both = QWidget()
    both.setLayout(row((field, 1), button(text, action)))
    both.setFocusProxy(field)
    return both


def open_outside(path: Path) -> bool:
    """Have the desktop open a file or a folder, and return whether it did."""
    return QDesktopServices.openUrl(QUrl.fromLocalFile(path.resolve()))
