"""The calibration slice: which of its trials and electrodes count, and when it is complete."""

from collections.abc import Sequence

from bci_online.calibration.calibrate import Calibration, calibrate
from bci_online.decoders.model import Model
from bci_online.eeg.chain import Cut, dead_in_most
from bci_online.errors import UserError

_FEWEST_TRIALS = 2


class Slice:
    """Collects a person's first ``size`` trials, and turns them into a calibration."""

    def __init__(self, source: Model, size: int, labeled: bool) -> None:
        self.size = size
        self.cuts: dict[int, Cut] = {}  # by trial number
        self._source = source
        self._labeled = labeled
        self._rejected: set[int] = set()

    def status(self, trial: int, channels: Sequence[str]) -> str:
        """Return ``ok`` if a trial goes into the fit, or else the reason."""
        return "artifact" if trial in self._rejected else self.cuts[trial].status(channels)

    def usable(self, channels: Sequence[str]) -> list[str]:
        """Return the cued class of each trial that goes into the fit."""
        return [cut.label for n, cut in self.cuts.items() if self.status(n, channels) == "ok"]

    def dead(self, channels: Sequence[str]) -> dict[str, str]:
        """Return the electrodes to leave out, if the model can do without them."""
        dead = {k: v for k, v in dead_in_most(list(self.cuts.values())).items() if k in channels}
        try:
            self._source.check_channels([name for name in channels if name not in dead])
        except UserError:
            return {}
        return dead

    def complete(self, channels: Sequence[str], replace: bool) -> bool:
        """Whether to stop. With ``replace``, unusable trials are made up for, within reason."""
        usable = len(self.usable(channels))
        fewest = max(_FEWEST_TRIALS, self.size // 3)
        most = 2 * self.size if replace else self.size
        return usable >= self.size or (len(self.cuts) >= most and usable >= fewest)

    def fit(self, channels: Sequence[str]) -> Calibration:
        """Calibrate on these channels. Unlabeled calibration is not handed the labels."""
        whole = {n: cut for n, cut in self.cuts.items() if cut.status(channels) == "ok"}
        if len(whole) < _FEWEST_TRIALS:
            raise UserError("Too few calibration trials are usable on these electrodes.")
        epochs = [cut.epoch for cut in whole.values() if cut.epoch]
        labels = [cut.label for cut in whole.values()] if self._labeled else None
        calibration = calibrate(self._source, tuple(channels), epochs, labels)
        self._rejected = {n for n, out in zip(whole, calibration.rejected, strict=True) if out}
        return calibration
