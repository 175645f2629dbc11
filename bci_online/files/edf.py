"""The start times of an EDF+D or BDF+D file's records, which MNE ignores."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bci_online.errors import UserError

Annotation = tuple[float, float, str]  # onset, duration, text
_ANNOTATION = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\0]*)\0")
_BLOCK = 256  # bytes of header for the file, and for each signal
_BEFORE_SAMPLE_COUNTS = 216  # of each signal's


class Records(NamedTuple):
    """When each record starts, and the annotations, in seconds from the first record."""

    starts: np.ndarray
    annotations: list[Annotation]


def discontinuous_records(path: Path) -> Records | None:
    """Return the records of a file that may have pauses, and None for any other."""
    if path.suffix.lower() not in (".edf", ".bdf"):
        return None
    with path.open("rb") as file:
        head = file.read(_BLOCK)
        if head[192:197] not in (b"EDF+D", b"BDF+D"):
            return None
        n_signals = int(head[252:256])
        signals = file.read(_BLOCK * n_signals)
    counts = np.frombuffer(signals, "S8", n_signals, _BEFORE_SAMPLE_COUNTS * n_signals).astype(int)
    edges = np.cumsum([0, *counts]) * (3 if head[0] == 0xFF else 2)
    labels = np.frombuffer(signals, "S16", n_signals)
    noted = [row for row, label in enumerate(labels) if b"DF Annotations" in label]
    body = np.memmap(path, np.uint8, "r", offset=_BLOCK * (n_signals + 1))
    starts: list[float] = []
    annotations: list[Annotation] = []
    for record in body[: len(body) - len(body) % edges[-1]].reshape(-1, edges[-1]):
        content = b"".join(record[edges[row] : edges[row + 1]].tobytes() + b"\0" for row in noted)
        start = _ANNOTATION.match(content)
        if not start or (starts and float(start[1]) <= starts[-1]):
            raise UserError(
                f"{path} is damaged: it has pauses (EDF+D), but record {len(starts) + 1} has no "
                "valid start time, so cues can't be placed. Use another copy, or export it again."
            )
        starts.append(float(start[1]))
        annotations += [
            (float(onset) - starts[0], float(duration or 0), text.decode(errors="replace"))
            for onset, duration, texts in _ANNOTATION.findall(content)
            for text in filter(None, texts.split(b"\x14"))
        ]
    return Records(np.array(starts) - starts[:1], annotations)
