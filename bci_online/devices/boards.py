"""Amplifiers that are read directly, by way of BrainFlow."""

import contextlib
import logging
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
from pylsl import local_clock

from bci_online.devices.input_source import InputSource
from bci_online.eeg.counter import PacketCounter, SampleClock
from bci_online.eeg.header import PLAYED_SOURCE, SIMULATED_SOURCE, StreamHeader
from bci_online.eeg.inputs import ClockOffset, Lost, Opened, Samples
from bci_online.errors import UserError
from bci_online.files.board_layout import Board, board_called, brainflow, known_boards
from bci_online.files.xdf_format import eeg_stream_xml
from bci_online.ordering import natural_order
from bci_online.session.events import Notice

PLAYBACK = "playback:"
# Each counter's step and modulus. Other boards count packets of several samples, or are untried.
_COUNTERS = {
    "cyton": (1, 256),
    "cyton-daisy": (2, 256),
    "synthetic": (1, 256),
    "unicorn": (1, None),
}
_NEED_A_PORT = ("cyton", "cyton-daisy", "ganglion")
_POLL_S = 0.005
_STALL_S = 0.8  # a Cyton's dongle may deliver only twice a second
_LOST_S = 3.0
_RETRY_S = 1.0
_BUFFER_S = 300
_LOSS_NOTICE_EVERY_S = 30.0
logger = logging.getLogger(__name__)


def board_names() -> list[str]:
    """Return what ``--board`` takes. It is empty if BrainFlow is missing, or doesn't load."""
    try:
        return sorted(name for name in known_boards() if "wifi" not in name)
    except UserError:
        return []


def serial_ports() -> list[str]:
    """Return this computer's serial ports, such as COM3, those on USB first."""
    from serial.tools.list_ports import comports  # on Windows, this loads system libraries

    ports = sorted(comports(), key=lambda port: (port.vid is None, natural_order(port.device)))
    return [port.device for port in ports]


def port_parameters(board: Board, port: str | None) -> dict[str, str]:
    """Return BrainFlow's parameter for a serial port, a Bluetooth address or a serial number."""
    if "wifi" in board.name:
        raise UserError(f"{board.name} is on Wi-Fi, so it needs its maker's LSL connector.")
    if port and re.fullmatch(r"com\d+", port, re.IGNORECASE):
        return {"serial_port": port.upper()}
    if port and port.startswith("/"):
        return {"serial_port": port}
    if board.name in _NEED_A_PORT:
        raise UserError(
            f"{board.name} needs its dongle's serial port, with --port. "
            f"This computer has {', '.join(serial_ports()) or 'none: plug the dongle in'}."
        )
    if port and re.fullmatch(r"(\w\w:){5}\w\w", port):
        return {"mac_address": port}
    return {"serial_number": port} if port else {}


class BoardReceiver(InputSource):
    """One board and its thread. Making one connects; `start` begins receiving.

    ``playback:NAME`` sends the file ``port``, which BrainFlow wrote for that board, once.
    """

    def __init__(self, name: str, port: str | None) -> None:
        super().__init__("eeg")
        library = brainflow()
        self._plays = name.lower().startswith(PLAYBACK)
        self.board = board = board_called(name[len(PLAYBACK) :] if self._plays else name)
        parameters = library.BrainFlowInputParams()
        if self._plays:
            if not (port and Path(port).is_file()):
                raise UserError(f"{name} needs a file that BrainFlow wrote, with --port.")
            parameters.file, parameters.master_board = port, board.number
            number, source_id = library.BoardIds.PLAYBACK_FILE_BOARD.value, PLAYED_SOURCE
        else:
            vars(parameters).update(port_parameters(board, port))
            number = board.number
            source_id = SIMULATED_SOURCE if board.name == "synthetic" else "brainflow"
        xml = eeg_stream_xml(board.name, board.rate, board.labels, source_id)
        self.header = StreamHeader.from_xml(xml)
        self._n_lost, self._loss_notice_due = 0, 0.0
        self._failure = library.BrainFlowError
        self._shim: Any = library.BoardShim(number, parameters)
        try:
            self._shim.prepare_session()
        except self._failure as error:
            self._shim = None
            raise UserError(
                f"The board {name}{f' at {port}' if port else ''} can't be opened ({error}). "
                "Switch it on, check --port, and close any other program that uses it."
            ) from None

    def stop(self) -> None:
        super().stop()
        if self._shim:
            self._release()
        self._shim = None  # collected later, it would close the next session's board

    def _release(self) -> None:
        with contextlib.suppress(self._failure):
            self._shim.release_session()

    def _run(self) -> None:
        self._open()
        while True:
            try:
                self._receive()
            except Exception as error:
                if self.link != "lost":
                    logger.exception("Receiving from the board failed")
                    self._notify(Notice(f"Receiving from the board failed: {error}.", "error"))
            if self._stopping.is_set():
                return
            if self.link != "lost":
                self.link = "lost"
                self._recorder.put(Lost(local_clock()))
                self._notify(Notice("The board is lost. Waiting for it to return."))
            self._release()
            if self._plays or self._stopping.wait(_RETRY_S):
                return

    def _open(self) -> None:
        self._clock = SampleClock(self.board.rate)
        counts = _COUNTERS.get(self.board.name)
        self._counter = PacketCounter(*counts) if counts else None
        self._number = -1
        self._recorder.put(Opened(self.header))
        self._recorder.put(ClockOffset("eeg", local_clock(), 0.0))

    def _receive(self) -> None:
        """Record until told to stop, or until the board has fallen silent: it raises no error."""
        if not self._shim.is_prepared():
            self._shim.prepare_session()
        self._shim.start_stream(round(_BUFFER_S * self.board.rate))
        heard_at = local_clock()
        while not self._stopping.is_set():
            time.sleep(_POLL_S)  # on Windows, waiting on an event takes 16 ms at least
            if self._pull():
                heard_at = local_clock()
            elif (silence := local_clock() - heard_at) > _LOST_S:
                return
            elif silence > _STALL_S and self.link == "ok":
                self.link = "stalled"
                self._notify(Notice("No samples are arriving. Check the amplifier."))
        self._pull()

    def _pull(self) -> bool:
        if not self._shim.get_board_data_count():
            return False
        rows, now = self._shim.get_board_data().T, local_clock()
        if self.link == "lost":
            self._open()
        if self.link != "ok":
            self.link = "ok"
            self._notify(Notice("Samples are arriving again.", "info"))
        if self._counter:
            numbers = self._counter(rows[:, self.board.counter])
        else:
            numbers = self._number + 1 + np.arange(len(rows))
        self._note_losses(int(numbers[-1]) - self._number - len(rows), now)
        self._number = int(numbers[-1])
        self._recorder.put(Samples(self._clock(numbers, now), rows[:, self.board.eeg]))
        return True

    def _note_losses(self, count: int, now: float) -> None:
        self._n_lost += count
        if count and now >= self._loss_notice_due:
            self._loss_notice_due = now + _LOSS_NOTICE_EVERY_S
            text = f"By its counter, the board has lost {self._n_lost} of its samples so far."
            self._notify(Notice(f"{text} Check its battery, and bring its receiver closer."))
