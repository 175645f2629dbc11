"""A session's decoder: which frozen model decides, on which electrodes, and how that changes."""

from collections import deque
from collections.abc import Iterator, Sequence

from bci_online.calibration.calibrate import Calibration, without_slice
from bci_online.calibration.drift import adapt, drift
from bci_online.decoders.model import Model
from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import DEFAULT_CHANNELS, MIN_CHANNELS, standard_label
from bci_online.eeg.epoch import Epoch
from bci_online.eeg.signal import Signal
from bci_online.errors import UserError
from bci_online.session.events import Calibrated, Event, Notice
from bci_online.session.settings import Settings
from bci_online.session.slice import Slice

_DRIFT_TRIALS = 8


class Decoder:
    """Holds the model in use, and replaces it at each calibration or change of electrodes."""

    def __init__(self, settings: Settings, source: Model) -> None:
        self.source = source
        self.records_only = settings.records_only
        self.reused = source.calibrated and settings.calibration == "none"
        self.dropped = tuple(map(standard_label, settings.drop))
        self.scored_own_slice = False
        self._settings = settings
        # What decodes in place of a calibration on this session's trials, if anything does.
        self._ready_made = source if settings.calibration == "none" else None
        self._offered: tuple[str, ...] = ()
        self._rate = 0.0
        self._recent: deque[Epoch] = deque(maxlen=_DRIFT_TRIALS)
        self._calibrated_on: tuple[float, tuple[str, ...]] | None
        self.model: Model | None
        self.calibration: Calibration | None
        self.forget()

    @property
    def calibrating(self) -> bool:
        """Whether the next trial belongs to a calibration slice."""
        return not (self.model or self._ready_made or self.records_only)

    @property
    def channels(self) -> tuple[str, ...]:
        """The electrodes in use."""
        return _without(self._offered, self.dropped)

    @property
    def stream_changed(self) -> bool:
        """Whether the stream's rate or channels are no longer those of the calibration."""
        return self._calibrated_on not in (None, (self._rate, self._offered))

    def default_channels(self) -> Sequence[str]:
        """Return the sensorimotor sites for a model of the whole head, or else the model's own."""
        try:
            self.source.check_channels(DEFAULT_CHANNELS)
        except UserError:
            return self.source.channels
        return self.source.channels if self.source.calibrated else DEFAULT_CHANNELS

    def calibration_channels(self) -> tuple[str, ...]:
        """Return the electrodes in use, less those that the slice so far shows to be dead."""
        return _without(self.channels, tuple(self.slice.dead(self.channels)))

    def check(self, channels: Sequence[str], dropped: Sequence[str]) -> None:
        """Raise a UserError if what is left of these channels could not be decoded."""
        if len(kept := _without(channels, dropped)) < MIN_CHANNELS:
            raise UserError(f"Decoding needs {MIN_CHANNELS} or more electrodes. Drop fewer.")
        self.source.check_channels(kept)

    def attach(self, signal: Signal | None) -> None:
        """Decode this signal from now on."""
        self._rate, self._offered = (signal.rate, signal.channels) if signal else (0.0, ())
        if not signal or self.records_only:
            return
        if self.stream_changed:
            raise UserError(
                "The stream is back with another rate or other channels, so the calibration no "
                "longer holds. Restore the amplifier's settings, or recalibrate."
            )
        self.check(self._offered, self.dropped)
        if self._ready_made and not self.model:
            self._use_ready_made(self._ready_made, self.channels)

    def forget(self, ready_made_too: bool = False) -> None:
        """Give up the calibration and its slice."""
        settings = self._settings
        self.slice = Slice(
            self.source, settings.calibration_trials, settings.calibration == "labeled"
        )
        self._calibrated_on = None
        self._ready_made = None if ready_made_too else self._ready_made
        self._use(None)

    def collect(self, trial: int, cut: Cut, replace: bool) -> Iterator[Event]:
        """Add a trial to the slice, and calibrate if that completes it."""
        self.slice.cuts[trial] = cut
        channels = self.calibration_channels()
        if not channels:
            return
        self._calibrated_on = self._rate, self._offered
        if not self.slice.complete(channels, replace):
            return
        calibration = self.slice.fit(channels)
        if replace and not self.slice.complete(channels, replace):
            return  # the artifacts just found are made up for
        if dead := self.slice.dead(self.channels):
            self.dropped += tuple(dead)
            named = ", ".join(f"{name} ({state})" for name, state in dead.items())
            yield Notice(f"Dead in most calibration trials, and so left out: {named}.")
        self._use(calibration.model, calibration)
        yield Calibrated(calibration)

    def drop(self, names: Sequence[str]) -> Iterator[Event]:
        """Leave exactly these electrodes out, and cut the model down to the rest."""
        dropped = tuple(map(standard_label, names))
        if (channels := _without(self._offered, dropped)) != self.channels:
            self.check(self._offered, dropped)
            if self._ready_made:
                self._use_ready_made(self._ready_made, channels)
            elif self.model:
                calibration = self.slice.fit(channels)
                self._use(calibration.model, calibration)
                yield Calibrated(calibration)
        self.dropped = dropped

    def reuse(self, saved: Model) -> None:
        """Decode with an earlier calibration."""
        if not saved.calibrated:
            raise UserError("That is a source model. Choose a file from calibration/sub-ID/.")
        if (saved.classes, saved.features) != (self.source.classes, self.source.features):
            raise UserError(
                "That calibration has other classes or features than this session's model. "
                "Start a session with it as the model instead."
            )
        self._use_ready_made(saved, self.channels)
        self.reused = True

    def scored(self, epoch: Epoch, artifact: bool) -> Iterator[Notice]:
        """Take note of a test epoch, after its decision."""
        unchecked = self._ready_made and not self.scored_own_slice
        if unchecked and self.model and self.model.calibrated_on(epoch):
            self.scored_own_slice = True
            yield Notice("The model was calibrated on this data, so the score is no test of it.")
        self._recent.append(epoch)  # artifacts too: a large drift makes every epoch one
        if self._settings.adaptive and self.model and not artifact:
            self.model = adapt(self.model, epoch)

    def drift(self) -> float | None:
        """Return how far the latest trials lie from the calibration; over 1 is too far."""
        return drift(self.model, list(self._recent)) if self.model else None

    def _use(self, model: Model | None, calibration: Calibration | None = None) -> None:
        self.model, self.calibration = model, calibration
        self._recent.clear()

    def _use_ready_made(self, model: Model, channels: Sequence[str]) -> None:
        self._use(without_slice(model, [name for name in channels if name in model.channels]))
        self._ready_made, self._calibrated_on = model, (self._rate, self._offered)


def _without(channels: Sequence[str], dropped: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in channels if name not in dropped)
