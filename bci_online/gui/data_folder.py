"""The line that says where the data go."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from bci_online.desktop import add_shortcut
from bci_online.errors import UserError
from bci_online.files.data_folder import enter_folder, remembered_folder
from bci_online.gui.widgets import button, choose_files, label, row, say


class DataFolderBar(QWidget):
    """Emits ``moved`` with the new folder, once this process works in it."""

    moved = Signal(Path)

    def __init__(self) -> None:
        super().__init__()
        self.path = label("", "muted", wrap=True)
        shortcut = button("Add a desktop shortcut", self._add_shortcut)
        self.setLayout(row(button("Data &folder…", self._ask), (self.path, 1), shortcut))
        self._show_folder()

    def _show_folder(self) -> None:
        remembered = remembered_folder()
        gone = remembered is not None and not remembered.is_dir()
        warning = f"{remembered} is not there, so data go to " * gone
        self.path.setText(f"{warning}{Path.cwd()}")
        self.path.setObjectName("caution" if gone else "muted")
        self.path.style().polish(self.path)

    def _ask(self) -> None:
        mode = QFileDialog.FileMode.Directory
        choose_files(self, "Choose the data folder", self._enter, mode=mode)

    def _enter(self, folder: Path) -> None:
        try:
            enter_folder(folder)
        except UserError as error:
            say(self, str(error))
            return
        self._show_folder()
        self.moved.emit(Path.cwd())

    def _add_shortcut(self) -> None:
        try:
            say(self, f"The shortcut is {add_shortcut()}.")
        except (UserError, OSError) as error:
            say(self, str(error))
