"""Sending a recording over LSL with mne-lsl's player. That loads a second liblsl."""

import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable

import mne
import numpy as np
from mne_lsl.lsl import StreamInfo, StreamOutlet, local_clock
from mne_lsl.player import PlayerLSL

from bci_online.eeg.header import SIMULATED_SOURCE
from bci_online.eeg.inputs import ClockOffset, Marker, Opened, Samples
from bci_online.eeg.timeline import Timeline
from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.session.settings import Settings

_CHUNK_S = 0.02
_MARKER_GRACE_S = 2.0  # a listener that wants the markers too has connected by then
_LINGER_S = 1.0  # closing an outlet discards what its listeners have not yet read


def as_raw(recording: Recording, settings: Settings) -> tuple["mne.io.RawArray", list[Marker]]:
    """Return the EEG, and its markers stamped with their sample's number.

    The player stamps evenly, so a gap becomes a sample of NaN, which no decision is made on.
    """
    header = recording.eeg(settings)
    offsets: defaultdict[str, float] = defaultdict(float)
    blocks, times, markers, gaps = [], [], [], []
    count = 0
    for item in recording.inputs(settings):
        match item:
            case Opened(other):
                if (other.rate, other.channels) != (header.rate, header.channels):
                    raise UserError(f"The EEG of {recording.path} changes midway. Use replay.")
                timeline = Timeline(header.rate)
                gaps += [count] if count else []
            case ClockOffset(source, _, offset):
                offsets[source] = offset
            case Marker(stamp, text, source):
                markers.append((stamp + offsets[source], text))
            case Samples(stamps, values):
                blocks.append(values)
                times.append(stamps + offsets["eeg"])
                earlier = count - timeline.count
                found = timeline.extend_all(times[-1])
                gaps += [earlier + number for number in found if number >= timeline.block]
                count += len(stamps)
    if not count:
        raise UserError(f"{recording.path} has no samples to play.")
    volts = np.concatenate(blocks).T * [[channel.microvolts / 1e6] for channel in header.channels]
    volts[:, gaps] = np.nan
    names = [channel.label or f"Ch{n + 1}" for n, channel in enumerate(header.channels)]
    info = mne.create_info(names, header.rate, "eeg", verbose="error")
    latest = np.maximum.accumulate(np.concatenate(times))
    numbers = np.searchsorted(latest, [timeline.earliest_match(stamp) for stamp, _ in markers])
    placed = [Marker(int(n), text) for n, (_, text) in zip(numbers, markers, strict=True)]
    return mne.io.RawArray(volts, info, verbose="error"), sorted(placed, key=lambda m: m.stamp)


class Player(PlayerLSL):
    """Plays once, from when someone listens, with string markers on the right sample."""

    def __init__(
        self, recording: Recording, settings: Settings, name: str, marker_name: str
    ) -> None:
        raw, markers = as_raw(recording, settings)
        source = f"{SIMULATED_SOURCE if recording.simulated else 'bci-online-play'}-{uuid.uuid4()}"
        chunk_size = min(raw.n_times - 1, max(2, round(raw.info["sfreq"] * _CHUNK_S)))
        super().__init__(raw, chunk_size, 1, name=name, source_id=source, annotations=False)
        self._markers = deque(markers)
        self._marker_outlet = StreamOutlet(
            StreamInfo(marker_name, "Markers", 1, 0.0, "string", f"{source}-markers")
        )
        self._over = threading.Event()

    def play(self, on_listener: Callable[[], None]) -> None:
        """Block until the last sample is sent."""
        self._on_listener = on_listener
        self.start()
        try:
            while not self._over.wait(0.2):
                pass
        finally:
            self._over.set()

    def _stream(self) -> None:
        if self._start_idx == 0:
            while not (self._outlet.has_consumers or self._over.wait(0.01)):
                pass
            if not self._over.is_set():
                self._marker_outlet.wait_for_consumers(_MARKER_GRACE_S)
                self._on_listener()
            self._target_timestamp = local_clock()
        remaining = self._raw.n_times - self._start_idx
        if self._over.is_set() or remaining <= 0:
            self._del_outlets()
            return
        # The base class would stamp a short last chunk as if it were whole.
        self._streaming_delay = min(remaining, self._chunk_size) / self.info["sfreq"]
        super()._stream()

    def _stream_annotations(self, start: int, stop: int, start_timestamp: float) -> None:
        while self._markers and self._markers[0].stamp < stop:
            marker = self._markers.popleft()
            # start_timestamp is that of the sample before this chunk.
            stamp = start_timestamp + (marker.stamp - start + 1) / self.info["sfreq"]
            self._marker_outlet.push_sample([marker.text], stamp)

    def _del_outlets(self) -> None:
        if not self._over.is_set():
            time.sleep(_LINGER_S)
        super()._del_outlets()
        self._over.set()
