"""The calibration slice: which trials and electrodes count, when it is complete, its verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.decoders.model import Model
from bci_online.decoders.potato import outliers
from bci_online.eeg.chain import Cut, dead_in_most
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError

_FEWEST_TRIALS = 2
_ENOUGH_TRIALS = 6
_ENOUGH_PER_CLASS_ALONE = 5
_TOLERABLE_ARTIFACTS = 1 / 3


@dataclass(frozen=True)
class Calibration:
    """A calibrated model, and whether its slice was ``good``, with a ``verdict`` in plain words."""

    model: Model
    good: bool
    verdict: str


class Slice:
    """Collects a person's first ``size`` trials, and turns them into a calibration."""

    def __init__(self, source: Model, size: int, labeled: bool) -> None:
        self.size = size
        self.cuts: dict[int, Cut] = {}  # by trial number
        self._source = source
        self._labeled = labeled
        self._rejected: set[int] = set()

    def status(self, trial: int, channels: Sequence[str]) -> TrialStatus:
        """Return ``ok`` if a trial goes into the fit, or else the reason."""
        rejected = trial in self._rejected or self.cuts[trial].marked_bad
        return TrialStatus.ARTIFACT if rejected else self.cuts[trial].status(channels)

    def usable(self, channels: Sequence[str]) -> tuple[str, ...]:
        """Return the cued class of each trial that goes into the fit."""
        kept = (n for n in self.cuts if self.status(n, channels) is TrialStatus.OK)
        return tuple(self.cuts[number].label for number in kept)

    def dead(self, channels: Sequence[str]) -> dict[str, TrialStatus]:
        """Return the electrodes to leave out, if the model can do without them."""
        dead = {k: v for k, v in dead_in_most(list(self.cuts.values())).items() if k in channels}
        return dead if self._source.serves([name for name in channels if name not in dead]) else {}

    def complete(self, channels: Sequence[str], replace: bool) -> bool:
        """Whether to stop. With ``replace``, unusable trials are made up for, within reason."""
        usable = len(self.usable(channels))
        fewest = max(_FEWEST_TRIALS, self.size // 3)
        most = 2 * self.size if replace else self.size
        return usable >= self.size or (len(self.cuts) >= most and usable >= fewest)

    def fit(self, channels: Sequence[str]) -> Calibration:
        """Calibrate on these channels. Unlabeled calibration is not handed the labels."""
        source = self._source
        channels = source.in_order(channels)
        whole = {n: cut for n, cut in self.cuts.items() if cut.status(channels) is TrialStatus.OK}
        whole = {number: cut for number, cut in whole.items() if not cut.marked_bad}
        self._check(Counter(cut.label for cut in whole.values()))
        epochs = (cut.epoch.pick(channels) for cut in whole.values() if cut.epoch)
        trials = np.array([source.features.matrices(epoch) for epoch in epochs])
        n_bands = len(source.features.bands)
        rejected = outliers(trials[:, :n_bands]) if n_bands > 1 else np.zeros(len(trials), bool)
        labels = None
        if self._labeled:
            labels = np.array([source.classes.index(cut.label) for cut in whole.values()])
            # A class that is all outliers is how this person does the task, not an artifact.
            rejected &= np.isin(labels, labels[~rejected])
            labels = labels[~rejected]
        model = source.calibrate(channels, trials[~rejected], labels)
        self._rejected = {number for number, out in zip(whole, rejected, strict=True) if out}
        return _judged(model, self.usable(channels), int(rejected.sum()))

    def _check(self, counts: Counter[str]) -> None:
        if counts.total() < _FEWEST_TRIALS:
            raise UserError("Too few calibration trials are usable on these electrodes.")
        missing = [name for name in self._source.classes if not counts[name]]
        if missing and self._source.source is None:
            raise UserError(
                f"The calibration has no usable trial of {' or '.join(missing)}, and there is no "
                "source model to stand in. Raise --calibration-trials."
            )


def _judged(model: Model, cued: Sequence[str], n_rejected: int) -> Calibration:
    """Return the calibration with a sentence or two for the operator.

    This judges the signal. Only feedback trials can show how well the person is decoded.
    """
    tally = f"{len(cued)} clean trials" + (
        f", {n_rejected} left out as artifacts" * bool(n_rejected)
    )
    if advice := _advice(model, cued, n_rejected):
        return Calibration(model, False, f"Poor calibration: {tally}. {advice}")
    return Calibration(model, True, f"Good calibration: {tally}.")


def _advice(model: Model, cued: Sequence[str], n_rejected: int) -> str:
    n_clean = len(cued)
    if n_rejected >= _TOLERABLE_ARTIFACTS * (n_clean + n_rejected):
        return "Ask the participant to relax the jaw and blink between trials, then recalibrate."
    if n_clean < _ENOUGH_TRIALS:
        return f"Recalibrate with at least {_ENOUGH_TRIALS}."
    rarest = min(model.classes, key=cued.count)
    wanted = 1 if model.source else _ENOUGH_PER_CLASS_ALONE
    if model.calibration == "labeled" and cued.count(rarest) < wanted:
        return f"{cued.count(rarest)} are of {rarest}: recalibrate with more trials."
    return ""
