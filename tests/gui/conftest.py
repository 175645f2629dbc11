import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QFileDialog, QLineEdit, QMessageBox

from bci_online.gui import style
from bci_online.gui.window import OperatorWindow


class Operator:
    """Uses a window as a person would: by what is in sight, and by what it says."""

    def __init__(self, qtbot, window):
        self.qtbot, self.window = qtbot, window
        window.resize(1366, 700)
        window.show()
        qtbot.waitExposed(window)

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=90_000)

    def shown(self, kind, within=None):
        return [each for each in (within or self.window).findChildren(kind) if each.isVisible()]

    def buttons(self, within=None):
        found = self.shown(QAbstractButton, within)
        return {each.text().replace("&", ""): each for each in found if each.isEnabled()}

    def press(self, text, within=None):
        self.wait(lambda: text in self.buttons(within))
        self.qtbot.keyClick(self.buttons(within)[text], Qt.Key.Key_Space)

    def answer(self, text):
        (box,) = self.shown(QMessageBox)
        question = box.text()
        self.press(text, box)
        return question

    def enter(self, field, text):
        field.selectAll()
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)

    def choose_file(self, path):
        (dialog,) = self.shown(QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def toggle_electrode(self, name):
        table = self.window.cap.electrodes.table
        table.setCurrentCell(self.window.view.labels.index(name), 2)
        self.qtbot.keyClick(table, Qt.Key.Key_Space)


@pytest.fixture(autouse=True)
def own_preferences(tmp_path_factory, monkeypatch):
    """No test reads or changes the data folder that the user chose."""
    folder = tmp_path_factory.mktemp("preferences")
    monkeypatch.setattr("click.get_app_dir", lambda name: str(folder))


@pytest.fixture
def operate(qapp, qtbot):
    """Returns the operator of a window, which is closed after the test."""
    if not qapp.styleSheet():
        style.apply(qapp)
    windows = []

    def operate(window):
        windows.append(window)
        return Operator(qtbot, window)

    yield operate
    for window in windows:
        window.leave()
        window.presenter.own.deleteLater()
        window.deleteLater()


@pytest.fixture
def sent():
    return []


@pytest.fixture
def user(operate, sent):
    return operate(OperatorWindow(sent.append))
