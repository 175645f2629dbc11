"""Which frozen model decides a person's trials, on which electrodes, and how that changes."""

from collections.abc import Callable, Sequence

from bci_online.calibration.drift import DriftWatch
from bci_online.calibration.slice import Slice
from bci_online.calibration.verdict import Calibration
from bci_online.decoders.model import Model, Prediction
from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import DEFAULT_CHANNELS, standard_label
from bci_online.eeg.features import Epoch
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError


class Calibrator:
    """Collects a slice, calibrates, and then decides trial by trial: live, replayed or validated.

    Parameters
    ----------
    kind : {"unlabeled", "labeled", "none"}
    size : int
        Of the slice.
    warn : callable
        Is given what the operator should know.

    Attributes
    ----------
    model : Model or None
        The one that decides the next trial.
    calibration : Calibration or None
        The latest, if it was made from this session's trials.
    """

    def __init__(
        self,
        source: Model,
        kind: str,
        size: int,
        adaptive: bool = False,
        warn: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.source, self.kind = source, kind
        self.records_only = source.source is None and source.target is None and kind != "labeled"
        self.dropped: tuple[str, ...] = ()
        self.scored_own_slice = False
        self.slice = Slice(source, size, kind == "labeled")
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
    def calibrating(self) -> bool:
        """Whether the next trial belongs to a calibration slice."""
        return not (self.model or self._as_given or self.records_only)

    @property
    def reused(self) -> bool:
        """Whether an earlier calibration is in use, or has decided anything."""
        return self._saved_one_decided or bool(self._as_given and self._as_given.target)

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
        return DEFAULT_CHANNELS if whole_head else source.channels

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
        if self._as_given and not self.model:
            self._use_as_given(self._as_given, self.channels)

    def forget(self, given_too: bool = False) -> None:
        """Give up the calibration and its slice and, if asked, a model that needed none."""
        self.slice = Slice(self.source, self.slice.size, self.kind == "labeled")
        self._calibrated_on = None
        if given_too:
            self._as_given = None
        self._use(None)

    def collect(self, trial: int, cut: Cut, replace: bool) -> None:
        """Add a trial to the slice, and calibrate if that completes it."""
        self.slice.cuts[trial] = cut
        if not (channels := self.slice_channels()):
            return
        self._calibrated_on = self._rate, self._offered
        extended, complete = self.slice.extended, self.slice.complete(channels, replace)
        if not extended and (lacking := self.slice.lacking(channels)):
            self._warn(
                f"The calibration's trials hold too few of the class {lacking}, so it goes on "
                "until each class has its share."
            )
        if complete:
            calibration = self.slice.fit(channels)
            # Built-in cues make up for the artifacts that the fit has just found.
            if not replace or self.slice.extended or self.slice.complete(channels, replace):
                self.accept(calibration)

    def accept(self, calibration: Calibration) -> None:
        """Decide with a calibration that was made from the slice."""
        if dead := self.slice.dead(self.channels):
            self.dropped += tuple(dead)
            named = ", ".join(f"{name} ({state})" for name, state in dead.items())
            self._warn(f"Dead in most calibration trials, and so left out: {named}.")
        self.kind = calibration.model.calibration
        self._use(calibration.model, calibration)

    def drop(self, names: Sequence[str]) -> None:
        """Leave exactly these electrodes out, and cut the model down to the rest."""
        dropped = tuple(map(standard_label, names))
        if (channels := _without(self._offered, dropped)) != self.channels:
            self.source.check_channels(channels)
            if self._as_given:
                self._use_as_given(self._as_given, channels)
            elif self.model:
                calibration = self.slice.fit(channels)
                self._use(calibration.model, calibration)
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
        saved.features.check_rate(self._rate)
        self._use_as_given(saved, self.channels)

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

    def scored(self, epoch: Epoch, prediction: Prediction) -> None:
        """Take note of a test trial, once its decision is out."""
        assert self.model
        self.note_use()
        if self._as_given and not self.scored_own_slice and self.model.calibrated_on(epoch):
            self.scored_own_slice = True
            self._warn("The model was calibrated on this data, so the score is no test of it.")
        matrices = self.model.matrices(epoch)
        if self._watch and self.model.target:  # artifacts too: a large drift makes every epoch one
            for text in self._watch.take(matrices[0], self.model.target.recentering[0]):
                self._warn(text)
        if self.drift is not None:
            self.worst_drift = max(self.drift, self.worst_drift or 0)
        if self._adaptive and not prediction.artifact:
            self.model = self.model.update(matrices[None])

    def _use(self, model: Model | None, calibration: Calibration | None = None) -> None:
        self.model, self.calibration = model, calibration
        self._watch = DriftWatch(model.target, model.channels) if model and model.target else None

    def _use_as_given(self, model: Model, channels: Sequence[str]) -> None:
        self._use(model.for_cap([name for name in channels if name in model.channels]))
        self._as_given, self._calibrated_on = model, (self._rate, self._offered)


def _without(channels: Sequence[str], dropped: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in channels if name not in dropped)
