"""The constants of XDF, and of the way that a session is laid out in it."""

from enum import IntEnum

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

RECORDING_FORMAT = 1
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
