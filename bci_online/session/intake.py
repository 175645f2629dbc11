"""The front of the engine: applies a session's settings to its inputs, and yields cut trials."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from bci_online.eeg.chain import Chain, Cut
from bci_online.eeg.channels import DEFAULT_CHANNELS, choose_channels, resolve_labels
from bci_online.eeg.epoch import Window
from bci_online.eeg.features import Features
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import ClockOffset, Command, Input, Lost, Marker, Opened, Samples
from bci_online.eeg.markers import CueMatcher
from bci_online.eeg.signal import Signal
from bci_online.eeg.timeline import HISTORY_S
from bci_online.errors import UserError
from bci_online.session.events import Cued, Notice
from bci_online.session.settings import Settings

_REPEAT_S = 0.05  # the same cue again within this is a held trigger or a second copy
_MARKERS_LISTED = 1000


class Intake:
    """Names and chooses channels, matches markers, and follows the stream's comings and goings.

    `take` yields None wherever the signal has advanced, after that stretch's cuts.
    """

    def __init__(
        self,
        settings: Settings,
        classes: Sequence[str],
        features: Features,
        window: Window,
        default_channels: Sequence[str] = DEFAULT_CHANNELS,
    ) -> None:
        self.matcher = CueMatcher(classes, settings.events)
        if self.matcher.unknown:
            raise UserError(
                f"--events names {', '.join(self.matcher.unknown)}, but the model's classes are "
                f"{', '.join(classes)}. Use those names, or train a model for yours."
            )
        self.chain = Chain(window)
        self.header: StreamHeader | None = None
        self.labels: tuple[str, ...] = ()
        self.problem: str | None = None  # why this stream gives no epochs
        self.paused = False
        self.built_in_cues = False
        self.seconds = 0.0  # of samples so far
        self.unmatched: Counter[str] = Counter()
        self._features = features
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

    def labels_for(self, header: StreamHeader) -> tuple[str, ...]:
        """Return the names that a stream's channels would have."""
        return resolve_labels(header.labels, self._given_labels)

    def signal_for(self, header: StreamHeader) -> Signal:
        """Return an empty signal of the channels to decode, or say why there are none."""
        labels = self.labels_for(header)
        channels = choose_channels(labels, self._asked, self._default)
        return Signal(header, labels, channels, self._features)

    def take(self, item: Input) -> Iterator[Cut | Cued | Notice | None]:
        """Take the next input."""
        match item:
            case Samples() if self.header:
                self.seconds += len(item.stamps) / self.header.rate
                for _ in self.chain.extend(item):
                    yield from self.cuts()
                    yield None
            case Marker():
                yield from self._marker(item)
            case ClockOffset():
                self.chain.set_offset(item)
            case Opened(header, new_run):
                if new_run and self.header:
                    yield from self.cuts(give_up="incomplete")
                    self.chain.origin = self._labelled = None
                    self._last_cue = (-math.inf, "")
                self._connected = True
                yield from self._open(header)
            case Lost():
                self._connected = False
                self._earlier_gaps += 1
                yield from self.cuts()
            case Command("labels", labels) if self.header:
                yield from self.cuts(give_up="aborted")
                self._given_labels, self._labelled = tuple(labels), None
                yield from self._open(self.header)
            case Command("abort" | "recalibrate"):
                yield from self.cuts(give_up="aborted")
                self.paused = item.name == "abort"
            case Command("pause" | "resume" | "start"):
                self.paused = item.name == "pause"

    def cuts(self, give_up: str | None = None) -> Iterator[Cut]:
        """Yield the cuts that are due and, with ``give_up``, all others with that fault."""
        if self.header and not self._connected:
            give_up = "gap"
        elif self.problem:
            give_up = "channels"
        while cut := self.chain.pop(give_up):
            yield cut

    def _open(self, header: StreamHeader) -> Iterator[Notice]:
        self._earlier_lost, self._earlier_gaps = self.lost_samples, self.gaps
        self.header, self.chain.signal, self.problem = header, None, None
        self.labels = resolve_labels(header.labels)
        self._labelled = self._labelled or header
        try:
            if self._given_labels and self._labelled.labels != header.labels:
                raise UserError(
                    "The stream is back with other channels, so the labels given no longer hold. "
                    "Restore the amplifier's settings, or name the channels again."
                )
            self.labels = self.labels_for(header)
            self.chain.signal = self.signal_for(header)
        except UserError as error:
            self.problem = str(error)
            yield Notice(self.problem, "error")

    def _marker(self, marker: Marker) -> Iterator[Cut | Cued | Notice]:
        built_in = marker.source == "local"
        label = self.matcher.built_in(marker.text) if built_in else self.matcher(marker.text)
        if label is None:
            if not built_in and len(self.unmatched) < _MARKERS_LISTED:
                self.unmatched[marker.text] += 1
            return
        time = self.chain.local_time(marker)
        (last_time, last_label), self._last_cue = self._last_cue, (time, label)
        repeated = label == last_label and abs(time - last_time) < _REPEAT_S
        if repeated or not math.isfinite(time) or (self.paused and not built_in):
            return
        self.built_in_cues = built_in
        signal = self.chain.signal
        ahead = time - signal.timeline.latest if signal and self._connected else 0.0
        if HISTORY_S < abs(ahead) < math.inf:
            yield Notice(
                f"A cue is stamped {abs(ahead):.0f} s {'after' if ahead > 0 else 'before'} the "
                "newest EEG. Check that the program that sends markers uses LSL's clock."
            )
        self.chain.add_cue(time, label)
        yield Cued(label)
        yield from self.cuts()
