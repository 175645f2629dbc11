"""What the participant is shown of a trial: the cursor's way to its outcome, and sham feedback."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bci_online.session.events import Event, Outcome
from bci_online.session.settings import Settings

_LEAD_PER_DIFFICULTY = 0.15  # of the way from chance to certainty, for the cursor's full speed
_EASIEST, _HARDEST = 1.0, 5.0
_STEP_UP = 1.06
_STEP_DOWN = _STEP_UP ** (-0.7 / 0.3)  # so that the difficulty settles at 70% hits
_POINTS = 10  # per hit, and unit of difficulty
_START_S = 0.5
_SHAM_ROUND = 10
_SHAM_LEAD, _SHAM_NOISE, _SHAM_NOISE_S = 0.8, 0.7, 0.4


@dataclass
class _OpenTrial:
    number: int
    target: int
    cue_time: float
    epoch_end_s: float


class Referee:
    """Ends each test trial in an outcome, but never before its scored epoch has ended.

    With targets, a cursor moves towards each class at a speed that follows its evidence. With
    bars, the outcome is where they point when they appear.
    """

    def __init__(self, settings: Settings, emit: Callable[[Event], None]) -> None:
        self._settings, self._emit = settings.targets, emit
        self._steers = settings.task == "targets"
        self.difficulty = settings.targets.difficulty
        self.open: _OpenTrial | None = None
        self._cursor = np.zeros(0)

    def cue(self, trial: int, target: int, time: float, epoch_end_s: float) -> None:
        """Begin a trial. One that is still open has run out of time."""
        if self.open:
            self._end(self.open, "timeout", time)
        self.open, self._cursor = _OpenTrial(trial, target, time, epoch_end_s), np.zeros(0)

    def follow(
        self, time: float, step_s: float, evidence: np.ndarray, bars: np.ndarray
    ) -> np.ndarray:
        """Take a window's evidence, and return the levels to draw."""
        if not len(self._cursor):
            self._cursor = 0 * evidence
        if trial := self.open:
            since = time - trial.cue_time
            lead = (len(evidence) * evidence - 1) / (len(evidence) - 1)
            speeds = np.clip(lead / (_LEAD_PER_DIFFICULTY * self.difficulty), -1, 1)
            # At full speed the cursor arrives as the scored epoch ends.
            self._cursor += speeds * step_s / max(trial.epoch_end_s - _START_S, _START_S)
            self._cursor = np.minimum(self._cursor, 1)
            ahead = self._cursor if self._steers else evidence
            if since >= trial.epoch_end_s and (ahead.max() >= 1 or not self._steers):
                hit = ahead.argmax() == trial.target and np.ptp(ahead) > 0
                self._end(trial, "hit" if hit else "miss", time)
            elif since >= max(self._settings.timeout, trial.epoch_end_s):
                self._end(trial, "timeout", time)
        return self._cursor if self._steers else bars

    def _end(self, trial: _OpenTrial, outcome: str, time: float) -> None:
        self.open, hit = None, outcome == "hit"
        points = round(_POINTS * self.difficulty) if hit and self._steers else 0
        if self._settings.follow_performance:
            moved = self.difficulty * (_STEP_UP if hit else _STEP_DOWN)
            self.difficulty = min(max(moved, _EASIEST), _HARDEST)
        self._emit(Outcome(trial.number, outcome, round(time - trial.cue_time, 3), points))


class Sham:
    """Readings that owe nothing to the EEG. They wander, and lean towards a class drawn by lot."""

    def __init__(self, settings: Settings, n_classes: int) -> None:
        self._random = np.random.default_rng([settings.timing.seed or 0, 1])
        self._success, self._n_classes = settings.sham_success, n_classes
        self._lots: list[bool] = []
        self._n_drawn = 0
        self._lean, self._noise = np.zeros((2, n_classes))

    def cue(self, target: int) -> None:
        """Draw this trial's lot. Each round of ten has its share of successes, in random order."""
        if not self._lots:
            so_far = round(self._success * self._n_drawn)
            n_successes = round(self._success * (self._n_drawn + _SHAM_ROUND)) - so_far
            self._lots = (self._random.permutation(_SHAM_ROUND) < n_successes).tolist()
            self._n_drawn += _SHAM_ROUND
        if not self._lots.pop():
            target = (target + int(self._random.integers(1, self._n_classes))) % self._n_classes
        strength = _SHAM_LEAD * self._random.uniform(0.7, 1.3)
        self._lean = strength * 2 * (np.eye(self._n_classes)[target] - 1 / self._n_classes)

    def read(self, step_s: float) -> np.ndarray:
        """Return the next window's reading of each class."""
        keep = math.exp(-step_s / _SHAM_NOISE_S)
        fresh = self._random.normal(0, _SHAM_NOISE * math.sqrt(1 - keep**2), self._n_classes)
        self._noise = keep * self._noise + fresh - fresh.mean()
        return self._lean + self._noise
