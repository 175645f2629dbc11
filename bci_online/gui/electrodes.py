"""The list of channels, where the operator names them and drops bad ones."""

import json
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFileDialog, QInputDialog, QTableWidgetItem, QWidget

from bci_online.atomic import write_atomically
from bci_online.errors import UserError
from bci_online.files.caps import CAPS
from bci_online.files.study import load_settings
from bci_online.gui import style
from bci_online.gui.widgets import (
    Card,
    Send,
    Table,
    button,
    choose_files,
    column,
    confirm,
    label,
    row,
    say,
)
from bci_online.session.commands import (
    Drop,
    Relabel,
)
from bci_online.session.messages import View
from bci_online.session.settings import Settings

NAME, STATE, DECODE = range(3)
_CAP_FILES = "Cap files (*.toml)"


class Electrodes(Card):
    """A row per channel. Edits go to the host, and show once its next view has them."""

    def __init__(self, send: Send) -> None:
        self.table = Table("Name", "State", "Decode")
        self.table.setAccessibleName("Channels")
        self.table.verticalHeader().show()
        triggers = Table.EditTrigger
        self.table.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self._tools = QWidget()
        advice = "Untick an electrode to drop it. Double-click a name to change it."
        files = row(button("L&oad cap…", self._ask_load), button("Sa&ve cap…", self._ask_save))
        naming = button("Name all channe&ls…", self._ask_names)
        self._tools.setLayout(column(label(advice, "muted", wrap=True), naming, files))
        super().__init__(label("Channels", "heading"), (self.table, 1), self._tools)
        self._send = send
        self._view = View(Settings())
        self._shown: object = None
        self.table.itemChanged.connect(self._edited)

    def show_states(self, view: View, states: tuple[str, ...]) -> None:
        """Show the channels."""
        self._view = view
        shown = (view.labels, view.used, view.dropped, states, view.position is None)
        if shown == self._shown:
            return
        self._shown = shown
        self.table.setRowCount(len(view.labels))
        plain = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        live = view.position is None  # a replay repeats what was done then
        self._tools.setVisible(live)
        editable = plain | Qt.ItemFlag.ItemIsEditable if live else plain
        checkable = plain | Qt.ItemFlag.ItemIsUserCheckable if live else plain
        with QSignalBlocker(self.table):
            for line, (name, state) in enumerate(zip(view.labels, states, strict=True)):
                self.table.put(line, NAME, name).setFlags(editable)
                word, fill, ink = style.STATES[state]
                cell = self.table.put(line, STATE, word)
                cell.setFlags(plain)
                cell.setBackground(QColor(fill))
                cell.setForeground(QColor(ink))
                dropped = name in view.dropped
                choice = dropped or name in view.used
                tick = Qt.CheckState.Unchecked if dropped else Qt.CheckState.Checked
                cell = self.table.put(line, DECODE, ("no" if dropped else "yes") if choice else "")
                cell.setFlags(checkable if choice else plain)
                cell.setData(Qt.ItemDataRole.CheckStateRole, tick if choice else None)

    def _edited(self, item: QTableWidgetItem) -> None:
        self._shown = None  # so that a change which the host refuses is undone
        # Read from the table, which also holds edits that the host has yet to confirm.
        cells = [self.table.item(line, item.column()) for line in range(self.table.rowCount())]
        if item.column() == NAME:
            self._name([cell.text() for cell in cells if cell])
        else:
            dropped = [
                name
                for name, cell in zip(self._view.labels, cells, strict=True)
                if cell and cell.text() and cell.checkState() == Qt.CheckState.Unchecked
            ]
            self._send(Drop(dropped))

    def _name(self, names: list[str]) -> None:
        command = Relabel([name.strip() for name in names])
        if self._view.step == "cap":
            self._send(command)
        else:
            question = "New names need a new calibration. Give up the present one?"
            confirm(self, question, "&Rename", lambda: self._send(command))

    def _ask_names(self) -> None:
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Name all channels")
        dialog.setLabelText("The channels' names in the amplifier's order, such as C3, Cz, C4:")
        dialog.setTextValue(", ".join(self._view.labels).rstrip(", "))
        dialog.textValueSelected.connect(
            lambda text: self._name(text.split(",") if "," in text else text.split())
        )
        dialog.resize(700, 0)
        dialog.open()

    def _ask_load(self) -> None:
        choose_files(self, "Load a cap file", self._load, _CAP_FILES, CAPS)

    def _ask_save(self) -> None:
        mode = QFileDialog.FileMode.AnyFile
        choose_files(self, "Save the cap file", self._save, _CAP_FILES, mode=mode)

    def _load(self, path: Path) -> None:
        try:
            if not (labels := load_settings(path, {}).labels):
                raise UserError(f'{path} names no channels. Add a line labels = ["C3", "C4"].')
            self._name(list(labels))
        except UserError as error:
            say(self, str(error))

    def _save(self, path: Path) -> None:
        names = json.dumps(self._view.labels, ensure_ascii=False)
        text = f"# A cap: its channels in the amplifier's order.\nlabels = {names}\n"
        try:
            write_atomically(path, text.encode())
        except OSError as error:
            say(self, f"{path} could not be written: {error.strerror}. Choose another folder.")
