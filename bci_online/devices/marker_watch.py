"""Listening to another program's markers outside a session."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeoutError

from bci_online.devices.discovery import cue_column, described, header_of
from bci_online.eeg.markers import marker_channel, marker_text
from bci_online.eeg.triggers import TriggerReader
from bci_online.errors import UserError

_SEARCH_S, _HEADER_S, _PULL_S = 0.3, 5.0, 0.2


def watch_markers(name: str, stop: threading.Event, labels: Sequence[str] = ()) -> Iterator[str]:
    """Yield the markers of a stream, or of its trigger channel, whenever it is there."""
    names = {name, marker_channel(name)[0] or name}
    while not stop.is_set():
        found = described(pylsl.resolve_streams(_SEARCH_S))
        called = [pair for pair in found if any(map(pair[0].is_called, names))]
        for _, info in sorted(called, key=lambda pair: pair[0].is_signal)[:1]:
            with contextlib.suppress(LostError, LslTimeoutError):
                yield from _markers(info, name, stop, labels)


def _markers(
    info: pylsl.StreamInfo, name: str, stop: threading.Event, labels: Sequence[str]
) -> Iterator[str]:
    inlet = pylsl.StreamInlet(info, recover=False, as_numpy=True)
    header = header_of(inlet.info(_HEADER_S))
    column = cue_column(header, name, labels) if header.is_signal else None
    if header.is_signal and column is None:
        raise UserError(f"{header.name!r} has no trigger channel. Choose other cues.")
    read_codes = TriggerReader(header.rate)
    while not stop.is_set():
        values, stamps = inlet.pull_chunk(_PULL_S, 1024, min_samples=1)
        if column is None:
            yield from map(marker_text, values)
        elif len(stamps):
            yield from (marker.text for marker in read_codes(stamps, values[:, column]))
