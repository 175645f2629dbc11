"""Sending a recording over LSL, as if it were an amplifier."""

import math
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
import pylsl

from bci_online.eeg.clocks import Track, on_local_clock
from bci_online.eeg.header import PLAYED_SOURCE
from bci_online.eeg.inputs import Marker, Opened, Samples
from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.session.settings import Settings

_CHUNK_S = 0.02
_MARKER_GRACE_S = 2.0  # a listener that wants the markers too has connected by then
_LINGER_S = 1.0  # closing an outlet discards what its listeners have not yet read


class Player:
    """Plays once, from when someone listens, with each marker on its sample.

    It stamps evenly, so a gap becomes a sample of NaN, which no decision is made on.
    """

    def __init__(self, recording: Recording, name: str, marker_name: str) -> None:
        self._header = header = recording.eeg(Settings())
        self._recording, self._track = recording, Track()
        for item in on_local_clock(recording.inputs(Settings())):
            self._track.take(item)
            if isinstance(item, Marker):
                self._track.mark(item.stamp, item.text)
            elif isinstance(item, Opened) and not item.header.continues(header):
                raise UserError(f"The EEG of {recording.path} changes midway. Use replay.")
        if not self._track.count:
            raise UserError(f"{recording.path} has no samples to play.")
        source = f"{PLAYED_SOURCE}-{uuid.uuid4()}"
        info = pylsl.StreamInfo(name, "EEG", len(header.channels), header.rate, "double64", source)
        info.set_channel_labels(header.labels)
        info.set_channel_units([channel.unit for channel in header.channels])
        node = info.desc().child("channels").child("channel")
        for channel in header.channels:
            node.append_child_value("type", channel.kind)
            node.append_child_value("status", "bad" if channel.bad else "good")
            node = node.next_sibling()
        self._eeg = pylsl.StreamOutlet(info)
        info = pylsl.StreamInfo(marker_name, "Markers", 1, 0.0, "string", f"{source}-markers")
        self._markers = pylsl.StreamOutlet(info)

    def play(self, on_listener: Callable[[], None]) -> None:
        """Block until the last sample is sent."""
        while not self._eeg.wait_for_consumers(0.2):  # the time-out lets Ctrl-C through
            pass
        self._markers.wait_for_consumers(_MARKER_GRACE_S)
        on_listener()
        markers = deque(sorted(self._track.placed, key=lambda placed: placed[0]))
        start, rate = math.nan, self._header.rate
        for first, chunk in self._chunks():
            start = start if first else pylsl.local_clock()
            stamps = start + np.arange(first, first + len(chunk)) / rate
            time.sleep(max(0, stamps[-1] - pylsl.local_clock()))
            while markers and markers[0][0] < first + len(chunk):
                sample, text = markers.popleft()
                self._markers.push_sample([text], start + sample / rate)
            self._eeg.push_chunk(chunk, stamps.tolist())
        time.sleep(_LINGER_S)

    def _chunks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Read the file again as it is played, and yield each chunk with its first sample."""
        factors = np.array([one.factor for one in self._header.channels], float)
        step, count = max(2, round(self._header.rate * _CHUNK_S)), 0
        gaps = np.array(self._track.gaps, int)
        for item in self._recording.inputs(Settings()):
            if isinstance(item, Samples):
                values = item.values * factors
                values[gaps[(gaps >= count) & (gaps < count + len(values))] - count] = np.nan
                for first in range(0, len(values), step):
                    yield count + first, values[first : first + step]
                count += len(values)
