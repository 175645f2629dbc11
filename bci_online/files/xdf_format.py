"""The layout of XDF and of a session in it, and the encoding of its chunks."""

import struct
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any
from xml.etree import ElementTree

import numpy as np

MAGIC = b"XDF:"
BOUNDARY = bytes.fromhex("43A546DCCBF5410FB30ED5467383CBE4")
SAMPLE_TYPES = {
    "int8": "<i1",
    "int16": "<i2",
    "int32": "<i4",
    "int64": "<i8",
    "float32": "<f4",
    "double64": "<f8",
}

RECORDING_FORMAT = 2
SESSION_ELEMENT = "bci_online"  # in the file header: JSON of the format version and the settings
LOG_STREAM, CUE_STREAM, DECISION_STREAM = 1, 2, 3  # further ids are received streams


class Tag(IntEnum):
    """The kinds of chunk."""

    FILE_HEADER = 1
    STREAM_HEADER = 2
    SAMPLES = 3
    CLOCK_OFFSET = 4
    BOUNDARY = 5
    STREAM_FOOTER = 6


def stamped_sample(sample_format: str, n_channels: int) -> np.dtype:
    """Return the layout of a numeric sample that has its own time stamp."""
    values = ("values", SAMPLE_TYPES[sample_format], (n_channels,))
    return np.dtype([("stamp_bytes", "u1"), ("stamp", "<f8"), values])


def info_xml(fields: Mapping[str, Any]) -> str:
    """Return an ``<info>`` document with one element per field."""
    info = ElementTree.Element("info")
    for tag, text in fields.items():
        ElementTree.SubElement(info, tag).text = str(text)
    return ElementTree.tostring(info, "unicode")


def text_stream_xml(name: str, kind: str, source_id: str = "") -> str:
    """Return the header of an irregular stream of single strings."""
    layout = {"channel_count": 1, "nominal_srate": 0, "channel_format": "string"}
    return info_xml({"name": name, "type": kind, **layout, "source_id": source_id})


def eeg_stream_xml(name: str, rate: float, labels: Sequence[str], source_id: str) -> str:
    """Return the header of a stream of EEG in microvolts."""
    layout = {"channel_count": len(labels), "nominal_srate": rate, "channel_format": "double64"}
    fields = {"name": name, "type": "EEG", **layout, "source_id": source_id}
    info = ElementTree.fromstring(info_xml(fields))
    channels = ElementTree.SubElement(ElementTree.SubElement(info, "desc"), "channels")
    for label in labels:
        channel = ElementTree.SubElement(channels, "channel")
        for tag, text in (("label", label), ("unit", "microvolts"), ("type", "EEG")):
            ElementTree.SubElement(channel, tag).text = text
    return ElementTree.tostring(info, "unicode")


def file_header(**fields: str) -> bytes:
    """Return the start of a file."""
    return MAGIC + _chunk(Tag.FILE_HEADER, info_xml({"version": "1.0", **fields}).encode())


def stream_header(stream: int, xml: str) -> bytes:
    """Return the chunk that introduces a stream."""
    return _stream_chunk(Tag.STREAM_HEADER, stream, xml.encode())


def numeric_samples(
    stream: int, sample_format: str, stamps: np.ndarray, values: np.ndarray
) -> bytes:
    """Return a chunk of samples, shape (n_times, n_channels), each with its stamp."""
    rows = np.empty(len(stamps), stamped_sample(sample_format, values.shape[1]))
    rows["stamp_bytes"], rows["stamp"], rows["values"] = 8, stamps, values
    return _stream_chunk(Tag.SAMPLES, stream, _number(len(rows)) + rows.tobytes())


def text_sample(stream: int, stamp: float, text: str) -> bytes:
    """Return a chunk of one string."""
    encoded = text.encode(errors="replace")
    sample = struct.pack("<Bd", 8, stamp) + _number(len(encoded)) + encoded
    return _stream_chunk(Tag.SAMPLES, stream, _number(1) + sample)


def clock_offset(stream: int, stamp: float, offset: float) -> bytes:
    """Return the chunk of one clock measurement."""
    return _stream_chunk(Tag.CLOCK_OFFSET, stream, struct.pack("<dd", stamp, offset))


def boundary() -> bytes:
    """Return the chunk that readers resynchronise on."""
    return _chunk(Tag.BOUNDARY, BOUNDARY)


def stream_footer(stream: int, first: float, last: float, count: int) -> bytes:
    """Return the chunk that closes a stream."""
    xml = info_xml({"first_timestamp": first, "last_timestamp": last, "sample_count": count})
    return _stream_chunk(Tag.STREAM_FOOTER, stream, xml.encode())


def _number(value: int) -> bytes:
    return struct.pack("<BB", 1, value) if value < 256 else struct.pack("<BI", 4, value)


def _chunk(tag: Tag, content: bytes) -> bytes:
    return _number(len(content) + 2) + struct.pack("<H", tag) + content


def _stream_chunk(tag: Tag, stream: int, content: bytes) -> bytes:
    return _chunk(tag, struct.pack("<I", stream) + content)
