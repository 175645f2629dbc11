"""Matching markers to classes as a person would."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

# GDF codes, which the built-in protocol sends.
TRIAL_START, CROSS, FEEDBACK, TRIAL_END = 768, 786, 781, 800
BASELINE_START, BASELINE_END, SESSION_END = 32775, 32776, 1010
REST = "rest"  # the class that asks for no imagery
CUE_CODES = {"left": 769, "right": 770, "feet": 771, "tongue": 772}
_SPELLINGS = {
    "left": ("left_hand", "OVTK_GDF_Left"),
    "right": ("right_hand", "OVTK_GDF_Right"),
    "feet": ("foot", "both_feet", "OVTK_GDF_Foot"),
    "tongue": ("OVTK_GDF_Tongue",),
}
_FIRST_FREE_CODE = 900  # GDF assigns nothing here
_BRAINVISION = re.compile(r"(?:stimulus/ ?)?s ?(\d+)")
_WHOLE_NUMBER = re.compile(r"\+?0*(\d+?)(?:\.0*)?")
_NUMBERED_CHANNEL = re.compile(r"(.+):([1-9]\d{0,3})")
_LARGEST_COUNT = 255  # a code up to this could be the number of a block or a trial
CHANNEL_SEPARATOR = "\t"  # between the values of a marker that is several channels wide


def marker_text(values: Iterable[Any]) -> str:
    """Return one sample of a marker stream, of any format and width, as text."""
    return CHANNEL_SEPARATOR.join(
        value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for value in values
    )


def marker_channel(name: str | None) -> tuple[str | None, int | None]:
    """Split ``Cues:2`` into the stream's name and the index of its second channel."""
    parts = _NUMBERED_CHANNEL.fullmatch(name or "")
    return (parts[1], int(parts[2]) - 1) if parts else (name, None)


@lru_cache(1024)
def marker_key(text: str) -> str:
    """Return what is left of a marker without its case, spacing, padding and file-format prefix."""
    key = " ".join(text.replace("\0", " ").casefold().split()).removeprefix("comment/")
    if number := _BRAINVISION.fullmatch(key):
        key = number[1]
    if number := _WHOLE_NUMBER.fullmatch(key := key.removeprefix("stimulus/")):
        return number[1]
    return re.sub(r"(?<=[a-z])[ _-](?=[a-z])", "", key)


def usual_class(name: str) -> str:
    """Return ``left`` for ``left_hand``, ``769`` and so on, and any other name as it is."""
    key = marker_key(name)
    for usual, code in CUE_CODES.items():
        if key in map(marker_key, (usual, str(code), *_SPELLINGS[usual])):
            return usual
    return name


def cue_codes(classes: Sequence[str]) -> dict[str, int]:
    """Return the marker that the built-in protocol sends for each class."""
    return {
        name: CUE_CODES.get(usual_class(name), _FIRST_FREE_CODE + index)
        for index, name in enumerate(classes)
    }


def parse_events(events: str | Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """Read ``left=T1,right=T2``, or a table of the same, into the markers of each class.

    A marker may hold commas (``left=switch,3,0,2,right=...``), and a class may be named twice.
    """
    if isinstance(events, str):
        parts = [part.partition("=") for part in re.split(r",(?=[^,=]*=)", events.strip(" ,"))]
        pairs = [(name, marker) for name, _, marker in parts]
    else:
        pairs = [
            (name, str(marker))
            for name, markers in events.items()
            for marker in (markers if isinstance(markers, list | tuple) else [markers])
        ]
    parsed: dict[str, tuple[str, ...]] = {}
    owners: dict[str, str] = {}
    for name, marker in ((name.strip(), marker.strip()) for name, marker in pairs):
        if not name or not marker:
            raise ValueError("write class=marker pairs, such as left=T1,right=T2")
        if owners.setdefault(marker_key(marker), name) != name:
            raise ValueError(f"the marker {marker} is given to two classes")
        parsed[name] = (*parsed.get(name, ()), marker)
    return parsed


class CueMatcher:
    """Tells which class a marker cues. A class without ``events`` takes its usual spellings."""

    def __init__(self, classes: Sequence[str], events: Mapping[str, Sequence[str]]) -> None:
        named = {marker_key(usual_class(name)): name for name in classes}
        self.unknown = [name for name in events if marker_key(usual_class(name)) not in named]
        self._given = {
            marker_key(marker): named[marker_key(usual_class(name))]
            for name, markers in events.items()
            if name not in self.unknown
            for marker in markers
        }
        self._usual = {key: name for key, name in named.items() if name not in self._given.values()}
        self._named = named
        self.classes = tuple(classes)

    def __call__(self, text: str) -> str | None:
        parts = dict.fromkeys((text, *text.split(CHANNEL_SEPARATOR)))
        return next(filter(None, map(self.whole, parts)), None)

    def whole(self, text: str) -> str | None:
        """Return the class of a marker, without looking at its channels one by one."""
        return self._given.get(marker_key(text)) or self._usual.get(marker_key(usual_class(text)))

    def named(self, cued: str) -> str | None:
        """Return the class that the built-in protocol cued, perhaps under another spelling."""
        return self._named.get(marker_key(usual_class(cued)))


class CueChannel:
    """Matches markers as they arrive, so that only one of their channels makes cues.

    Unless that ``channel`` is given, all that could be it must agree. From the first marker on
    which they don't, it is ``ambiguous`` and nothing is a cue.
    """

    def __init__(self, matcher: CueMatcher, channel: int | None) -> None:
        self._matcher, self._channel = matcher, channel
        self._possible: set[int] = set()
        self.ambiguous = False

    def __call__(self, text: str) -> str | None:
        parts = text.split(CHANNEL_SEPARATOR)
        if (label := self._matcher.whole(text)) or len(parts) == 1:
            return label
        labels = dict(enumerate(map(self._matcher.whole, parts)))
        if self._channel is not None:
            return labels.get(self._channel)
        keys = enumerate(map(marker_key, parts))
        counts = {n for n, key in keys if key.isdecimal() and float(key) <= _LARGEST_COUNT}
        matched = {n for n, label in labels.items() if label}
        self._possible |= matched | (counts if matched & counts else set())
        cued = {labels.get(n) for n in self._possible}
        self.ambiguous |= len(cued) > 1
        return None if self.ambiguous else next(iter(cued), None)


def no_cues_message(classes: Sequence[str], seen: Counter[str]) -> str:
    """Say that no marker matches these classes, and list those that there are."""
    if not seen:
        return "There are no markers, so there are no trials. Give a recording or stream with cues."
    listed = ", ".join(f"{text[:40]!r} ({count})" for text, count in seen.most_common(20))
    example = ",".join(f"{name}=MARKER" for name in classes)
    return (
        f"No marker matches {' or '.join(classes)}. The markers seen are {listed}. "
        f"Say which is which with --events {example}"
    )
