"""The threads that pull from LSL, and reconnect when a stream goes away."""

import contextlib
import logging
import math
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeoutError

from bci_online.devices.discovery import (
    cue_column,
    described,
    find_markers,
    find_streams,
    header_of,
)
from bci_online.devices.input_source import InputSource
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import ClockOffset, Lost, Marker, Opened, Samples, Sender
from bci_online.eeg.markers import marker_text
from bci_online.eeg.triggers import TriggerReader
from bci_online.errors import UserError
from bci_online.session.events import Notice

_FUTURE_S = 3.0
_BACKLOG_S = 30.0  # a first chunk may be this old and still be right
_MARKER_HORIZON_S = 3600.0
_SLEW_S = 0.005
_CONNECT_S = 5.0
_PULL_S = 0.1
_STALL_S = 0.6
_SEARCH_S = 0.3
_OFFSET_EVERY_S = 5.0
_JUMP_S = 1.0
_SUSPICIOUS_DELAY_S = 2.0
logger = logging.getLogger(__name__)


class Rebase:
    """The shift to add beyond LSL's own correction, found from when the samples arrive.

    It is zero for a sender that stamps with LSL's clock. A ``lag`` is the local time of arrival
    less the corrected stamp.
    """

    def __init__(self) -> None:
        self.shift = 0.0
        self._least_lag = math.inf

    def restart(self, lag: float, first: bool) -> bool:
        """Judge the first chunk, or one after a jump in the stamps. Return whether it shifted."""
        self._least_lag = math.inf
        oldest = _BACKLOG_S if first else _FUTURE_S
        if not math.isfinite(lag) or -_FUTURE_S < lag - self.shift < oldest:
            return False
        self.shift = 0.0 if abs(lag) < _FUTURE_S else lag
        return True

    def observe(self, lag: float) -> None:
        """Note any chunk's lag."""
        self._least_lag = min(self._least_lag, lag)

    def settle(self) -> float:
        """Follow a re-based clock's drift, and return the least delay since the last call."""
        delay, self._least_lag = self._least_lag - self.shift, math.inf
        if not math.isfinite(delay):
            return 0.0
        if self.shift:
            self.shift += max(-_SLEW_S, min(_SLEW_S, delay))
        return delay


def marker_shift(lag: float, eeg_shift: float) -> float:
    """Return a marker's shift: none, the EEG's if they share a clock, or else its arrival."""
    shift = min((0.0, eeg_shift), key=lambda candidate: abs(lag - candidate))
    return lag if _MARKER_HORIZON_S < abs(lag - shift) < math.inf else shift


class Receiver(InputSource):
    """One stream's inlet and thread. Making one reads the header; `start` begins receiving."""

    source: Sender
    _title: str

    def __init__(self, info: pylsl.StreamInfo, in_sight: Collection[str]) -> None:
        super().__init__(self.source)
        # A namesake that was there all along is somebody else's stream, never this one's return.
        self._others = set(in_sight) - {info.uid()}
        self._correction = 0.0
        self._measured_at = -math.inf
        try:
            self._connect(info)
        except (LostError, LslTimeoutError):
            raise UserError(
                f"The stream {info.name()!r} is visible but doesn't answer. Check that its "
                "program is still running, and that the firewall lets its TCP ports through."
            ) from None

    def stop(self) -> None:
        super().stop()
        self._inlet.close_stream()

    @abstractmethod
    def _opened(self) -> None:
        """Announce a connection."""

    @abstractmethod
    def _pull(self, timeout: float) -> None:
        """Record what arrives within the time-out."""

    @abstractmethod
    def _record_offset(self) -> None:
        """Record the latest clock correction."""

    def _lost(self) -> None:
        self.link = "lost"
        # The window shows the EEG's link for as long as it is down, but not the markers'.
        text = f"The {self._title} is lost. Waiting for it to return."
        self._notify(Notice(text, "warning" if self.source == "eeg" else "error"))

    def _connect(self, info: pylsl.StreamInfo) -> None:
        # With recovery on, liblsl would hide a loss and accept another header unchecked.
        inlet = pylsl.StreamInlet(info, recover=False, as_numpy=True)
        self.header = header_of(inlet.info(_CONNECT_S))
        self._inlet, self._uid = inlet, info.uid()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._receive()
            except (LostError, LslTimeoutError):
                self._lost()
            except Exception as error:
                logger.exception("Receiving the %s failed", self._title)
                self._notify(Notice(f"Receiving the {self._title} failed: {error!r}.", "error"))
                self._lost()
            self._reconnect()

    def _receive(self) -> None:
        self._inlet.open_stream(_CONNECT_S)
        self._opened()
        self._correction = 0.0
        # Only the first sample shows which clock the sender stamps with. An offset from before it
        # could be decades off, and other programs fit a line through all of them.
        self._clock_known = False
        self._measure_clock(_CONNECT_S)
        if self.link == "lost":
            self._notify(Notice(f"The {self._title} is back.", "info"))
        self.link = "ok"
        while not self._stopping.is_set():
            self._pull(_PULL_S)
            if pylsl.local_clock() - self._measured_at > _OFFSET_EVERY_S:
                self._measure_clock(0.0)
        self._pull(0.0)

    def _measure_clock(self, timeout: float) -> None:
        with contextlib.suppress(LslTimeoutError):  # a firewall may pass the samples but not this
            self._correction = self._inlet.time_correction(timeout)
        self._measured_at = pylsl.local_clock()
        if self._clock_known:
            self._record_offset()

    def _reconnect(self) -> None:
        while not self._stopping.is_set():
            for info in self._namesakes():
                with contextlib.suppress(LostError, LslTimeoutError, UserError):
                    return self._connect(info)
        return None

    def _namesakes(self) -> list[pylsl.StreamInfo]:
        """Return streams that could be this one come back, the newest instances first."""
        own = self.header
        found = [
            (other.source_id != own.source_id, info.uid() == self._uid, info)
            for other, info in described(pylsl.resolve_streams(_SEARCH_S))
            if (other.name, other.is_signal, other.kind) == (own.name, own.is_signal, own.kind)
            and (other.source_id == own.source_id != "" or other.host == own.host)
            and info.uid() not in self._others
        ]
        return [info for *_, info in sorted(found, key=lambda one: one[:2])]


class EegReceiver(Receiver):
    """Receives the samples, and notices when they stop.

    With ``trigger``, that channel's codes are recorded as markers, like any other program's.
    """

    source: Sender = "eeg"
    _title = "EEG stream"
    clock = Rebase()

    def __init__(
        self,
        info: pylsl.StreamInfo,
        in_sight: Collection[str],
        trigger: str | None = None,
        labels: Sequence[str] = (),
    ) -> None:
        super().__init__(info, in_sight)
        self._trigger, self._labels = trigger, labels

    def _opened(self) -> None:
        self.clock = Rebase()
        self._last_stamp: float | None = None
        self._heard_at = pylsl.local_clock()
        self._warned_of_delay = False
        self._recorder.put(Opened(self.header))
        self._cue_column: int | None = None
        self._read_codes = TriggerReader(self.header.rate)
        if self._trigger:
            with contextlib.suppress(UserError):
                self._cue_column = cue_column(self.header, self._trigger, self._labels)
            if self._cue_column is None:
                text = "The EEG is back without its trigger channel. Restore its settings."
                self._notify(Notice(text, "error"))
            self._recorder.open_markers(StreamHeader(self._trigger, "Markers", 0, ()))

    def _put(self, samples: Samples) -> None:
        self._recorder.put(samples)
        if self._cue_column is not None:
            for marker in self._read_codes(samples.stamps, samples.values[:, self._cue_column]):
                self._recorder.put(marker)

    def _lost(self) -> None:
        if self.link != "lost":
            self._recorder.put(Lost(pylsl.local_clock()))
            super()._lost()

    def _pull(self, timeout: float) -> None:
        most = max(1024, round(self.header.rate))
        values, stamps = self._inlet.pull_chunk(timeout, most, min_samples=1)
        now = pylsl.local_clock()
        if not len(stamps):
            self._check_stall(now - self._heard_at)
            return
        self._heard_at = now
        if self.link == "stalled":
            self.link = "ok"
            self._notify(Notice("Samples are arriving again.", "info"))
        samples, newest = Samples(stamps, values), float(stamps[-1])
        lag, last = now - newest - self._correction, self._last_stamp
        if last is None or abs(newest - last - len(stamps) / self.header.rate) > _JUMP_S:
            jump = 0 if last is None else int(np.abs(np.diff(stamps, prepend=last)).argmax())
            if jump:
                self._put(samples[:jump])
                samples = samples[jump:]
            self._rebase(lag, first=last is None)
        self._last_stamp = newest
        self.clock.observe(lag)
        self._put(samples)

    def _rebase(self, lag: float, first: bool) -> None:
        shifted = self.clock.restart(lag, first)
        self._clock_known = True
        if shifted or first:
            self._record_offset()
        if shifted:
            cause = "are not on LSL's clock" if first else "jumped, as when a clock is reset"
            self._notify(Notice(f"The EEG's time stamps {cause}. They are re-based on arrival."))

    def _record_offset(self) -> None:
        delay = self.clock.settle()
        if delay > _SUSPICIOUS_DELAY_S and not self._warned_of_delay:
            self._warned_of_delay = True
            text = f"The EEG arrives {delay:.1f} s after its stamps. Check the sender's clock."
            self._notify(Notice(text))
        offset = self._correction + self.clock.shift
        stamp = pylsl.local_clock() - offset
        self._recorder.put(ClockOffset("eeg", stamp, offset))
        if self._trigger:
            self._recorder.put(ClockOffset("markers", stamp, offset))

    def _check_stall(self, silence: float) -> None:
        if silence > _STALL_S and self.link == "ok":
            self.link = "stalled"
            self._notify(Notice("No samples are arriving. Check the amplifier."))
        elif silence > 3 * _STALL_S and any(i.uid() != self._uid for i in self._namesakes()):
            raise LostError  # the sender hung or was unplugged, and has been started anew


class MarkerReceiver(Receiver):
    """Receives another program's markers, as text."""

    source: Sender = "markers"
    _title = "marker stream"

    def __init__(
        self, info: pylsl.StreamInfo, in_sight: Collection[str], eeg: EegReceiver | None
    ) -> None:
        super().__init__(info, in_sight)
        self._eeg = eeg
        self._shift = 0.0

    def _opened(self) -> None:
        self._recorder.open_markers(self.header)

    def _pull(self, timeout: float) -> None:
        values, stamps = self._inlet.pull_chunk(timeout, 256, min_samples=1)
        for stamp, row in zip(stamps, values, strict=True):
            lag = pylsl.local_clock() - stamp - self._correction
            shift = marker_shift(lag, self._eeg.clock.shift if self._eeg else 0.0)
            if shift != self._shift or not self._clock_known:
                if shift and not self._shift:
                    self._notify(Notice("The markers are not on LSL's clock. They are re-based."))
                self._shift, self._clock_known = shift, True
                self._record_offset()
            self._recorder.put(Marker(float(stamp), marker_text(row), "markers"))

    def _record_offset(self) -> None:
        offset = self._correction + self._shift
        self._recorder.put(ClockOffset("markers", pylsl.local_clock() - offset, offset))


def connect(
    eeg: str | None, markers: str | None, give_up: Callable[[], bool], labels: Sequence[str] = ()
) -> tuple[EegReceiver, MarkerReceiver | None]:
    """Find the streams of these names, and read their headers."""
    eeg_info, marker_info, in_sight = find_streams(eeg, markers, give_up, labels)
    receiver = EegReceiver(eeg_info, in_sight, None if marker_info else markers, labels)
    return receiver, MarkerReceiver(marker_info, in_sight, receiver) if marker_info else None


def connect_markers(markers: str, give_up: Callable[[], bool]) -> MarkerReceiver:
    """Find the marker stream of this name, for EEG that doesn't come over LSL."""
    return MarkerReceiver(*find_markers(markers, give_up), None)
