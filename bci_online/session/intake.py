"""The front of the engine: names channels, matches markers, and follows the stream."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from bci_online.eeg.chain import Chain, Cut, Signal
from bci_online.eeg.channels import MIN_CHANNELS, choose_channels, resolve_labels
from bci_online.eeg.features import Features
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Marker
from bci_online.eeg.markers import CueChannel, CueMatcher, marker_channel, no_cues_message
from bci_online.eeg.timeline import HISTORY_S
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.session.events import Notice
from bci_online.session.settings import Settings

_REPEAT_S = 1.0  # the same cue within this of its last sending is that cue sent again
_FALSE_ALARMS = 0.002  # how often shuffled cues may by chance lack a class for so long
_MARKERS_LISTED = 1000


class Intake:
    """Applies a session's settings to its streams, and has the chain cut the trials."""

    def __init__(
        self,
        settings: Settings,
        classes: Sequence[str],
        default_channels: Sequence[str],
        warn: Callable[[str], None],
    ) -> None:
        self._matcher = CueMatcher(classes, settings.events)
        if self._matcher.unknown:
            raise UserError(
                f"--events names {', '.join(self._matcher.unknown)}, but the model's classes are "
                f"{', '.join(classes)}. Use those names, or train a model for yours."
            )
        self._stream_name, channel = marker_channel(settings.markers)
        self._cue_channel = CueChannel(self._matcher, channel)
        self._cues: Counter[str] = Counter()  # by their markers
        self._uncued = list(classes)
        self.chain = Chain()
        self.header: StreamHeader | None = None
        self.labels: tuple[str, ...] = ()
        self.problem: str | None = None  # why this stream gives no epochs
        self.marked_bad: tuple[str, ...] = ()  # channels that their file marks so
        self.unmatched: Counter[str] = Counter()
        self._warn = warn
        self._asked, self._default = settings.channels, default_channels
        self._given_labels = settings.labels
        self._labelled: StreamHeader | None = None
        self._connected = False
        self._last_cue = (-math.inf, "")
        self._earlier_lost = self._earlier_gaps = 0

    @property
    def lost_samples(self) -> int:
        """An estimate of the samples lost while the stream was connected."""
        signal = self.chain.signal
        return self._earlier_lost + (signal.timeline.lost_samples if signal else 0)

    @property
    def gaps(self) -> int:
        """The number of gaps and of losses of the stream."""
        return self._earlier_gaps + (self.chain.signal.timeline.gaps if self.chain.signal else 0)

    def layout_of(self, header: StreamHeader) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the names of a stream's channels and those to decode, or say why none are."""
        labels = resolve_labels(header.labels, self._given_labels)
        chosen = choose_channels(labels, self._asked, self._default)
        bad = header.marked_bad(labels)
        good = tuple(name for name in chosen if name not in bad)
        if len(good) < MIN_CHANNELS:
            raise UserError(
                f"No usable channels: the file marks {', '.join(bad)} as bad. "
                "Choose others with --channels."
            )
        return labels, good

    def open(self, header: StreamHeader, features: Features) -> None:
        """Begin a connection. A UserError says why it gives no epochs."""
        self._earlier_lost, self._earlier_gaps = self.lost_samples, self.gaps
        self.header, self.chain.signal, self.problem = header, None, None
        self._connected = True
        self.labels = resolve_labels(header.labels)
        self._labelled = self._labelled or header
        try:
            if self._given_labels and self._labelled.labels != header.labels:
                raise UserError(
                    "The stream is back with other channels, so the labels given no longer hold. "
                    "Restore the amplifier's settings, or name the channels again."
                )
            self.labels = resolve_labels(header.labels, self._given_labels)
            self._leave_out(header.marked_bad(self.labels))
            self.chain.signal = Signal(header, *self.layout_of(header), features)
        except UserError as error:
            self.problem = str(error)
            raise

    def _leave_out(self, bad: tuple[str, ...]) -> None:
        if bad and set(bad) != set(self.marked_bad):
            self._warn(f"Marked as bad in the file, and left out: {', '.join(bad)}.")
        self.marked_bad = bad

    def lose(self) -> None:
        """End a connection."""
        self._connected = False
        self._earlier_gaps += 1

    def relabel(self, labels: Sequence[str]) -> None:
        """Take other names, from the next `open` on."""
        self._given_labels, self._labelled = tuple(labels), None

    def next_file(self) -> None:
        """Count time anew."""
        self.chain.origin = self._labelled = None
        self.chain.bad_spans.clear()
        self._last_cue = (-math.inf, "")

    def cued(self, marker: Marker) -> str | None:
        """Return the class of a marker on the local clock, unless it begins no new trial."""
        if marker.sender == "local":
            label = marker.cue and self._matcher.named(marker.cue)
        else:
            label = self._match(marker.text)
        if not label:
            return None
        (last_time, last_label), self._last_cue = self._last_cue, (marker.stamp, label)
        repeated = label == last_label and abs(marker.stamp - last_time) <= _REPEAT_S
        if repeated or not math.isfinite(marker.stamp):
            return None
        if not marker.cue:  # otherwise all the classes are known to be coming
            self._count_cue(marker.text, label)
        return label

    def _match(self, text: str) -> str | None:
        was_ambiguous = self._cue_channel.ambiguous
        label = self._cue_channel(text)
        if not label and len(self.unmatched) < _MARKERS_LISTED:
            self.unmatched[text] += 1
        if self._cue_channel.ambiguous and not was_ambiguous:
            self._warn(
                f"More than one channel of the marker {text[:40]!r} could hold the cue, so no more "
                f"trials are cut. Choose the channel by its number, such as --markers "
                f"{self._stream_name or 'NAME'}:1, which also works when replaying this session."
            )
        return label

    def _count_cue(self, text: str, label: str) -> None:
        """Name, once, the classes that have gone without a cue for longer than chance explains."""
        self._uncued = [name for name in self._uncued if name != label]
        if not self._uncued:
            return
        self._cues[text] += 1
        n_classes, n_cues = len(self._matcher.classes), self._cues.total()
        if n_classes * (1 - 1 / n_classes) ** n_cues < _FALSE_ALARMS:
            seen = self.unmatched + self._cues
            self._warn(f"After {n_cues} cues: {no_cues_message(self._uncued, seen)}")
            self._uncued = []

    def expect(self, time: float, label: str) -> None:
        """Wait for a cue's epoch."""
        signal = self.chain.signal
        ahead = time - signal.timeline.latest if signal and self._connected else 0.0
        if HISTORY_S < abs(ahead) < math.inf:
            self._warn(
                f"A cue is stamped {abs(ahead):.0f} s {'after' if ahead > 0 else 'before'} the "
                "newest EEG. Check that the program that sends markers uses LSL's clock."
            )
        self.chain.add_cue(time, label)

    def cuts(self, give_up: TrialStatus | None = None) -> Iterator[Cut]:
        """Yield the cuts that are due and, with ``give_up``, all others with that fault."""
        if self.header and not self._connected:
            give_up = TrialStatus.GAP
        elif self.problem:
            give_up = TrialStatus.CHANNELS
        while cut := self.chain.pop(give_up):
            yield cut


class SignalWatch:
    """Says each thing once, when it changes."""

    def __init__(self) -> None:
        self._wrong_rate = False
        self._factor = 1.0
        self._step_back: str | None = None

    def __call__(self, signal: Signal) -> Iterator[Notice]:
        timeline = signal.timeline
        if timeline.measured_rate and timeline.wrong_rate != self._wrong_rate:
            self._wrong_rate = timeline.wrong_rate
            yield (
                Notice(timeline.rate_message, "error")
                if timeline.wrong_rate
                else Notice(f"The stream delivers its {signal.rate:g} Hz again.", "info")
            )
        if (step_back := timeline.step_back_message) not in (None, self._step_back):
            self._step_back = step_back
            yield Notice(str(step_back))
        if timeline.count >= timeline.block and signal.units.factor != self._factor:
            self._factor = signal.units.factor
            channel = signal.described[0]
            said = f"its unit, {channel.unit!r}" if channel.known_unit else "microvolts"
            yield Notice(
                f"The EEG's amplitude contradicts {said}: it is multiplied by {self._factor:g} "
                "for decoding. The recording keeps the values as they were sent."
                if self._factor != 1
                else "The EEG's amplitude fits its unit again."
            )
