"""The calibration slice: which of its trials and electrodes count, and when it is complete."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bci_online.calibration.verdict import Calibration, judged
from bci_online.decoders.model import Model
from bci_online.decoders.potato import outliers
from bci_online.eeg.chain import Cut, dead_in_most
from bci_online.eeg.features import signals_of
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError

_FEWEST_TRIALS = 2


class Slice:
    """Collects a person's first ``size`` trials, and turns them into a calibration."""

    def __init__(self, source: Model, size: int, labeled: bool) -> None:
        self.size = size
        self.cuts: dict[int, Cut] = {}  # by trial number
        self._source = source
        self.labeled = labeled
        self._left_out: dict[int, TrialStatus] = {}
        self.extended = False  # until every class has its share

    def status(self, trial: int, channels: Sequence[str]) -> TrialStatus:
        """Return ``ok`` if a trial goes into the fit, or else the reason."""
        cut = self.cuts[trial]
        status = TrialStatus.ARTIFACT if cut.marked_bad else cut.status(channels)
        return self._left_out.get(trial, status)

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
        if not (usable >= self.size or (len(self.cuts) >= most and usable >= fewest)):
            return False
        # Recentering on one class would put that class on the boundary.
        self.extended |= (
            self._rarest(channels)[1] < min(usable, self.size) // len(self._source.classes) / 3
        )
        return not self.lacking(channels)

    def lacking(self, channels: Sequence[str]) -> str | None:
        """Return the class that a lopsided slice is waiting for."""
        rarest, count = self._rarest(channels)
        return rarest if self.extended and count < self._share else None

    @property
    def _share(self) -> int:
        return max(1, self.size // len(self._source.classes))

    def _rarest(self, channels: Sequence[str]) -> tuple[str, int]:
        counts = Counter(cut.label for cut in self._whole(channels).values())
        return min(((name, counts[name]) for name in self._source.classes), key=lambda one: one[1])

    def _whole(self, channels: Sequence[str]) -> dict[int, Cut]:
        sound = {n: cut for n, cut in self.cuts.items() if cut.status(channels) is TrialStatus.OK}
        return {number: cut for number, cut in sound.items() if not cut.marked_bad}

    def fit(self, channels: Sequence[str]) -> Calibration:
        """Calibrate on these channels. Unlabeled calibration is not handed the labels."""
        source = self._source
        channels = source.in_order(channels)
        whole, surplus = self._whole(channels), {}
        for name in source.classes if self.extended else ():
            for number in [n for n, cut in whole.items() if cut.label == name][: -self._share]:
                surplus[number] = TrialStatus.SURPLUS
                del whole[number]
        self._check(Counter(cut.label for cut in whole.values()))
        epochs = [cut.epoch.pick(channels) for cut in whole.values() if cut.epoch]
        trials = np.array([source.features.matrices(epoch) for epoch in epochs])
        n_bands = len(source.features.bands)
        rejected = outliers(trials[:, :n_bands]) if n_bands > 1 else np.zeros(len(trials), bool)
        labels = None
        if self.labeled:
            labels = np.array([source.classes.index(cut.label) for cut in whole.values()])
            # A class that is all outliers is how this person does the task, not an artifact.
            rejected &= np.isin(labels, labels[~rejected])
            labels = labels[~rejected]
        model = source.calibrate(channels, trials[~rejected], labels, signals_of(epochs)[~rejected])
        artifacts = np.array(list(whole))[rejected].tolist()
        self._left_out = surplus | dict.fromkeys(artifacts, TrialStatus.ARTIFACT)
        return judged(model, self.usable(channels), int(rejected.sum()))

    def _check(self, counts: Counter[str]) -> None:
        if counts.total() < _FEWEST_TRIALS:
            raise UserError("Too few calibration trials are usable on these electrodes.")
        missing = [name for name in self._source.classes if not counts[name]]
        if missing and self.labeled and not (self._source.source or self._source.learnt):
            raise UserError(
                f"The calibration has no usable trial of {' or '.join(missing)}, and there is no "
                "source model to stand in. Raise --calibration-trials."
            )
