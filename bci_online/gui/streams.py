"""The choice of an amplifier: an LSL stream in sight, or a board to open directly."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout

from bci_online.devices.boards import serial_ports
from bci_online.eeg.header import StreamHeader, eeg_candidates
from bci_online.gui.fields import BoardChoice, CapChoice, suggest, suggesting
from bci_online.gui.widgets import Card, button, label, listing, row
from bci_online.session.settings import Settings


def handle(stream: StreamHeader, among: Sequence[StreamHeader]) -> str:
    """Return what the settings call a stream: its name, or its source id if it has a namesake."""
    namesakes = sum(other.is_called(stream.name) for other in among) > 1
    return stream.source_id if namesakes and stream.source_id else stream.name


class AmplifierCard(Card):
    """Keeps the operator's choice while streams come and go."""

    changed = Signal()

    def __init__(self) -> None:
        self.items = listing("EEG streams")
        self.items.setSpacing(3)
        self._advice = label("", "muted", wrap=True)
        self.board = BoardChoice("By its LSL stream", "Directly: ")
        self.port = suggesting("or its serial number, if it needs one")
        self._ports = row((self.port, 1), button("Look again", self._list_ports))
        self.cap = CapChoice("As the amplifier names it")
        self._form = QFormLayout(verticalSpacing=9)
        self._form.addRow("&Amplifier", self.board)
        self._form.addRow("Port", self._ports)
        self._form.addRow("Cap", self.cap)
        super().__init__(
            label("EEG", "heading"), self._form, (self.items, 1000), self._advice, None
        )
        self._streams: Sequence[StreamHeader] = ()
        self._wanted: str | None = None
        self.items.itemSelectionChanged.connect(self._advise)
        self.board.currentIndexChanged.connect(self._suit_board)
        self._suit_board()

    @property
    def ready(self) -> bool:
        """Whether an amplifier is chosen."""
        return bool(self.board.currentData() or self._selected())

    def table(self) -> dict[str, Any]:
        """Return the choice, as settings."""
        board, stream = self.board.currentData(), self._selected()
        name = handle(stream, self._streams) if stream else self._wanted
        return {
            "stream": None if board else name,
            "board": board,
            "port": (self.port.currentText().strip() or None) if board else None,
            "cap": self.cap.currentData(),
        }

    def fill(self, settings: Settings) -> None:
        """Show these settings. Their stream is chosen now, or when it appears."""
        self.board.select(settings.board)
        self.port.setEditText(settings.port or "")
        self.cap.select(settings.cap)
        if settings.stream:
            self._wanted = settings.stream
            self.items.clearSelection()
            self.show_streams(self._streams)

    def show_streams(self, streams: Sequence[StreamHeader]) -> None:
        """List these streams. The only one that fits is chosen at once."""
        before = self._selected()
        if before:  # should it vanish, a neighbour's amplifier must not take its place
            self._wanted = before.source_id or before.name
        self.items.clear()
        self._streams = streams
        for stream in streams:
            facts = [f"{len(stream.channels)} channels", f"{stream.rate:g} Hz", stream.kind]
            facts += [f"on {stream.host}"] * bool(stream.host) + ["SIMULATED"] * stream.simulated
            title = " / ".join(dict.fromkeys((stream.name, handle(stream, streams))))
            self.items.addItem(f"{title}\n{', '.join(filter(None, facts))}")
        fitting = [before] if before in streams else eeg_candidates(streams, self._wanted)
        if len(fitting) == 1:
            self.items.setCurrentRow(streams.index(fitting[0]))
        self._advise()

    def _selected(self) -> StreamHeader | None:
        return next((self._streams[each.row()] for each in self.items.selectedIndexes()), None)

    def _suit_board(self) -> None:
        direct = bool(self.board.currentData())
        self._form.setRowVisible(self._ports, direct)
        self.items.setVisible(not direct)
        if direct:
            self._list_ports()
        self._advise()

    def _list_ports(self) -> None:
        suggest(self.port, list(serial_ports()))

    def _advise(self) -> None:
        stream = self._selected()
        if self.board.currentData():
            advice = "Switch it on, and close any other program that uses it."
        elif not self._streams:
            advice = "Looking for streams… Start your amplifier's LSL connector."
        elif stream and stream.simulated:
            advice = "A simulated participant follows the cues only with Publish, in More settings."
        else:
            advice = "" if stream else "Choose your amplifier."
        self._advice.setText(advice)
        self.changed.emit()
