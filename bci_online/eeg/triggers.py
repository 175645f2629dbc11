"""Trigger channels as markers, the same in a file and live."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Marker

_TRIGGER = re.compile(
    r"(trig(ger)?s?|trg|stim?|status|markers?|mrk|events?)[ _-]?(channel|\d*)", re.IGNORECASE
)
_SETTLED_SAMPLES, _SETTLED_S = 3, 0.004
_LONGEST_CHANGE_S = 2.0  # a channel that settles no sooner carries no codes
_LARGE = 128  # a channel that begins this far from zero is at rest there
_CODE_BITS = 0xFFFF  # BioSemi keeps the amplifier's state in the higher bits
_WHOLE = 0.02  # what a file's quantisation may add to a whole number


def is_trigger(label: str) -> bool:
    """Whether this is what amplifiers call a trigger channel, or its type."""
    return bool(_TRIGGER.fullmatch(label.strip()))


def trigger_columns(header: StreamHeader, labels: Sequence[str], name: str | None) -> list[int]:
    """Return the channel called ``name`` or, if it is the stream's or None, every trigger."""
    names = [
        (label.casefold(), channel.label.strip().casefold())
        for label, channel in zip(labels, header.channels, strict=True)
    ]
    if name and not header.is_called(name):
        return [column for column, both in enumerate(names) if name.casefold() in both]
    return [
        column
        for column, channel in enumerate(header.channels)
        if any(map(is_trigger, (channel.kind, *names[column])))
    ]


class TriggerReader:
    """Gives one marker for each code that a channel settles on, stamped where the change began.

    A pulse too short to settle gives its highest code. Chunking changes nothing.
    """

    def __init__(self, rate: float) -> None:
        self._settling = max(_SETTLED_SAMPLES, math.ceil(_SETTLED_S * rate))
        self._longest = self._settling + math.ceil(_LONGEST_CHANGE_S * rate)
        self._level: int | None = None
        self._rest = 0
        self._stamps = self._values = np.empty(0)  # since it left that level

    def __call__(self, stamps: np.ndarray, values: np.ndarray) -> list[Marker]:
        """Take the channel's next samples, and return the markers that they complete."""
        finite = np.isfinite(values)
        stamps = np.concatenate((self._stamps, stamps[finite]))
        values = np.concatenate((self._values, values[finite]))
        levels = np.rint(values)
        edges = np.flatnonzero(np.diff(levels, prepend=np.nan, append=np.nan) != 0).tolist()
        markers: list[Marker] = []
        left_at = 0
        for start, stop in pairwise(edges if len(levels) else ()):
            unmoved = start == left_at and levels[start] == self._level
            if not unmoved and stop - start < self._settling:
                continue
            if not unmoved:
                end = start + self._settling
                change = slice(max(left_at, end - self._longest), end)
                markers += self._settle(stamps[change], values[change])
            left_at = stop
        left_at = max(left_at, len(values) - self._longest)
        self._stamps, self._values = stamps[left_at:], values[left_at:]
        return markers

    def _settle(self, stamps: np.ndarray, values: np.ndarray) -> Iterator[Marker]:
        """Take the samples of a change, which end on the new level."""
        before, level = self._level, round(values[-1])
        if before is None:
            before = level if abs(level) >= _LARGE else 0
            self._rest = _low_bits(before)
        if _low_bits(level) == 0:
            self._rest = 0
        self._level = level
        away = np.abs(values - before)
        rings = np.abs(values - np.rint(values)).max() > _WHOLE or (values < before).any()
        if self._code(level) == self._code(before) == 0:
            plateau = values[away >= away.max() / 2]
            level = round(np.median(plateau) if rings else values[away.argmax()])
        if (code := self._code(level)) not in (0, self._code(before)):
            began = away >= (abs(level - before) if rings else 1) / 2
            yield Marker(float(stamps[began.argmax()]), str(code), "markers")

    def _code(self, level: int) -> int:
        """Return a level's code, which is either added to the resting value or replaces it."""
        level = _low_bits(level)
        return level - self._rest if level >= self._rest else level


def _low_bits(level: int) -> int:
    return level & _CODE_BITS if abs(level) > _CODE_BITS else level
