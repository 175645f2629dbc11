"""Writing a live session to XDF as it happens."""

import contextlib
import json
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import astuple
from datetime import datetime
from pathlib import Path

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import ClockOffset, Command, Input, Lost, Marker, Opened, Samples
from bci_online.files import xdf_format as xdf
from bci_online.session.commands import NAMES
from bci_online.session.events import Notice
from bci_online.session.settings import Settings

_FLUSH_S = 0.25
_FLUSHES_PER_SYNC = 2
_FLUSHES_PER_BOUNDARY = 40
# Encoded chunks, samples still to be joined, or the id and format of a new EEG stream.
_Part = bytes | list[Samples] | tuple[int, str]
logger = logging.getLogger(__name__)


class Recorder:
    """Keeps every input, in the order in which it hands them on to the engine.

    `put` only takes note, from any thread. A thread of its own does the writing, so a slow disk
    delays no decision. What a full disk refuses stays in memory, and is tried again.
    """

    def __init__(
        self,
        path: Path,
        settings: Settings,
        classes: Sequence[str],
        model_sha256: str | None,
        hand_on: Callable[[Input | Notice], None],
        now: float,
    ) -> None:
        self.path = path
        self._hand_on = hand_on
        self._lock = threading.Lock()
        self._pending: list[_Part] = []
        self._tallies: dict[int, tuple[float, float, int]] = {}  # first stamp, last stamp, count
        self._streams = {"local": xdf.CUE_STREAM}
        self._header: StreamHeader | None = None
        self._writing = (0, "")  # the EEG's id and format, as far as the writing has got
        self._failing = False
        self._closing = threading.Event()
        self._file = path.open("xb", buffering=0)
        about = {
            "format": xdf.RECORDING_FORMAT,
            "settings": settings.model_dump(mode="json"),
            "classes": list(classes),
            "model_sha256": model_sha256,
        }
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        self._unwritten = bytearray(
            xdf.file_header(datetime=started, **{xdf.SESSION_ELEMENT: json.dumps(about)})
        )
        for name, kind in (("log", "Log"), ("markers", "Markers"), ("decisions", "Decisions")):
            stream = self._add_stream(xdf.text_stream_xml(f"bci-online-{name}", kind))
            self._pending.append(xdf.clock_offset(stream, now, 0.0))
        self._thread = threading.Thread(target=self._write_on, name="recorder", daemon=True)
        self._thread.start()

    def put(self, item: Input) -> None:
        """Record an input and hand it on, as one step."""
        with self._lock:
            match item:
                case Samples(stamps):
                    self._count(self._streams["eeg"], stamps[0], stamps[-1], len(stamps))
                    if self._pending and isinstance(self._pending[-1], list):
                        self._pending[-1].append(item)
                    else:
                        self._pending.append([item])
                case Opened(header) if header == self._header:
                    # The stream goes on, since EEGLAB would import only the first of two.
                    last = self._tallies[xdf.LOG_STREAM][1]
                    self._text(xdf.LOG_STREAM, last, json.dumps({"name": "back"}))
                case Opened(header):
                    self._header = header
                    self._streams["eeg"] = self._add_stream(header.xml)
                    self._pending.append((self._streams["eeg"], header.sample_format))
                case ClockOffset(source, stamp, offset):
                    self._pending.append(xdf.clock_offset(self._streams[source], stamp, offset))
                case Marker(stamp, text, source):
                    self._text(self._streams[source], stamp, text)
                case Command():
                    stamp, *values = astuple(item)
                    entry = {"name": NAMES[type(item)], "value": values[0] if values else None}
                    self._text(xdf.LOG_STREAM, stamp, json.dumps(entry))
                case Lost(stamp):
                    self._text(xdf.LOG_STREAM, stamp, json.dumps({"name": "lost"}))
            self._hand_on(item)

    def open_markers(self, header: StreamHeader) -> None:
        """Begin a stream for the markers that another program sends."""
        with self._lock:
            xml = xdf.text_stream_xml(header.name, header.kind, header.source_id)
            self._streams["markers"] = self._add_stream(xml)

    def put_decision(self, stamp: float, text: str) -> None:
        """Record a decision."""
        with self._lock:
            self._text(xdf.DECISION_STREAM, stamp, text)

    @property
    def whole(self) -> bool:
        """Whether the disk has taken all that it was given."""
        return not self._failing

    def close(self) -> None:
        """Write what is left. If the disk refuses, put a whole copy in the temporary folder."""
        with self._lock:
            for stream, tally in self._tallies.items():
                self._pending.append(xdf.stream_footer(stream, *tally))
        self._closing.set()
        self._thread.join()
        with contextlib.suppress(OSError):
            self._file.close()
        if self._unwritten:
            self._hand_on(Notice(f"{self.path} is incomplete. {self._rescue()}", "error"))

    def _rescue(self) -> str:
        try:
            rescue = Path(tempfile.mkdtemp(prefix="bci-online-")) / self.path.name
            with Path(shutil.copy(self.path, rescue)).open("ab") as file:
                file.write(self._unwritten)
        except OSError:
            return f"Its last {len(self._unwritten)} bytes could not be written anywhere."
        return f"All of it is in {rescue}."

    def _add_stream(self, xml: str) -> int:
        stream = len(self._tallies) + 1
        self._tallies[stream] = (0.0, 0.0, 0)
        self._pending.append(xdf.stream_header(stream, xml))
        return stream

    def _text(self, stream: int, stamp: float, text: str) -> None:
        self._count(stream, stamp, stamp, 1)
        self._pending.append(xdf.text_sample(stream, stamp, text))

    def _count(self, stream: int, first: float, last: float, count: int) -> None:
        earliest, _, before = self._tallies[stream]
        self._tallies[stream] = (earliest if before else first, last, before + count)

    def _write_on(self) -> None:
        flushes, closing = 0, False
        while not closing:
            closing = self._closing.wait(_FLUSH_S if flushes else 0)
            flushes += 1
            with self._lock:
                pending, self._pending = self._pending, []
            for part in pending:
                try:
                    self._encode(part)
                except Exception as error:
                    logger.exception("Encoding failed")
                    self._hand_on(Notice(f"Some samples could not be recorded: {error!r}", "error"))
            if flushes % _FLUSHES_PER_BOUNDARY == 0:
                self._unwritten += xdf.boundary()
            self._write(sync=closing or flushes % _FLUSHES_PER_SYNC == 0)

    def _encode(self, part: _Part) -> None:
        if isinstance(part, tuple):
            self._writing = part
        elif isinstance(part, list):
            samples = Samples.join(part)
            self._unwritten += xdf.numeric_samples(*self._writing, samples.stamps, samples.values)
        else:
            self._unwritten += part

    def _write(self, sync: bool) -> None:
        try:
            while self._unwritten:
                del self._unwritten[: self._file.write(self._unwritten)]
            if sync:
                os.fsync(self._file.fileno())
        except OSError as error:
            if not self._failing:
                self._hand_on(
                    Notice(
                        f"The recording can't be written: {error.strerror}. It is being kept in "
                        f"memory. Free some space on the disk of {self.path.parent} now.",
                        "error",
                    )
                )
            self._failing = True
        else:
            if self._failing:
                self._hand_on(Notice("The recording is on disk again, with nothing lost.", "info"))
            self._failing = False
