"""This program's own recordings, read back as the very inputs that the engine was given."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import ClockOffset, Command, Input, Lost, Marker, Opened, Source
from bci_online.eeg.markers import CueMatcher
from bci_online.errors import UserError
from bci_online.files.study import checked
from bci_online.files.xdf_foreign import XdfRecording
from bci_online.files.xdf_format import (
    CUE_STREAM,
    DECISION_STREAM,
    LOG_STREAM,
    RECORDING_FORMAT,
    SESSION_ELEMENT,
    Tag,
)
from bci_online.files.xdf_reader import XdfFile, batched
from bci_online.session.settings import Settings


class SessionRecording(XdfRecording):
    """An ``eeg.xdf``. ``model_sha256`` identifies the source model that belongs beside it."""

    settings: Settings

    def __init__(self, file: XdfFile) -> None:
        super().__init__(file)
        try:
            header = ElementTree.fromstring(file.header_xml)
            about = json.loads(header.findtext(SESSION_ELEMENT, ""))
            if about["format"] > RECORDING_FORMAT:
                raise UserError(f"{self.path} is from a newer bci-online. Upgrade to read it.")
            self.settings = checked(Settings, about["settings"], self.path)
            self.model_sha256: str | None = about["model_sha256"]
            self.classes: tuple[str, ...] = tuple(about["classes"])
            self.started = header.findtext("datetime", "")
        except (ElementTree.ParseError, ValueError, LookupError, TypeError):
            raise UserError(f"The header of {self.path} is damaged. Use another copy.") from None

    def eeg(self, settings: Settings) -> StreamHeader:
        for number, stream in self.file.streams.items():
            if self._source(number) == "eeg":
                return stream.header
        raise UserError(f"{self.path} ends before its EEG begins. There is nothing to replay.")

    def markers(self, settings: Settings) -> Counter[str]:
        streams = [n for n in self.file.streams if n == CUE_STREAM or self._source(n) == "markers"]
        return Counter(text for stream in streams for *_, text in self.file.markers(stream))

    def inputs(self, settings: Settings, matcher: CueMatcher | None = None) -> Iterator[Input]:
        file = self.file
        self.eeg(settings)
        clocks = {stream: iter(file.clock(stream).tolist()) for stream in file.streams}
        texts = {
            chunk: (stamp, text)
            for stream in file.streams
            if self._source(stream) != "eeg"
            for chunk, stamp, text in file.markers(stream)
        }
        first = True
        for (tag, stream), chunks in groupby(file.chunks, lambda chunk: chunk[:2]):
            source = self._source(stream)
            if tag == Tag.CLOCK_OFFSET:
                yield from (ClockOffset(source, *next(clocks[stream])) for _ in chunks)
            elif source == "eeg" and tag == Tag.STREAM_HEADER:
                yield Opened(file.streams[stream].header, new_run=first)
                first = False
            elif source == "eeg":
                yield from batched(samples for _, samples in file.samples(chunks))
            elif tag == Tag.SAMPLES and stream != DECISION_STREAM:
                for stamp, text in (texts[chunk] for chunk in chunks if chunk in texts):
                    logged = stream == LOG_STREAM
                    yield self._logged(stamp, text) if logged else Marker(stamp, text, source)

    def _source(self, stream: int) -> Source:
        if stream <= DECISION_STREAM:
            return "local"
        return "markers" if self.file.streams[stream].header.sample_format == "string" else "eeg"

    def _logged(self, stamp: float, text: str) -> Input:
        try:
            entry: dict[str, Any] = json.loads(text)
            name = entry["name"]
            return Lost(stamp) if name == "lost" else Command(name, entry["value"], stamp)
        except (ValueError, LookupError, TypeError):
            raise UserError(f"The log in {self.path} is damaged. Use another copy.") from None
