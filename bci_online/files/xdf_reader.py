"""Reading XDF a chunk at a time, in the file's order.

pyxdf loads whole streams, forgets how their chunks were interleaved and misreads a file that ends
inside one. Exact replay needs that order, and long or cut-off recordings need the rest.
"""

import os
import struct
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Samples
from bci_online.eeg.markers import marker_text
from bci_online.errors import UserError
from bci_online.files.xdf_format import BOUNDARY, MAGIC, SAMPLE_TYPES, Tag, stamped_sample

PACKED_SUFFIXES = (".xdfz", ".xdf.gz")
MAX_CHUNK_BYTES = 4 << 30
_MAX_XML_BYTES = 16 << 20
_BOUNDARY_SEARCH_BYTES = 64 << 20
_BATCH_SAMPLES = 4096
_PACKED_BYTES = 1 << 14  # these unpack to 17 MB at most
_GZIP_OR_ZLIB = 47  # pyxdf reads the one, and MATLAB the other


class Chunk(NamedTuple):
    """Where a stream's chunk has its content, after the stream's id."""

    tag: int
    stream: int
    position: int
    size: int


@dataclass
class XdfStream:
    """A stream's header, the places of its samples and its clock measurements."""

    header: StreamHeader
    chunks: list[Chunk] = field(default_factory=list)
    clock: list[Chunk] = field(default_factory=list)


class XdfFile:
    """The index of an XDF file.

    ``cut_off`` counts the bytes after its last whole chunk, and ``unknown`` has the positions of
    chunks of no known kind.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header_xml = ""
        self.streams: dict[int, XdfStream] = {}
        self.chunks: list[Chunk] = []
        self.cut_off = 0
        self.unknown: list[int] = []
        self._data = self._unpacked() if path.name.lower().endswith(PACKED_SUFFIXES) else path
        with self._data.open("rb") as file:
            if file.read(4) != MAGIC:
                raise UserError(f"{path} is not an XDF file, or is empty. Check the path.")
            self._index(file, self._data.stat().st_size)

    def samples(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, Samples]]:
        """Decode chunks of samples, which must be in order. Strings come as bytes objects."""
        last_stamps: dict[int, float] = {}
        with self._data.open("rb") as file:
            for chunk in chunks:
                header = self.streams[chunk.stream].header
                file.seek(chunk.position)
                try:
                    stamps, values = _decode(file.read(chunk.size), header)
                except (IndexError, ValueError, struct.error):
                    raise self._damaged(chunk.position, "samples don't fit their chunk") from None
                if len(stamps):
                    stamps = _deduce(stamps, last_stamps.get(chunk.stream, 0.0), header.rate)
                    last_stamps[chunk.stream] = stamps[-1]
                    yield chunk, Samples(stamps, values)

    def markers(self, stream: int) -> Iterator[tuple[Chunk, float, str]]:
        """Yield each sample of a stream with its raw stamp, as text."""
        for chunk, samples in self.samples(self.streams[stream].chunks):
            for stamp, values in zip(samples.stamps.tolist(), samples.values.tolist(), strict=True):
                yield chunk, stamp, marker_text(values)

    def clock(self, stream: int) -> np.ndarray:
        """Return a stream's clock measurements as rows of the sender's time and the offset."""
        with self._data.open("rb") as file:
            rows = [
                (file.seek(one.position), file.read(16))[1] for one in self.streams[stream].clock
            ]
        return np.frombuffer(b"".join(rows), "<f8").reshape(-1, 2)

    def _unpacked(self) -> Path:
        """Return a plain copy, which lasts as long as this object: reading needs to seek."""
        handle, name = tempfile.mkstemp(prefix="bci-online-", suffix=".xdf")
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
        with os.fdopen(handle, "wb") as plain, self.path.open("rb") as packed:
            while block := unpacker.unused_data or packed.read(_PACKED_BYTES):
                if unpacker.eof:  # gzip allows one part after another
                    unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
                try:
                    plain.write(unpacker.decompress(block))
                except zlib.error as error:
                    raise UserError(
                        f"{self.path} can't be unpacked ({error}). Use another copy or, if it is "
                        "not compressed, end its name in .xdf."
                    ) from None
        return Path(name)

    def _index(self, file: BinaryIO, end: int) -> None:
        position = len(MAGIC)
        while position < end:
            file.seek(position)
            head = file.read(15)
            width = head[0]
            length = int.from_bytes(head[1 : 1 + width], "little")
            start = position + 1 + width
            tag = int.from_bytes(head[1 + width : 3 + width], "little")
            if width not in (1, 4, 8) or length < 2 or start + length > end:
                file.seek(position + len(head))
                if width in (4, 8) and length > MAX_CHUNK_BYTES:
                    raise self._damaged(position, f"a chunk claims to be {length} bytes long")
                rest = file.read(_BOUNDARY_SEARCH_BYTES)
                # A crash leaves the start of one chunk, or zeros, and never a later footer.
                garbled = width not in (1, 4, 8) and any(rest)
                closed = tag != Tag.STREAM_FOOTER and b"</sample_count>" in rest
                if garbled or closed or BOUNDARY in rest:
                    raise self._damaged(position, "a chunk's length is wrong")
                self.cut_off = end - position
                return
            if tag == Tag.FILE_HEADER:
                self.header_xml = self._xml(file, start + 2, length - 2)
            elif tag in (Tag.STREAM_HEADER, Tag.SAMPLES, Tag.CLOCK_OFFSET):
                stream = int.from_bytes(head[3 + width : 7 + width], "little")
                self._add(file, Chunk(tag, stream, start + 6, length - 6))
            elif tag not in (Tag.BOUNDARY, Tag.STREAM_FOOTER):
                self.unknown.append(position)
            position = start + length

    def _add(self, file: BinaryIO, chunk: Chunk) -> None:
        if chunk.size < 0 or (chunk.tag == Tag.CLOCK_OFFSET and chunk.size != 16):
            raise self._damaged(chunk.position, "a chunk's length is wrong")
        if (chunk.tag == Tag.STREAM_HEADER) == (chunk.stream in self.streams):
            raise self._damaged(chunk.position, f"stream {chunk.stream} has no single header")
        if chunk.tag == Tag.STREAM_HEADER:
            header = StreamHeader.from_xml(self._xml(file, chunk.position, chunk.size))
            if header.sample_format not in (*SAMPLE_TYPES, "string"):
                raise self._damaged(chunk.position, f"{header.sample_format!r} is no sample format")
            self.streams[chunk.stream] = XdfStream(header)
        elif chunk.tag == Tag.SAMPLES:
            self.streams[chunk.stream].chunks.append(chunk)
        else:
            self.streams[chunk.stream].clock.append(chunk)
        self.chunks.append(chunk)

    def _xml(self, file: BinaryIO, position: int, size: int) -> str:
        if size > _MAX_XML_BYTES:
            raise self._damaged(position, f"a header claims to be {size} bytes long")
        file.seek(position)
        return file.read(size).decode(errors="replace")

    def _damaged(self, position: int, reason: str) -> UserError:
        return UserError(
            f"{self.path} is damaged at byte {position}: {reason}. Use another copy, or cut the "
            "file off before that byte to read what precedes it."
        )


def batched(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Join small blocks, which are costly to pass on one by one."""
    batch: list[Samples] = []
    size = 0
    for block in blocks:
        batch.append(block)
        size += len(block.stamps)
        if size >= _BATCH_SAMPLES:
            yield Samples.join(batch)
            batch, size = [], 0
    if batch:
        yield Samples.join(batch)


def _number(content: bytes, position: int) -> tuple[int, int]:
    end = position + 1 + content[position]
    return int.from_bytes(content[position + 1 : end], "little"), end


def _decode(content: bytes, header: StreamHeader) -> tuple[np.ndarray, np.ndarray]:
    """Return stamps, NaN where a sample has none, and values."""
    count, position = _number(content, 0)
    n_channels = len(header.channels)
    if count * (1 + n_channels) > len(content):
        raise ValueError
    strings = header.sample_format == "string"
    if not strings:
        layout = stamped_sample(header.sample_format, n_channels)
        if len(content) - position == count * layout.itemsize:
            rows = np.frombuffer(content, layout, offset=position)
            if (rows["stamp_bytes"] == 8).all():
                return rows["stamp"], rows["values"]
    stamps, parts = np.full(count, np.nan), []
    size = 0 if strings else layout["values"].itemsize
    for sample in range(count):
        if content[position] not in (0, 8):
            raise ValueError
        if content[position]:
            (stamps[sample],) = struct.unpack_from("<d", content, position + 1)
            position += 8
        position += 1
        for _ in range(n_channels if strings else 1):
            if strings:
                size, position = _number(content, position)
            parts.append(content[position : position + size])
            position += size
    if position != len(content):
        raise ValueError
    if strings:
        return stamps, np.array(parts, object).reshape(count, n_channels)
    return stamps, np.frombuffer(b"".join(parts), layout["values"].base).reshape(count, n_channels)


def _deduce(stamps: np.ndarray, previous: float, rate: float) -> np.ndarray:
    """Give each sample without a stamp that of the one before, plus one period."""
    if not np.isnan(stamps).any():
        return stamps
    stamps = np.concatenate(([previous], stamps))
    numbers = np.arange(len(stamps))
    stamped = np.maximum.accumulate(np.where(np.isnan(stamps), 0, numbers))
    return (stamps[stamped] + (numbers - stamped) * (1 / rate if rate else 0))[1:]
