"""Choosing the one stream, channel or list of annotations that holds a file's cues."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from bci_online.eeg.inputs import Marker
from bci_online.eeg.markers import CHANNEL_SEPARATOR, CueMatcher, marker_key
from bci_online.errors import UserError

Sources = Mapping[str, list[Marker]]  # by what --markers would call each
_SAME_CUE_S = 0.1


def choose_cues(
    path: Path, sent: Sources, triggers: Callable[[], Sources], matcher: CueMatcher
) -> list[Marker]:
    """Return the markers of the source that cues the most classes, each cue with its class.

    Markers that were ``sent`` as such go before trigger channels, which are read only if needed.
    """
    best = _best(path, sent, matcher)
    if len(_classes(best)) < len(matcher.classes):
        best = max(best, _best(path, triggers(), matcher), key=lambda one: len(_classes(one)))
    return best


def by_channel(name: str, markers: list[Marker], matcher: CueMatcher, only: int | None) -> Sources:
    """Split a stream's markers into a source per channel, unless they are matched whole."""
    rows = [marker.text.split(CHANNEL_SEPARATOR) for marker in markers]
    width = min(map(len, rows), default=1)
    if width == 1 or any(matcher.whole(marker.text) for marker in markers):
        return {name: markers}
    return {
        f"{name}:{column + 1}": [
            replace(marker, text=row[column]) for marker, row in zip(markers, rows, strict=True)
        ]
        for column in range(width)
        if only in (None, column)
    }


def _best(path: Path, sources: Sources, matcher: CueMatcher) -> list[Marker]:
    matched = {}
    for name, markers in sources.items():
        cues = {text: matcher(text) for text in {marker.text for marker in markers}}
        if any(cues.values()):
            matched[name] = [replace(marker, cue=cues[marker.text]) for marker in markers]
    matched = {name: one for name, one in matched.items() if not _counts_up(one)} or matched
    most = max((len(_classes(one)) for one in matched.values()), default=0)
    rivals = {name: one for name, one in matched.items() if len(_classes(one)) == most}
    first, *others = rivals.values() or [[]]
    if not all(_same_cues(first, other) for other in others):
        raise UserError(
            f"In {path}, more than one marker channel could hold the cues, and they disagree. "
            f"Choose the channel with {' or '.join(f'--markers {name!r}' for name in rivals)}."
        )
    return first


def _classes(markers: list[Marker]) -> set[str]:
    return {marker.cue for marker in markers if marker.cue}


def _counts_up(markers: list[Marker]) -> bool:
    """Whether these are numbers that never fall, as those of blocks and trials are."""
    keys = [marker_key(marker.text) for marker in markers]
    return all(map(str.isdecimal, keys)) and all(int(a) <= int(b) for a, b in pairwise(keys))


def _same_cues(one: list[Marker], other: list[Marker]) -> bool:
    ours, theirs = ([marker for marker in markers if marker.cue] for markers in (one, other))
    return len(ours) == len(theirs) and all(
        a.cue == b.cue and abs(a.stamp - b.stamp) < _SAME_CUE_S
        for a, b in zip(ours, theirs, strict=True)
    )
