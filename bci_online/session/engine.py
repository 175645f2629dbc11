"""The engine: one ordered sequence of inputs in, events out. It never looks ahead."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from bci_online.calibration.calibrate import Calibration, without_slice
from bci_online.calibration.drift import adapt, drift
from bci_online.decoders.model import Model
from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import DEFAULT_CHANNELS, MIN_CHANNELS, standard_label
from bci_online.eeg.epoch import Epoch
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Command, Input, Opened, Samples
from bci_online.errors import UserError
from bci_online.session.events import Calibrated, Cued, Event, Notice, Phase, Trial
from bci_online.session.feedback import Evidence, hop_samples, slide
from bci_online.session.intake import Intake
from bci_online.session.settings import Settings
from bci_online.session.slice import Slice
from bci_online.session.watch import SignalWatch

_DRIFT_TRIALS = 8
logger = logging.getLogger(__name__)


class Engine:
    """Calibrates on the first trials, then decides each further one with the frozen model.

    Parameters
    ----------
    open_calibration : callable, optional
        Returns the calibration that a ``reuse`` command names. Without it, those are ignored.

    Attributes
    ----------
    sliding : bool
        Whether to predict sliding windows too. No trial depends on them.
    """

    def __init__(
        self,
        settings: Settings,
        source: Model,
        open_calibration: Callable[[str], Model] | None = None,
    ) -> None:
        self.settings = settings
        self.source = source
        self.classes = source.classes
        self.records_only = settings.model == "none" and settings.calibration != "labeled"
        self.sliding = False
        self.trials: list[Trial] = []
        self.run = 1
        self.notes: list[Command] = []
        self.reused = source.calibrated and settings.calibration == "none"
        self.dropped = tuple(map(standard_label, settings.drop))
        self.model: Model | None = None
        self.calibration: Calibration | None = None
        self.slice = self._new_slice()
        features = source.features
        self.intake = Intake(
            settings, self.classes, features, features.window, _default_channels(source)
        )
        self._open_calibration = open_calibration
        # What decodes in place of a calibration on this session's trials, if anything does.
        self._ready_made = source if settings.calibration == "none" else None
        self._calibrated_on: tuple[float, tuple[str, ...]] | None = None
        self._evidence = Evidence(settings.feedback, self.classes, settings.self_paced)
        self._recent: deque[Epoch] = deque(maxlen=_DRIFT_TRIALS)
        self._watch = SignalWatch()
        self._held: list[Samples] = []
        self._wanted = 0
        self._set_window()

    @property
    def calibrating(self) -> bool:
        """Whether the next trial belongs to a calibration slice."""
        return not (self.model or self._ready_made or self.records_only)

    @property
    def channels(self) -> tuple[str, ...]:
        """The electrodes in use."""
        signal = self.intake.chain.signal
        return self._kept(signal.channels) if signal else ()

    def calibration_channels(self) -> tuple[str, ...]:
        """Return the electrodes in use, less those that the slice so far shows to be dead."""
        dead = self.slice.dead(self.channels)
        return tuple(name for name in self.channels if name not in dead)

    def check(self, header: StreamHeader) -> None:
        """Raise a UserError now if this stream could not be decoded."""
        if not self.records_only:
            self._check_channels(self._kept(self.intake.signal_for(header).channels))

    def drift(self) -> float | None:
        """Return how far the latest trials lie from the calibration; over 1 is too far."""
        return drift(self.model, list(self._recent)) if self.model and self._recent else None

    def feed(self, item: Input) -> Iterator[Event]:
        """Take the next input. Iterate to the end: events are yielded as soon as they are known."""
        if isinstance(item, Samples):
            # Filtering costs per call, not per sample, so chunks wait until something is due.
            self._held.append(item)
            self._wanted -= len(item.stamps)
            if self._wanted <= 0:
                yield from self._release()
            return
        yield from self._release()
        had_stream = self.intake.header is not None
        yield from self._process(self.intake.take(item))
        match item:
            case Opened(_, new_run):
                self.run += new_run and had_stream
                yield from self._guarded(self._stream_opened())
            case Command():
                yield from self._guarded(self._command(item))
        self._wanted = 0

    def finish(self) -> Iterator[Event]:
        """End the input. Trials whose samples never came keep their row."""
        yield from self._release()
        yield from self._process(self.intake.cuts(give_up="incomplete"))

    def _release(self) -> Iterator[Event]:
        if not self._held:
            return
        samples, self._held = Samples.join(self._held), []
        yield from self._process(self.intake.take(samples))
        self._wanted = self.intake.chain.samples_until_due()
        if self.sliding and self.model and (signal := self.intake.chain.signal):
            hop = hop_samples(self.settings.feedback, signal.rate)
            self._wanted = min(self._wanted, hop - signal.timeline.count % hop)

    def _process(self, taken: Iterable[Cut | Cued | Notice | None]) -> Iterator[Event]:
        signal = self.intake.chain.signal
        since = signal.timeline.count if signal else 0
        model, n_trials = self.model, len(self.trials)
        for item in taken:
            if isinstance(item, Cut):
                yield from self._trial(item)
            elif item is not None:
                yield item
            elif signal:
                # The decision went first, for its latency; these windows ended before it.
                if self.sliding and model and not self._stream_changed():
                    hop = hop_samples(self.settings.feedback, signal.rate)
                    yield from self._guarded(slide(signal, model, self._evidence, since, hop))
                yield from self._watch(signal)
                if len(self.trials) > n_trials:
                    self._evidence.reset()
                model, since, n_trials = self.model, signal.timeline.count, len(self.trials)
        if len(self.trials) > n_trials:
            self._evidence.reset()

    def _guarded(self, events: Iterator[Event]) -> Iterator[Event]:
        """Keep a decoder's failure to the one trial or command that met it."""
        try:
            yield from events
        except UserError as error:
            yield Notice(str(error), "error")
        except Exception as error:
            logger.exception("The decoder failed")
            yield Notice(f"The decoder failed ({error!r}). Recording goes on.", "error")

    def _trial(self, cut: Cut) -> Iterator[Event]:
        phase: Phase = "calibration" if self.calibrating or self.records_only else "test"
        status = "changed" if self._stream_changed() else cut.status(self.channels)
        number = len(self.trials) + 1
        row = Trial(
            self.run, number, cut.onset_s, phase, cut.label, status, cut.cue_time, cut.end_time
        )
        self.trials.append(row)
        if phase == "test" and status == "ok" and cut.epoch:
            yield from self._guarded(self._decide(row, cut.epoch))
            if self.trials[-1].prediction:
                return
        yield self.trials[-1]
        if dead := [f"{name} is {cut.dead[name]}" for name in self.channels if name in cut.dead]:
            yield Notice(f"In trial {number}, {', '.join(dead)}. Fix the contact, or drop it.")
        if self.calibrating and status != "changed":
            self.slice.cuts[number] = cut
            yield from self._guarded(self._calibrate_if_complete())

    def _decide(self, row: Trial, epoch: Epoch) -> Iterator[Event]:
        self.trials[-1] = replace(row, status="error")  # stands if the model raises
        if self.model is None:
            return
        prediction = self.model.predict(epoch)
        self.trials[-1] = replace(
            row,
            status="artifact" if prediction.artifact else "ok",
            prediction=self.classes[prediction.probabilities.argmax()],
            probabilities=tuple(prediction.probabilities.tolist()),
        )
        yield self.trials[-1]
        if not prediction.artifact:
            self._recent.append(epoch)
            if self.settings.adaptive:
                self.model = adapt(self.model, epoch)

    def _calibrate_if_complete(self) -> Iterator[Event]:
        self._calibrated_on = self._calibrated_on or self._signature()
        channels = self.calibration_channels()
        if not channels or not self.slice.complete(channels, self.intake.built_in_cues):
            return
        calibration = self.slice.fit(channels)
        for number in self.slice.cuts:
            status = self.slice.status(number, channels)
            self.trials[number - 1] = replace(self.trials[number - 1], status=status)
        if self.intake.built_in_cues and not self.slice.complete(channels, replace=True):
            return  # the artifacts just found are made up for
        if dead := self.slice.dead(self.channels):
            self.dropped += tuple(dead)
            named = ", ".join(f"{name} ({state})" for name, state in dead.items())
            yield Notice(f"Dead in most calibration trials, and so left out: {named}.")
        yield from self._use(calibration.model, calibration)

    def _command(self, command: Command) -> Iterator[Event]:
        match command.name:
            case "start":
                self.run += bool(self.trials) and self.trials[-1].run == self.run
                self._evidence.reset()
            case "recalibrate":
                self._ready_made = self._calibrated_on = None
                self.slice = self._new_slice()
                yield from self._use(None)
            case "labels":
                self._calibrated_on = None
                self.slice = self._new_slice()
                yield from self._use(None)
                yield from self._stream_opened()
            case "drop":
                yield from self._drop(tuple(map(standard_label, command.value)))
            case "reuse" if self._open_calibration:
                saved = self._open_calibration(command.value)
                self._check_reusable(saved)
                yield from self._use(self._fitted_to(saved, self.channels))
                self._ready_made, self._calibrated_on = saved, self._signature()
                self.reused = True
                yield Notice("An earlier calibration is in use.", "info")
            case "note":
                self.notes.append(command)
                yield Notice(f"Note: {command.value}", "info")

    def _drop(self, dropped: tuple[str, ...]) -> Iterator[Event]:
        signal = self.intake.chain.signal
        channels = tuple(name for name in signal.channels if name not in dropped) if signal else ()
        if signal and channels != self.channels:
            self._check_channels(channels)
            if self._ready_made:
                yield from self._use(self._fitted_to(self._ready_made, channels))
            elif self.model:
                calibration = self.slice.fit(channels)
                yield from self._use(calibration.model, calibration)
        self.dropped = dropped

    def _stream_opened(self) -> Iterator[Event]:
        if not self.intake.chain.signal or self.records_only:
            return
        if self._stream_changed():
            raise UserError(
                "The stream is back with another rate or other channels, so the calibration no "
                "longer holds. Restore the amplifier's settings, or recalibrate."
            )
        self._check_channels(self.channels)
        if self._ready_made and not self.model:
            yield from self._use(self._fitted_to(self._ready_made, self.channels))
            self._calibrated_on = self._signature()

    def _use(self, model: Model | None, calibration: Calibration | None = None) -> Iterator[Event]:
        self.model, self.calibration = model, calibration
        self._recent.clear()
        self._set_window()
        if calibration:
            yield Calibrated(calibration)

    def _set_window(self) -> None:
        features = self.source.features
        self.intake.chain.window = features.window if self.model else features.calibration_window

    def _new_slice(self) -> Slice:
        labeled = self.settings.calibration == "labeled"
        return Slice(self.source, self.settings.calibration_trials, labeled)

    def _signature(self) -> tuple[float, tuple[str, ...]] | None:
        signal = self.intake.chain.signal
        return (signal.rate, signal.channels) if signal else None

    def _stream_changed(self) -> bool:
        return self._calibrated_on is not None and self._signature() != self._calibrated_on

    def _kept(self, channels: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in channels if name not in self.dropped)

    def _check_channels(self, channels: tuple[str, ...]) -> None:
        if len(channels) < MIN_CHANNELS:
            raise UserError(f"Decoding needs {MIN_CHANNELS} or more electrodes. Drop fewer.")
        self.source.check_channels(channels)

    def _check_reusable(self, saved: Model) -> None:
        if not saved.calibrated:
            raise UserError("That is a source model. Choose a file from calibration/sub-ID/.")
        if (saved.classes, saved.features) != (self.classes, self.source.features):
            raise UserError(
                "That calibration has other classes or features than this session's model. "
                "Start a session with it as the model instead."
            )

    @staticmethod
    def _fitted_to(model: Model, channels: tuple[str, ...]) -> Model:
        shared = tuple(name for name in channels if name in model.channels)
        model.check_channels(shared)
        return without_slice(model, shared)


def _default_channels(source: Model) -> Sequence[str]:
    """Return the sensorimotor sites of a model of the whole head, and any other model's own."""
    if source.calibrated or not set(DEFAULT_CHANNELS) <= set(source.channels):
        return source.channels
    try:
        source.check_channels(DEFAULT_CHANNELS)
    except UserError:
        return source.channels
    return DEFAULT_CHANNELS
