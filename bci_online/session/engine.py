"""The engine: one ordered sequence of inputs in, events out. It never looks ahead."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from bci_online.decoders.model import Model
from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import standard_label
from bci_online.eeg.epoch import Epoch
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Command, Input, Opened, Samples
from bci_online.errors import UserError
from bci_online.session.decoder import Decoder
from bci_online.session.events import Cued, Event, Notice, Phase, Trial
from bci_online.session.feedback import Evidence, hop_samples, slide
from bci_online.session.intake import Intake
from bci_online.session.settings import Settings
from bci_online.session.watch import SignalWatch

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
    running : bool
        Whether a run is active. Only then is anything selected.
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
        self.sliding = False
        self.running = True
        self.trials: list[Trial] = []
        self.run = 1
        self.notes: list[Command] = []
        self.decoder = Decoder(settings, source)
        features, channels = source.features, self.decoder.default_channels()
        self.intake = Intake(settings, self.classes, features, features.window, channels)
        self._open_calibration = open_calibration
        self._evidence = Evidence(settings.feedback, self.classes, settings.self_paced)
        self._watch = SignalWatch()
        self._held: list[Samples] = []
        self._wanted = 0

    def check(self, header: StreamHeader) -> None:
        """Raise a UserError now if this stream could not be decoded."""
        if self.decoder.records_only:
            return
        self.decoder.check(self.intake.signal_for(header).channels, self.decoder.dropped)
        labels = self.intake.labels_for(header)
        if unknown := [name for name in self.settings.drop if standard_label(name) not in labels]:
            raise UserError(f"--drop names {', '.join(unknown)}, but no channel is labelled so.")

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
        next_file = isinstance(item, Opened) and item.new_run and self.intake.header is not None
        yield from self._process(self.intake.take(item))
        self.run += next_file  # only now: the intake has just given up the last file's open trials
        yield from _guarded(self._obey(item))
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
        if self.sliding and self.decoder.model and (signal := self.intake.chain.signal):
            hop = hop_samples(self.settings.feedback, signal.rate)
            self._wanted = min(self._wanted, hop - signal.timeline.count % hop)

    def _process(self, taken: Iterable[Cut | Cued | Notice | None]) -> Iterator[Event]:
        signal, decoder = self.intake.chain.signal, self.decoder
        since = signal.timeline.count if signal else 0
        model, n_trials = decoder.model, len(self.trials)
        for item in taken:
            if isinstance(item, Cut):
                yield from self._trial(item)
            elif item is not None:
                yield item
            elif signal:
                # The decision went first, for its latency; these windows ended before it.
                selecting = self.running and not self.intake.paused
                if self.sliding and selecting and model and not decoder.stream_changed:
                    hop = hop_samples(self.settings.feedback, signal.rate)
                    yield from _guarded(slide(signal, model, self._evidence, since, hop))
                yield from self._watch(signal)
                if len(self.trials) > n_trials:
                    self._evidence.reset()
                model, since, n_trials = decoder.model, signal.timeline.count, len(self.trials)
        if len(self.trials) > n_trials:
            self._evidence.reset()

    def _trial(self, cut: Cut) -> Iterator[Event]:
        decoder, number = self.decoder, len(self.trials) + 1
        phase: Phase = "calibration" if decoder.calibrating or decoder.records_only else "test"
        status = "changed" if decoder.stream_changed else cut.status(decoder.channels)
        row = partial(Trial, self.run, number, cut.onset_s, phase, cut.label)
        if phase == "test" and status == "ok" and cut.epoch and decoder.model:
            yield from _guarded(self._decide(decoder.model, cut, cut.epoch, row))
            if len(self.trials) == number:
                return
        status = "error" if (phase, status) == ("test", "ok") else status
        self.trials.append(row(status, cut.cue_time, cut.end_time))
        yield self.trials[-1]
        if dead := [f"{name} is {cut.dead[name]}" for name in decoder.channels if name in cut.dead]:
            yield Notice(f"In trial {number}, {', '.join(dead)}. Fix the contact, or drop it.")
        if decoder.calibrating and status != "changed":
            yield from _guarded(decoder.collect(number, cut, self.intake.built_in_cues))
            # Which of the slice's trials count depends on all of them.
            channels = decoder.calibration_channels()
            for earlier in decoder.slice.cuts:
                status = decoder.slice.status(earlier, channels)
                self.trials[earlier - 1] = replace(self.trials[earlier - 1], status=status)

    def _decide(
        self, model: Model, cut: Cut, epoch: Epoch, row: Callable[..., Trial]
    ) -> Iterator[Event]:
        prediction = model.predict(epoch)
        status = "artifact" if prediction.artifact else "ok"
        decision = self.classes[prediction.probabilities.argmax()]
        probabilities = tuple(prediction.probabilities.tolist())
        self.trials.append(row(status, cut.cue_time, cut.end_time, decision, probabilities))
        yield self.trials[-1]
        yield from self.decoder.scored(epoch, prediction.artifact)

    def _obey(self, item: Input) -> Iterator[Event]:
        """Do the decoder's part of an input, once the intake has done its own."""
        decoder = self.decoder
        if isinstance(item, Command) and item.name in ("start", "recalibrate", "abort"):
            self.running = item.name != "abort"
        match item:
            case Opened():
                decoder.attach(self.intake.chain.signal)
            case Command("labels"):
                decoder.forget()
                decoder.attach(self.intake.chain.signal)
            case Command("start"):
                self.run += bool(self.trials) and self.trials[-1].run == self.run
                self._evidence.reset()
            case Command("recalibrate"):
                decoder.forget(ready_made_too=True)
            case Command("drop", names):
                yield from decoder.drop(names)
            case Command("reuse", name) if self._open_calibration:
                decoder.reuse(self._open_calibration(name))
                yield Notice("An earlier calibration is in use.", "info")
            case Command("note", text):
                self.notes.append(item)
                yield Notice(f"Note: {text}", "info")


def _guarded(events: Iterator[Event]) -> Iterator[Event]:
    """Keep a decoder's failure to the one trial or command that met it."""
    try:
        yield from events
    except UserError as error:
        yield Notice(str(error), "error")
    except Exception as error:
        logger.exception("The decoder failed")
        yield Notice(f"The decoder failed ({error!r}). Recording goes on.", "error")
