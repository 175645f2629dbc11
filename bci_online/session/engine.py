"""The engine: one ordered sequence of inputs in, events out. It never looks ahead."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from bci_online.calibration.calibrator import Calibrator
from bci_online.decoders.model import Model
from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import standard_label
from bci_online.eeg.clocks import Clocks
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import BadSpan, Command, Input, Lost, Marker, Opened, Samples
from bci_online.eeg.markers import BASELINE_START, FEEDBACK, TRIAL_START
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.session import commands, events
from bci_online.session.events import Notice, Output, Trial
from bci_online.session.intake import Intake, SignalWatch
from bci_online.session.scores import Overlaps, missing_class, score, swapped_sides
from bci_online.session.settings import ANONYMOUS, Settings
from bci_online.session.sliding import Sliding
from bci_online.session.state import ACTIVE, TRANSITIONS, State, Status

logger = logging.getLogger(__name__)


class Engine:
    """Owns a session's state. Others `feed` it, take its events and read its `status`.

    Parameters
    ----------
    open_calibration : callable, optional
        Returns the calibration that a `Reuse` names. Without it, those are ignored.

    Attributes
    ----------
    outputs : list of callable
        Each is called with each event as soon as that is known, in this order.
    sliding : bool
        Whether to predict sliding windows in a cued session too. No trial depends on them.
    samples_wanted : int
        Fewer further samples than this can bring no event.
    """

    def __init__(
        self,
        settings: Settings,
        source: Model,
        open_calibration: Callable[[str], Model] | None = None,
    ) -> None:
        self.settings, self.source = settings, source
        self.sliding = False
        self._open_calibration = open_calibration
        self.outputs: list[Output] = []
        self._failures: set[str] = set()
        self._state, self._run = State.CAP_CHECK, 1
        self._trials: list[Trial] = []
        self._n_told = 0
        self._calibration_of: str | None = None
        self._notes: list[commands.Note] = []
        self._calibrator = Calibrator(
            source,
            settings.calibration,
            settings.calibration_trials,
            settings.adaptive,
            settings.learn_every if settings.learn else None,
            settings.self_paced,
            self._warn,
        )
        self._calibrator.dropped = tuple(map(standard_label, settings.drop))
        channels = self._calibrator.default_channels()
        self._intake = Intake(settings, source.classes, channels, self._warn)
        self._sliding = Sliding(settings, source.classes, self._calibrator, self._take_outcome)
        self._points = self._best_points = 0
        self._clocks, self._watch = Clocks(), SignalWatch()
        self._overlaps = Overlaps()
        self._built_in_cues = False
        self._held: list[Samples] = []
        self.samples_wanted, self._seconds = 0, 0.0

    def emit(self, event: events.Event) -> None:
        """Tell every output. One that fails is reported once, and stops nothing."""
        for output in self.outputs:
            try:
                output(event)
            except Exception as error:
                if (kind := repr((output, type(error)))) not in self._failures:
                    self._failures.add(kind)
                    logger.exception("An output failed")
                    self.emit(
                        Notice(f"An output failed ({error!r}). The session goes on.", "error")
                    )

    def check(self, header: StreamHeader) -> tuple[str, ...]:
        """Return the channels that this stream offers the model, or raise a UserError."""
        if self._calibrator.records_only:
            return ()
        labels, channels = self._intake.layout_of(header)
        self.source.check_rate(header.rate)
        self.source.check_channels([one for one in channels if one not in self._calibrator.dropped])
        if unknown := [name for name in self.settings.drop if standard_label(name) not in labels]:
            raise UserError(f"--drop names {', '.join(unknown)}, but no channel is labelled so.")
        return channels

    def feed(self, item: Input) -> None:
        """Take the next input."""
        if self._state is State.OVER:
            return
        if isinstance(item, Samples):
            # Filtering costs per call, not per sample, so chunks wait until something is due.
            self._held.append(item)
            self.samples_wanted -= len(item.stamps)
            if self.samples_wanted <= 0:
                self._release()
            return
        self._release()
        with self._guarded():
            match self._clocks.local(item):
                case Marker() as marker:
                    self._mark(marker)
                case Opened(header):
                    self._open(header)
                case Lost():
                    self._intake.lose()
                    self._cut()
                case BadSpan() as span:
                    self._intake.chain.bad_spans.append(span)
                case Command() as command:
                    self._obey(command)
        self._settle()
        self.samples_wanted = 0

    def samples_missing(self) -> int:
        """Return how many more samples the next decision needs, or 0 if none is coming."""
        chain = self._intake.chain
        if not (self._calibrator.model and chain.signal and (samples := chain.next_epoch())):
            return 0
        return samples[1] - chain.signal.timeline.count - sum(len(one.stamps) for one in self._held)

    def foresee(self) -> None:
        """Decide the unfinished epoch and tell nobody. That changes no result, only its delay."""
        self._release()
        chain, model = self._intake.chain, self._calibrator.model
        if model and chain.signal and (samples := chain.next_epoch()):
            with contextlib.suppress(Exception):  # the decision itself will meet it, and say so
                model.foresee(chain.signal.epoch(*samples)[0])

    def status(self) -> Status:
        """Return a frozen snapshot."""
        intake, calibrator = self._intake, self._calibrator
        signal, origin, calibration = (
            intake.chain.signal,
            intake.chain.origin,
            calibrator.calibration,
        )
        sliding, rest = self._sliding, calibrator.model and calibrator.model.rest
        referee = sliding.feedback.referee
        due, slice_ = calibrator.calibrating, calibrator.slice
        usable = slice_.usable(calibrator.slice_channels()) if due else ()
        done = len(usable if self._built_in_cues else slice_.cuts)
        return Status(
            self.settings,
            self._state,
            self.source.classes,
            self._run,
            tuple(self._trials),
            waiting=len(intake.chain.cues),
            epoch_end_s=calibrator.basis.features.span[1],
            notes=tuple((note.stamp - (origin or note.stamp), note.text) for note in self._notes),
            unmatched=intake.unmatched.copy(),
            header=intake.header,
            problem=intake.problem,
            labels=intake.labels,
            used=(calibrator.model or calibrator).channels,
            dropped=(*intake.marked_bad, *calibrator.dropped),
            unit_factor=signal.units.factor if signal else 1.0,
            seconds=self._seconds,
            measured_rate=signal.timeline.measured_rate if signal else None,
            overall_rate=signal.timeline.overall_rate if signal else None,
            gaps=intake.gaps,
            lost_samples=intake.lost_samples,
            calibration=calibrator.kind,
            model_number=calibrator.number,
            calibration_due=due,
            usable=usable,
            progress=(done, slice_.size) if due else (0, 0),
            verdict=calibration.verdict if calibration else None,
            calibration_good=calibration.good if calibration else True,
            reused=calibrator.reused,
            scored_own_slice=calibrator.scored_own_slice,
            drift=calibrator.drift,
            worst_drift=calibrator.worst_drift,
            threshold=sliding.control.threshold(rest)
            if rest and self.settings.self_paced
            else None,
            n_selections=sliding.control.n_selections,
            control=sliding.score(final=self._state is State.OVER),
            steering=bool(referee and referee.open),
            points=self._points,
            best_points=self._best_points,
            difficulty=referee.difficulty if referee else None,
            calibration_of=self._calibration_of,
        )

    def _obey(self, command: Command) -> None:
        intake, calibrator = self._intake, self._calibrator
        allowed, after = TRANSITIONS.get(type(command), ((self._state,), None))
        if self._state not in allowed:
            return
        match command:
            case commands.Start():
                if self._trials and self._trials[-1].run == self._run:
                    self._run += 1
                self._sliding.prompting, self._points = False, 0
                if self._state is State.CAP_CHECK and not self._trials:
                    self._name_owner(self.source)
            case commands.Abort() | commands.Stop():
                self._cut(give_up=TrialStatus.ABORTED)
            case commands.Recalibrate():
                self._cut(give_up=TrialStatus.ABORTED)
                self._tell_trials()
                calibrator.forget(given_too=True)
            case commands.NextFile():
                self._cut(give_up=TrialStatus.INCOMPLETE)
                intake.next_file()
                self._sliding.next_file()
                self._run += 1
            case commands.Finish():
                self._cut(give_up=TrialStatus.INCOMPLETE)
                self._tell_trials()
                self._conclude()
            case commands.Relabel(labels) if intake.header:
                self._cut(give_up=TrialStatus.ABORTED)
                self._tell_trials()
                intake.relabel(labels)
                calibrator.forget()
                self._open(intake.header)
            case commands.Drop(channels):
                before = calibrator.calibration
                calibrator.drop(channels)
                if calibrator.calibration and calibrator.calibration is not before:
                    self.emit(events.Calibrated(calibrator.calibration))
            case commands.Reuse(path) if self._open_calibration:
                calibrator.reuse(saved := self._open_calibration(path))
                self._name_owner(saved)
                self._tell_trials()
                self.emit(Notice("An earlier calibration is in use.", "info"))
            case commands.SetThreshold(threshold) if 0 < threshold < math.inf:
                self._sliding.control.chosen_threshold = threshold
                self.emit(Notice(f"The threshold is now {threshold:.2f}.", "info"))
            case commands.Note(text):
                self._notes.append(command)
                self.emit(Notice(f"Note: {text}", "info"))
        self._cut_for_the_model()
        self._settle(after, command)

    def _cut_for_the_model(self) -> None:
        if signal := self._intake.chain.signal:
            signal.keeps_samples = self._calibrator.reads_samples
            if signal.features != (features := self._calibrator.basis.features):
                signal.use(features)

    def _name_owner(self, model: Model) -> None:
        """Say whose saved calibration is in use, unless it is known to be the participant's."""
        if model.target is None:
            return
        self._calibration_of = owner = model.participant or ANONYMOUS
        participant = self.settings.participant
        if owner == ANONYMOUS:
            self._warn("The saved calibration names no participant. Check that it is this one's.")
        elif owner.casefold() != participant.casefold():
            self._warn(
                f"The saved calibration is that of {owner}, and this session {participant}'s."
            )

    def _conclude(self) -> None:
        """Learn from the last trials, and say what makes the session's score doubtful."""
        calibrator, classes = self._calibrator, self.source.classes
        with self._guarded():
            if calibrator.teach() and calibrator.model:
                self.emit(events.Updated(calibrator.model))
        tally = score(self._trials, classes)
        if calibrator.calibrating and (lacking := calibrator.slice.lacking(calibrator.channels)):
            cause = f"The calibration never got enough trials of the class {lacking}."
            self.emit(Notice(f"{cause} Check --events, and mix the cues.", "error"))
        swapped = None if self.settings.blind else swapped_sides(tally)  # it tells the true score
        if not self.settings.self_paced and (doubt := missing_class(tally, classes) or swapped):
            self._warn(doubt)

    def _settle(self, state: State | None = None, cause: Command | None = None) -> None:
        """Move to a state, or between the two active ones as the calibration demands."""
        after = state or self._state
        if after in ACTIVE:
            after = State.CALIBRATING if self._calibrator.calibrating else State.RUNNING
        if state or after is not self._state:
            self._state = after
            self._sliding.interrupt(
                isinstance(cause, commands.Pause | commands.Stop | commands.Abort)
            )
            referee = self._sliding.feedback.referee
            if referee and not isinstance(cause, commands.Pause | commands.Resume):
                referee.open = None
            self.emit(events.StateChanged(after, cause))

    def _open(self, header: StreamHeader) -> None:
        with self._guarded():
            self._intake.open(header, self._calibrator.basis.features)
        self._cut_for_the_model()
        signal = self._intake.chain.signal
        self._calibrator.attach(header.rate, signal.channels if signal else ())

    def _mark(self, marker: Marker) -> None:
        built_in = marker.sender == "local"
        if built_in:
            if int(marker.text) in (BASELINE_START, TRIAL_START, FEEDBACK):
                self._sliding.prompting = int(marker.text) != FEEDBACK
            self.emit(events.Marked(int(marker.text), marker.stamp))
        # A built-in trial that is under way at a pause is still cued.
        wanted = self._state in ACTIVE or (built_in and self._state is State.PAUSED)
        if (label := self._intake.cued(marker)) and wanted:
            self._built_in_cues = built_in
            number = len(self._trials) + len(self._intake.chain.cues) + 1
            self._sliding.cue(number, label, marker.stamp)
            self._intake.expect(marker.stamp, label)
            self.emit(events.Cued(label, marker.stamp))
            self._cut()

    def _release(self) -> None:
        if not self._held:
            return
        joined, self._held = Samples.join(self._held), []
        if not (header := self._intake.header):
            return
        self._seconds += len(joined.stamps) / header.rate
        chain, sliding = self._intake.chain, self._sliding
        sliding.wanted = self.sliding
        for since in chain.extend(self._clocks.samples(joined)):
            assert chain.signal
            state, model = self._state, sliding.model(self._state)
            if state is State.CALIBRATING and self._calibrator.learns_rest:
                sliding.collect(chain.signal, since)
            self._cut()  # the decision goes first, though these windows ended before it
            if model:
                with self._guarded():
                    sliding.read(chain.signal, since, chain.origin or 0, model, state, self._run)
            for notice in self._watch(chain.signal):
                self.emit(notice)
        self.samples_wanted = chain.samples_until_due()
        if chain.signal and sliding.model(self._state):
            hop = sliding.hop(header.rate)
            self.samples_wanted = min(self.samples_wanted, hop - chain.signal.timeline.count % hop)

    def _take_outcome(self, event: events.Event) -> None:
        """Pass on what the sliding windows give, and keep a trial's outcome in its row."""
        if isinstance(event, events.Outcome) and event.trial <= len(self._trials):
            row = self._trials[event.trial - 1]
            self._trials[event.trial - 1] = replace(
                row, outcome=event.outcome, time_to_outcome_s=event.time_s
            )
            self._points += event.points
            self._best_points = max(self._best_points, self._points)
        self.emit(event)

    def _cut(self, give_up: TrialStatus | None = None) -> None:
        for cut in self._intake.cuts(give_up):
            self._trial(cut)

    def _trial(self, cut: Cut) -> None:
        calibrator, number = self._calibrator, len(self._trials) + 1
        in_slice = calibrator.calibrating
        phase: events.Phase = "calibration" if in_slice or calibrator.records_only else "test"
        status, prediction = TrialStatus.ERROR, None
        with self._guarded():
            status, prediction = calibrator.decide(cut)
        if phase == "test" and status is TrialStatus.OK and not prediction:
            status = TrialStatus.ERROR
        chances = tuple(prediction.probabilities.tolist()) if prediction else ()
        decision = self.source.classes[chances.index(max(chances))] if chances else None
        cue = (self._run, number, cut.onset_s, phase, cut.label)
        overlaps = self._overlaps(self._run, cut.onset_s, calibrator.basis.features.window)
        decided = (decision, chances, overlaps, calibrator.number if prediction else None)
        self._trials.append(Trial(*cue, status, cut.cue_time, cut.end_time, *decided))
        if not in_slice:
            self._tell_trials()
        self.emit(events.Epoched(number, cut, in_slice))
        dead = [f"{name} is {cut.dead[name]}" for name in calibrator.channels if name in cut.dead]
        if dead:
            self._warn(f"In trial {number}, {', '.join(dead)}. Fix the contact, or drop it.")
        with self._guarded():
            if phase == "test" and calibrator.finished(cut, prediction) and calibrator.model:
                self.emit(events.Updated(calibrator.model))
                self.emit(
                    Notice(f"Model {calibrator.number} takes over, having learnt more.", "info")
                )
            elif in_slice and status is not TrialStatus.CHANGED:
                self._collect(number, cut)

    def _collect(self, number: int, cut: Cut) -> None:
        calibrator = self._calibrator
        with self._guarded():
            calibrator.collect(number, cut, self._built_in_cues)
        channels = calibrator.slice_channels()
        for earlier in calibrator.slice.cuts:  # which of them count depends on all of them
            status = calibrator.slice.status(earlier, channels)
            self._trials[earlier - 1] = replace(self._trials[earlier - 1], status=status)
        if calibrator.calibration:
            self._tell_trials()
            self.emit(events.Calibrated(calibrator.calibration))
            self._settle()

    def _tell_trials(self) -> None:
        for trial in self._trials[self._n_told :]:
            self._n_told += 1
            self.emit(trial)

    def _warn(self, text: str) -> None:
        self.emit(Notice(text))

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """Keep a failure to the one trial or command that met it."""
        try:
            yield
        except UserError as error:
            self.emit(Notice(str(error), "error"))
        except Exception as error:
            logger.exception("The decoder failed")
            self.emit(Notice(f"The decoder failed ({error!r}). Recording goes on.", "error"))
