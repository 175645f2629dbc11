"""XDF files that other programs wrote, such as LabRecorder."""

from bisect import bisect
from collections import Counter, deque
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from bci_online.eeg.channels import resolve_labels
from bci_online.eeg.header import StreamHeader, eeg_candidates, listing, several_streams
from bci_online.eeg.inputs import Input, Lost, Marker, Opened, Samples
from bci_online.eeg.markers import CueMatcher, marker_channel, marker_text
from bci_online.eeg.triggers import TriggerReader, trigger_columns
from bci_online.errors import UserError
from bci_online.files.base import Recording, in_time_order
from bci_online.files.cue_source import Sources, by_channel, choose_cues
from bci_online.files.xdf_reader import Chunk, XdfFile, batched
from bci_online.session.commands import Start
from bci_online.session.settings import Settings

_UNIX_TIME = 1e9
_CUES_STEP_BACK_S = 0.5


class XdfRecording(Recording):
    """Any XDF file. Its stamps are put on the recorder's clock, but never dejittered."""

    def __init__(self, file: XdfFile) -> None:
        super().__init__(file.path)
        self.file = file
        self._markers: dict[int, list[Marker]] = {}
        self._codes: dict[tuple[int, int], list[Marker]] = {}
        if file.cut_off:
            self.warn(f"{file.path} ends inside a chunk. All before it is read.")
        if file.unknown:
            self.warn(
                f"{file.path} may be damaged: a chunk of no known kind, at byte {file.unknown[0]}, "
                "is skipped. Samples or markers may be missing there."
            )

    def headers(self) -> list[StreamHeader]:
        return [stream.header for stream in self.file.streams.values()]

    def eeg(self, settings: Settings) -> StreamHeader:
        return self.file.streams[self._eeg_streams(settings.stream)[0]].header

    def markers(self, settings: Settings, matcher: CueMatcher | None = None) -> Counter[str]:
        return Counter(marker.text for marker in self._cue_markers(settings, matcher))

    def inputs(self, settings: Settings, matcher: CueMatcher | None = None) -> Iterator[Input]:
        streams = self._eeg_streams(settings.stream)
        markers = self._cue_markers(settings, matcher)
        self._check_clocks(streams, markers)
        yield from (Opened(self.file.streams[streams[0]].header), Start())
        yield from in_time_order(self._connections(streams), markers)

    def corrected(self, stream: int) -> Iterator[Samples]:
        """Yield a stream's samples, stamped on the recorder's clock."""
        for chunk, samples in self.file.samples(self.file.streams[stream].chunks):
            yield Samples(self._correct(chunk, samples.stamps), samples.values)

    def _connections(self, streams: list[int]) -> Iterator[Input]:
        for stream in streams:
            if stream != streams[0]:
                yield from (Lost(), Opened(self.file.streams[stream].header))
            yield from batched(self.corrected(stream))

    def _eeg_streams(self, name: str | None) -> list[int]:
        """Return the EEG's stream ids: several, in order, if it was reconnected."""
        filled = {n: stream.header for n, stream in self.file.streams.items() if self._span(n)}
        fitting = eeg_candidates(list(filled.values()), name)
        for header in () if fitting else filled.values():
            asked = header.is_called(name) if name else header.kind.casefold() == "eeg"
            if asked and header.sample_format != "string" and not header.rate:
                raise UserError(
                    f"In {self.path}, the stream {header.name!r} declares no sampling rate, and "
                    "decoding needs one. Have its program give the outlet a nominal rate."
                )
        if not fitting:
            empty = [one.header for n, one in self.file.streams.items() if n not in filled]
            raise UserError(
                f"{self.path} has no EEG samples{f' in a stream called {name!r}' if name else ''}. "
                f"Streams with samples: {listing(list(filled.values()))}. Streams without: "
                f"{listing(empty)}. Check that the amplifier was sending, or give another file."
            )
        streams = sorted((n for n, header in filled.items() if header in fitting), key=self._span)
        overlap = any(self._span(a)[1] > self._span(b)[0] + 1 for a, b in pairwise(streams))
        if overlap or len({header.name for header in fitting}) > 1:
            raise several_streams("EEG", "--stream", fitting)
        return streams

    def _marker_streams(self, name: str | None) -> dict[int, list[Marker]]:
        headers = {n: stream.header for n, stream in self.file.streams.items()}
        named = [n for n, one in headers.items() if name and one.is_called(name)]
        if name and not named:
            raise UserError(
                f"{self.path} has no stream called {name!r}, and no such channel in its EEG. "
                f"Give --markers a trigger channel, or one of these: {listing(self.headers())}."
            )
        streams = [n for n in named or headers if not headers[n].is_signal] or named
        for stream in streams - self._markers.keys():
            self._markers[stream] = [
                Marker(stamp, marker_text(values), "markers")
                for samples in self.corrected(stream)
                for stamp, values in zip(
                    samples.stamps.tolist(), samples.values.tolist(), strict=True
                )
            ]
        return {stream: self._markers[stream] for stream in streams}

    def _cue_markers(self, settings: Settings, matcher: CueMatcher | None) -> list[Marker]:
        name, channel = settings.markers, None
        called = [one for one in self.headers() if name and one.is_called(name)]
        in_eeg = name and all(one.is_signal for one in called) and self._triggers(settings)
        if not (called or in_eeg):
            name, channel = marker_channel(name)
        streams = {} if in_eeg else self._marker_streams(name)
        if not matcher:
            return list(chain(*streams.values(), *self._triggers(settings).values()))
        streams = {n: all_ for n, all_ in streams.items() if any(matcher(m.text) for m in all_)}
        headers = [self.file.streams[stream].header for stream in streams]
        spans = sorted(map(self._span, streams))
        overlap = any(a[1] > b[0] for a, b in pairwise(spans))
        if len({(one.name, one.source_id if overlap else "") for one in headers}) > 1:
            raise several_streams("matching marker", "--markers", headers)
        for stream, markers in streams.items():
            cues = [marker.stamp for marker in markers if matcher(marker.text)]
            self._doubt_clocks(self._eeg_streams(settings.stream)[0], stream, cues)
        joined = list(chain(*streams.values()))
        sent = by_channel(headers[0].name, joined, matcher, channel) if headers else {}
        return choose_cues(self.path, sent, lambda: self._triggers(settings), matcher)

    def _triggers(self, settings: Settings) -> Sources:
        """Return the markers in the EEG's trigger channels, or in the one that is named."""
        try:
            streams = self._eeg_streams(settings.stream)
        except UserError:  # its other markers can still be listed
            return {}
        sources: dict[str, list[Marker]] = {}
        for stream in streams:
            header = self.file.streams[stream].header
            labels = resolve_labels(header.labels, settings.labels)
            for column in trigger_columns(header, labels, settings.markers):
                if (stream, column) not in self._codes:
                    read = TriggerReader(header.rate)
                    self._codes[stream, column] = [
                        marker
                        for block in batched(self.corrected(stream))
                        for marker in read(block.stamps, block.values[:, column])
                    ]
                sources.setdefault(labels[column], []).extend(self._codes[stream, column])
        return sources

    def _doubt_clocks(self, eeg: int, markers: int, cues: list[float]) -> None:
        """Warn where the file leaves it open whether the cues are on the EEG's clock."""
        headers = {stream: self.file.streams[stream].header for stream in (eeg, markers)}
        unmeasured = [repr(one.name) for n, one in headers.items() if not self._clocks[n][1]]
        two_hosts = len({one.host for one in headers.values()} - {""}) > 1
        if len(unmeasured) == 1 or (unmeasured and two_hosts):
            self.warn(
                f"{self.path} has no clock offsets for {' and '.join(unmeasured)}. If the EEG and "
                "the markers came from different computers, the cues are misplaced and the score "
                "is wrong. Let the recorder's time probes (UDP) through the firewall."
            )
        if (step := -min(np.diff(cues), default=0)) > _CUES_STEP_BACK_S:
            self.warn(
                f"In {self.path} the cues' time stamps step back by {step:.1f} s or more. Unless "
                "the EEG's clock did the same, later cues are misplaced and the score is wrong."
            )

    def _check_clocks(self, streams: list[int], markers: list[Marker]) -> None:
        start, stop = self._span(streams[0])[0], self._span(streams[-1])[1]
        stamps = [marker.stamp for marker in markers]
        if stamps and start < stop and not any(start - 1 <= stamp <= stop for stamp in stamps):
            unix = (start > _UNIX_TIME) != (stamps[0] > _UNIX_TIME)
            raise UserError(
                f"In {self.path} the EEG runs from {start:.0f} to {stop:.0f} s, but the markers "
                f"from {min(stamps):.0f} to {max(stamps):.0f} s: they are on different clocks"
                f"{', one of them Unix time' if unix else ''}, and the file doesn't say how those "
                "relate. Have both programs stamp with LSL's local_clock(), or record with "
                "`bci-online run`, which re-bases them."
            )

    def _span(self, stream: int) -> tuple[float, ...]:
        """Return a stream's first and last time, or nothing if it has no samples."""
        chunks = self.file.streams[stream].chunks
        if (first := next(self.corrected(stream), None)) is None:
            return ()
        last = deque(self.file.samples(chunks[-1:]))
        if not last or last[0][1].stamps[0] <= 1:  # empty, or its stamps follow from earlier chunks
            last = deque(self.file.samples(chunks), maxlen=1)
        chunk, samples = last[0]
        return first.stamps[0], self._correct(chunk, samples.stamps)[-1]

    @cached_property
    def _clocks(self) -> dict[int, tuple[list[int], list[np.ndarray]]]:
        """Each stream's measurements, split where its clock was reset, and where each part is."""
        clocks = {}
        for number, stream in self.file.streams.items():
            rows = self.file.clock(number)
            jumps = np.abs(np.diff(rows[:, 1])) > 1
            resets = np.flatnonzero(jumps | (np.diff(rows[:, 0]) < 0)) + 1
            parts = [np.ascontiguousarray(part.T) for part in np.split(rows, resets) if len(part)]
            clocks[number] = [stream.clock[row].position for row in resets], parts
        hosts = {number: stream.header.host for number, stream in self.file.streams.items()}
        measured = {hosts[n]: clock for n, clock in clocks.items() if hosts[n] and clock[1]}
        # Streams of one computer share its clock, so one without measurements takes another's.
        return {n: own if own[1] else measured.get(hosts[n], own) for n, own in clocks.items()}

    def _correct(self, chunk: Chunk, stamps: np.ndarray) -> np.ndarray:
        positions, parts = self._clocks[chunk.stream]
        if not parts:
            return stamps
        # A reset is measured a few seconds after it shows in the stamps, so look one part ahead.
        part = bisect(positions, chunk.position)
        times, offsets = min(
            parts[part : part + 2],
            key=lambda one: max(one[0, 0] - stamps[0], stamps[0] - one[0, -1]),
        )
        return stamps + np.interp(stamps, times, offsets)
