"""``--send``: decisions, selections, feedback and the state, by UDP, OSC or a serial port."""

import json
import queue
import socket
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

from bci_online.devices.decisions import content_of
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.session.events import Event, Feedback, Notice, Pulse, StateChanged, Trial
from bci_online.session.settings import Settings
from bci_online.session.state import State

Message = dict[str, Any]
Report = Callable[[Notice], None]  # from any thread
_BACKLOG = 64
_STALE_S = 0.5  # a command that has waited this long must no longer move anything
_RETRY_S = 1.0
_QUIET_S = 5.0  # without a failure, after which the next one is news


class Sender:
    """Sends only while a run is active and samples arrive. Otherwise it says that it is stopped."""

    def __init__(self, settings: Settings, classes: Sequence[str], report: Report) -> None:
        self._classes, self._self_paced = classes, settings.self_paced
        self._lines = [_open(url, classes, _Complaint(url, report)) for url in settings.send]
        self._state, self._receiving = State.CAP_CHECK, True

    def __call__(self, event: Event) -> None:
        if isinstance(event, StateChanged):
            self._state = event.state
        elif isinstance(event, Pulse):
            self._receiving = event.receiving
        if message := self._message(event):
            for line in self._lines:
                line.send(message)
        if self._state is State.OVER:
            while self._lines:
                self._lines.pop().close()

    def _message(self, event: Event) -> Message | None:
        running = self._state is State.RUNNING and self._receiving
        if isinstance(event, StateChanged | Pulse):
            return {"type": "state", "state": "running" if running else "stopped"}
        if not running:
            return None
        if isinstance(event, Feedback):
            evidence = {} if event.held else dict(zip(self._classes, event.evidence, strict=True))
            return {"type": "feedback", "held": event.held, "evidence": evidence}
        if not (content := content_of(event, self._classes, self._self_paced)):
            return None
        if isinstance(event, Trial) and event.status is not TrialStatus.OK:
            content |= {"prediction": None, "probabilities": {}}
        return {"type": "decision" if isinstance(event, Trial) else "selection", **content}


class _Complaint:
    """Reports a receiver's trouble when it begins, and not with every message."""

    def __init__(self, url: str, report: Report) -> None:
        self._url, self._report, self._last = url, report, -_QUIET_S

    def __call__(self, cause: object) -> None:
        last, self._last = self._last, time.monotonic()
        if self._last - last > _QUIET_S:
            self._report(Notice(f"{self._url} takes no messages ({cause}). Check that receiver."))


class _Datagrams:
    """A socket that never blocks. Its host is looked up once."""

    def __init__(self, parts: SplitResult, complain: _Complaint) -> None:
        if not (parts.hostname and parts.port):
            raise ValueError("it needs a host and a port")
        found = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_DGRAM)
        # localhost has two addresses, and most receivers listen on IPv4's alone.
        family, kind, _, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        self._socket, self._complain = socket.socket(family, kind), complain
        self._socket.setblocking(False)
        self._socket.connect(address)  # so that the system tells when nobody listens
        self._encode = _osc if parts.scheme == "osc" else _json
        self._encode({"type": "state", "state": "stopped"})  # imports what it needs now

    def send(self, message: Message) -> None:
        for _ in range(2):  # an earlier datagram's error takes the place of the first try
            try:
                self._socket.send(self._encode(message))
                return
            except OSError as error:
                self._complain(error.strerror)

    def close(self) -> None:
        self._socket.close()


class _SerialLine:
    """A port with a thread of its own, which a slow or unplugged device may hold up."""

    def __init__(self, parts: SplitResult, classes: Sequence[str], complain: _Complaint) -> None:
        import serial

        options = dict(parse_qsl(parts.query))
        baud = int(options.pop("baud", 115_200))
        if unknown := set(options) - set(classes):
            raise ValueError(f"{', '.join(unknown)} is neither baud nor a class")
        self._bytes = {name: bytes([int(value)]) for name, value in options.items()}
        self._port = serial.Serial(parts.netloc + parts.path, baud, write_timeout=_STALE_S)
        self._queue: queue.Queue[tuple[float, bytes] | None] = queue.Queue()
        self._complain = complain
        self._thread = threading.Thread(target=self._write_on, name="serial", daemon=True)
        self._thread.start()

    def send(self, message: Message) -> None:
        content = self._bytes.get(message.get("prediction", "")) if self._bytes else _json(message)
        if message.get("state") == "stopped":  # nothing that waits may come before it, or after
            with self._queue.mutex:
                self._queue.queue.clear()
        # Another feedback follows soon, so a slow line keeps its room for commands.
        room = 1 if message["type"] == "feedback" else _BACKLOG
        if content and self._queue.qsize() < room:
            self._queue.put((time.monotonic(), content))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(2 * _STALE_S)

    def _write_on(self) -> None:
        while entry := self._queue.get():
            try:
                if not self._port.is_open:
                    self._port.open()
                if time.monotonic() - entry[0] > _STALE_S:
                    self._complain("it is too slow")
                else:
                    self._port.write(entry[1])
            except OSError as error:
                self._complain(error)
                self._port.close()
                time.sleep(_RETRY_S)
        self._port.close()


def _open(url: str, classes: Sequence[str], complain: _Complaint) -> _Datagrams | _SerialLine:
    try:
        parts = urlsplit(url)
        if parts.scheme == "serial":
            return _SerialLine(parts, classes, complain)
        if parts.scheme in ("udp", "osc"):
            return _Datagrams(parts, complain)
        raise ValueError("its kind is unknown")
    except (OSError, ValueError) as error:
        raise UserError(
            f"Nothing can be sent to {url}: {error}. Give --send udp://HOST:PORT, osc://HOST:PORT "
            "or serial://PORT?baud=N."
        ) from None


def _json(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _osc(message: Message) -> bytes:
    """Return the values in their order, with a table's spread out and null as empty text."""
    from pythonosc.osc_message_builder import build_msg

    kind, *values = message.values()
    flat = [
        one for value in values for one in (value.values() if isinstance(value, dict) else [value])
    ]
    plain = [str(one or "") if one is None or isinstance(one, str) else one for one in flat]
    return build_msg(f"/bci/{kind}", plain).dgram
