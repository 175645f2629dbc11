"""This program's own recordings, read back as the very inputs that the engine was given."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import ClockOffset, Input, Lost, Marker, Opened, Sender
from bci_online.eeg.markers import BASELINE_END, FEEDBACK, TRIAL_END, CueMatcher, cue_codes
from bci_online.errors import UserError
from bci_online.files import xdf_format as xdf
from bci_online.files.study import checked
from bci_online.files.xdf_foreign import XdfRecording
from bci_online.files.xdf_reader import XdfFile, batched
from bci_online.session.commands import NAMES, EndRun, Start
from bci_online.session.settings import Settings

_COMMANDS = {name: kind for kind, name in NAMES.items()}


class SessionRecording(XdfRecording):
    """An ``eeg.xdf``. ``model_sha256`` identifies the source model that belongs beside it."""

    settings: Settings

    def __init__(self, file: XdfFile) -> None:
        super().__init__(file)
        try:
            header = ElementTree.fromstring(file.header_xml)
            about = json.loads(header.findtext(xdf.SESSION_ELEMENT, ""))
            if about["format"] > xdf.RECORDING_FORMAT:
                raise UserError(f"{self.path} is from a newer bci-online. Upgrade to read it.")
            self.format: int = about["format"]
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

    def markers(self, settings: Settings, matcher: CueMatcher | None = None) -> Counter[str]:
        streams = [
            n for n in self.file.streams if n == xdf.CUE_STREAM or self._source(n) == "markers"
        ]
        return Counter(text for stream in streams for *_, text in self.file.markers(stream))

    def cued_classes(self, settings: Settings) -> tuple[str, ...]:
        return self.classes

    def inputs(self, settings: Settings, matcher: CueMatcher | None = None) -> Iterator[Input]:
        return _from_format_1(self._inputs(), self.settings) if self.format == 1 else self._inputs()

    def _inputs(self) -> Iterator[Input]:
        file = self.file
        self.eeg(self.settings)
        clocks = {stream: iter(file.clock(stream).tolist()) for stream in file.streams}
        texts = {
            chunk: (stamp, text)
            for stream in file.streams
            if self._source(stream) != "eeg"
            for chunk, stamp, text in file.markers(stream)
        }
        cues = {str(code): name for name, code in cue_codes(self.classes).items()}
        opened: Opened | None = None
        for (tag, stream), chunks in groupby(file.chunks, lambda chunk: chunk[:2]):
            source = self._source(stream)
            if tag == xdf.Tag.CLOCK_OFFSET:
                yield from (ClockOffset(source, *next(clocks[stream])) for _ in chunks)
            elif source == "eeg" and tag == xdf.Tag.STREAM_HEADER:
                opened = Opened(file.streams[stream].header)
                yield opened
            elif source == "eeg":
                yield from batched(samples for _, samples in file.samples(chunks))
            elif tag == xdf.Tag.SAMPLES and stream != xdf.DECISION_STREAM:
                for stamp, text in (texts[chunk] for chunk in chunks if chunk in texts):
                    if stream == xdf.LOG_STREAM:
                        yield self._logged(stamp, text, opened)
                    else:
                        cue = cues.get(text) if stream == xdf.CUE_STREAM else None
                        yield Marker(stamp, text, source, cue)

    def _source(self, stream: int) -> Sender:
        if stream <= xdf.DECISION_STREAM:
            return "local"
        return "markers" if self.file.streams[stream].header.sample_format == "string" else "eeg"

    def _logged(self, stamp: float, text: str, opened: Opened | None) -> Input:
        try:
            entry: dict[str, Any] = json.loads(text)
            if entry["name"] == "lost":
                return Lost(stamp)
            if entry["name"] == "back" and opened:
                return opened
            values = [] if entry["value"] is None else [entry["value"]]
            return _COMMANDS[entry["name"]](*values, stamp=stamp)
        except (ValueError, LookupError, TypeError):
            raise UserError(f"The log in {self.path} is damaged. Use another copy.") from None


def _from_format_1(inputs: Iterable[Input], settings: Settings) -> Iterator[Input]:
    """Add what format 1 left unsaid: where runs end and begin, and where feedback begins."""
    if settings.markers:
        yield Start()
    for item in inputs:
        if isinstance(item, Start):
            yield EndRun(stamp=item.stamp)
        yield item
        if settings.self_paced and isinstance(item, Marker) and item.sender == "local":
            ended = item.text in (str(BASELINE_END), str(TRIAL_END))
            yield from [Marker(item.stamp, str(FEEDBACK))] if ended else []
