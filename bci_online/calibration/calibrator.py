"""Which frozen model decides a person's trials, on which electrodes, and how that changes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from bci_online.calibration.drift import DriftWatch
from bci_online.calibration.rest import FEWEST_REST_S, NO_REST, RestWindows
from bci_online.calibration.slice import Slice
from bci_online.calibration.verdict import Calibration
from bci_online.decoders.model import Model, Prediction
from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import DEFAULT_CHANNELS, standard_label
from bci_online.eeg.features import Epoch, signals_of
from bci_online.eeg.markers import REST
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError

_REST_REMEDY = "Self-paced commands need a baseline, or over 5 s from cue to cue. Calibrate so."
_CHEAP_CHANNELS = 32


class Calibrator:
    """Collects a slice, calibrates, and then decides trial by trial: live, replayed or validated.

    Parameters
    ----------
    kind : {"unlabeled", "labeled", "none"}
    size : int
        Of the slice.
    learn_every : int, optional
        Learn from the slice's cues, and again after every so many test trials.
    needs_rest : bool
        Whether the session is self-paced. Otherwise rest is learnt only where that is cheap.
    warn : callable
        Is given what the operator should know.

    Attributes
    ----------
    model : Model or None
        The one that decides the next trial.
    calibration : Calibration or None
        The latest, if it was made from this session's trials.
    number : int
        Counts the models that have been in use.
    """

    def __init__(
        self,
        source: Model,
        kind: str,
        size: int,
        adaptive: bool = False,
        learn_every: int | None = None,
        needs_rest: bool = False,
        warn: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._learn_every = learn_every
        if learn_every or (kind == "labeled" and not source.fits_labels_itself):
            source = source.for_learning()
        self.source, self.kind = source, kind
        self.number, self._needs_rest = 0, needs_rest
        self.windows = RestWindows()
        self._lessons: list[tuple[Epoch, str]] = []
        self._n_finished = 0
        self._may_know = source.target is not None  # of trials that come again
        self._saved = kind == "none" and source.target is not None
        self.records_only = source.source is None and source.target is None and kind != "labeled"
        self.dropped: tuple[str, ...] = ()
        self.scored_own_slice = False
        self.slice = Slice(source, size, kind == "labeled" or bool(learn_every))
        self.model: Model | None = None
        self.calibration: Calibration | None = None
        self._adaptive, self._warn = adaptive, warn
        self._as_given = source if kind == "none" else None  # decodes in place of a calibration
        self._saved_one_decided = False
        self._offered: tuple[str, ...] = ()
        self._rate = 0.0
        self._calibrated_on: tuple[float, tuple[str, ...]] | None = None
        self._watch: DriftWatch | None = None
        self.worst_drift: float | None = None

    @property
    def basis(self) -> Model:
        """The model whose bands and windows the next epoch must have."""
        return self._as_given or self.source

    @property
    def reads_samples(self) -> bool:
        """Whether epochs must keep their samples. Without a source, anything may want them."""
        return any(not one.source or one.source.reads_samples for one in (self.source, self.basis))

    @property
    def calibrating(self) -> bool:
        """Whether the next trial belongs to a calibration slice."""
        return not (self.model or self._as_given or self.records_only)

    @property
    def reused(self) -> bool:
        """Whether an earlier calibration is in use, or has decided anything."""
        return self._saved_one_decided or self._saved

    @property
    def channels(self) -> tuple[str, ...]:
        """The electrodes that are not dropped."""
        return _without(self._offered, self.dropped)

    @property
    def stream_changed(self) -> bool:
        """Whether the stream's rate or channels are no longer those of the calibration."""
        return self._calibrated_on not in (None, (self._rate, self._offered))

    @property
    def drift(self) -> float | None:
        """How far the latest trials lie from the calibration. Over 1 is too far."""
        return self._watch.drift if self._watch else None

    def default_channels(self) -> Sequence[str]:
        """Return the sensorimotor sites for a model of the whole head, or else the model's own."""
        source = self.source
        whole_head = source.source and not source.target and source.serves(DEFAULT_CHANNELS)
        return source.in_order(DEFAULT_CHANNELS) if whole_head else source.channels

    def slice_channels(self) -> tuple[str, ...]:
        """Return the electrodes in use, less those that the slice so far shows to be dead."""
        return _without(self.channels, tuple(self.slice.dead(self.channels)))

    def attach(self, rate: float, channels: tuple[str, ...]) -> None:
        """Decode epochs of this rate and these channels from now on."""
        self._rate, self._offered = rate, channels
        if not channels or self.records_only:
            return
        if self.stream_changed:
            raise UserError(
                "The stream is back with another rate or other channels, so the calibration no "
                "longer holds. Restore the amplifier's settings, or recalibrate."
            )
        self.source.check_channels(self.channels)
        if rate:
            self.source.check_rate(rate)
        if self._as_given and not self.model:
            self._use_as_given(self._as_given, self.channels)

    def forget(self, given_too: bool = False) -> None:
        """Give up the calibration and its slice and, if asked, a model that needed none."""
        if given_too and self._learn_every and self.model:  # the labels are kept
            self.teach()
            self.source = replace(self.source, learnt=self.model.learnt)
        self.slice = Slice(self.source, self.slice.size, self.slice.labeled)
        self._calibrated_on = None
        self.windows = RestWindows()
        if given_too:
            self._as_given, self._saved = None, False
        self._use(None)

    @property
    def learns_rest(self) -> bool:
        """Whether it wants the calibration's short windows."""
        needed = self._needs_rest or REST in self.source.classes
        return self.calibrating and (needed or len(self._offered) <= _CHEAP_CHANNELS)

    def _with_rest(self, calibration: Calibration) -> Calibration:
        model, rest = calibration.model, self.windows.rest_of(calibration.model)
        if self._needs_rest and not rest:
            verdict = f"Poor calibration: it holds under {FEWEST_REST_S} s of rest. {_REST_REMEDY}"
            return Calibration(model, False, verdict)
        return replace(calibration, model=replace(model, rest=rest))

    def collect(self, trial: int, cut: Cut, replacing: bool) -> None:
        """Add a trial to the slice, and calibrate if that completes it."""
        self.slice.cuts[trial] = cut
        if not (channels := self.slice_channels()):
            return
        self._calibrated_on = self._rate, self._offered
        self.source.prepare(channels)
        extended, complete = self.slice.extended, self.slice.complete(channels, replacing)
        if not extended and (lacking := self.slice.lacking(channels)):
            self._warn(
                f"The calibration's trials hold too few of the class {lacking}, so it goes on "
                "until each class has its share."
            )
        if complete:
            calibration = self.slice.fit(channels)
            # Built-in cues make up for the artifacts that the fit has just found.
            if not replacing or self.slice.extended or self.slice.complete(channels, replacing):
                self.accept(calibration)

    def accept(self, calibration: Calibration) -> None:
        """Decide with a calibration that was made from the slice."""
        if dead := self.slice.dead(self.channels):
            self.dropped += tuple(dead)
            named = ", ".join(f"{name} ({state})" for name, state in dead.items())
            self._warn(f"Dead in most calibration trials, and so left out: {named}.")
        self.kind = "unlabeled" if self.kind == "none" else self.kind
        calibration = self._with_rest(calibration)
        self._use(calibration.model, calibration)

    def drop(self, names: Sequence[str]) -> None:
        """Leave exactly these electrodes out, and cut the model down to the rest."""
        dropped = tuple(map(standard_label, names))
        if (channels := _without(self._offered, dropped)) != self.channels:
            self.source.check_channels(channels)
            lessons = self._lessons, self._n_finished
            if self._as_given:
                self._use_as_given(self._as_given, channels)
            elif self.model:
                calibration = self.slice.fit(channels)
                if self._learn_every and (learnt := self.model.learnt):
                    model = calibration.model.taught(learnt.blocks, learnt.same_day)
                    calibration = replace(calibration, model=model)
                calibration = self._with_rest(calibration)
                self._use(calibration.model, calibration)
            self._lessons, self._n_finished = lessons
        self.dropped = dropped

    def reuse(self, saved: Model) -> None:
        """Decode with an earlier calibration."""
        if not saved.target:
            raise UserError("That is a source model. Choose a file from calibration/sub-ID/.")
        if saved.classes != self.source.classes:
            raise UserError(
                "That calibration has other classes than this session's model. "
                "Start a session with it as the model instead."
            )
        if self._needs_rest and not saved.rest:
            raise UserError(NO_REST)
        saved.check_rate(self._rate)
        self._use_as_given(saved.for_learning() if self._learn_every else saved, self.channels)
        self._saved = self._may_know = True

    def decide(self, cut: Cut) -> tuple[TrialStatus, Prediction | None]:
        """Return a trial's status, and its prediction if a model can make one."""
        status = TrialStatus.CHANGED if self.stream_changed else cut.status(self.channels)
        if status is not TrialStatus.OK or not (self.model and cut.epoch):
            return status, None
        prediction = self.model.predict(cut.epoch)
        return TrialStatus.ARTIFACT if prediction.artifact or cut.marked_bad else status, prediction

    def note_use(self) -> None:
        """Take note that the model has decided or selected."""
        self._saved_one_decided = self.reused

    def finished(self, cut: Cut, prediction: Prediction | None) -> bool:
        """Take a test trial once its decision is out. Return whether a new model is in use."""
        if self.model and cut.epoch and prediction:
            self.note_use()
            known = self._may_know and self.model.calibrated_on(cut.epoch)
            if known and not self.scored_own_slice:
                self.scored_own_slice = True
                self._warn("The model was calibrated on this data, so the score is no test of it.")
            if self._learn_every and not (known or prediction.gross or cut.marked_bad):
                self._lessons.append((cut.epoch, cut.label))
            self._follow(self.model, cut.epoch, adapt=self._adaptive and not prediction.artifact)
        self._n_finished += 1
        return self._n_finished == self._learn_every and self.teach()

    def teach(self) -> bool:
        """Fit a new model on the trials since the last one, and return whether there were any."""
        lessons, model = self._lessons, self.model
        self._lessons, self._n_finished = [], 0
        if not model or len(lessons) < (1 if model.target else 2):
            return False
        epochs = [epoch.pick(model.channels) for epoch, _ in lessons]
        trials = np.array(list(map(model.features.matrices, epochs)))
        labels = np.array([model.classes.index(label) for _, label in lessons])
        self.model = model.update(trials, labels, signals_of(epochs))
        self._as_given = self._as_given and self.model
        self.number += 1
        return True

    def _follow(self, model: Model, epoch: Epoch, adapt: bool) -> None:
        matrices = model.matrices(epoch)
        if self._watch and model.target:  # artifacts too: a large drift makes every epoch one
            for text in self._watch.take(matrices[0], model.target.recentering[0]):
                self._warn(text)
        if self.drift is not None:
            self.worst_drift = max(self.drift, self.worst_drift or 0)
        if adapt:
            self.model = model.update(matrices[None])

    def _use(self, model: Model | None, calibration: Calibration | None = None) -> None:
        self.model, self.calibration = model, calibration
        if model:
            self.number += 1
        self._lessons, self._n_finished = [], 0
        self._watch = DriftWatch(model.target, model.channels) if model and model.target else None

    def _use_as_given(self, model: Model, channels: Sequence[str]) -> None:
        self._use(cut := model.for_cap([name for name in channels if name in model.channels]))
        if self._needs_rest and not cut.rest:
            self._warn(NO_REST)
        self._as_given, self._calibrated_on = model, (self._rate, self._offered)


@lru_cache
def _without(channels: tuple[str, ...], dropped: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in channels if name not in dropped)
