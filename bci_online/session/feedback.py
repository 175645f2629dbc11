"""A cued trial's feedback: short windows, summed with a leak from the cue on."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bci_online.calibration.rest import MEMORY_S, side_gauge
from bci_online.decoders.gauge import Gauge
from bci_online.decoders.model import Model
from bci_online.decoders.scaling import log_softmax
from bci_online.session.events import Event, Feedback
from bci_online.session.outcomes import Referee, Sham
from bci_online.session.settings import Settings

_FIRST_WINDOW_S = 0.5  # earlier ones hold the time before the cue
_EVIDENCE_GAIN = 1.5  # a sum is surer than one window


class CuedFeedback:
    """Reads each window on its own, and keeps the trial's evidence. No score depends on it."""

    def __init__(
        self, settings: Settings, classes: Sequence[str], emit: Callable[[Event], None]
    ) -> None:
        self._settings, self._classes, self._emit = settings.feedback, classes, emit
        self._thresholds = np.array([settings.feedback.threshold_of(name) for name in classes])
        self._sham = Sham(settings, len(classes)) if settings.sham else None
        self.referee = Referee(settings, emit) if settings.has_outcomes else None
        self._gauge: tuple[Model, Gauge] | None = None
        self._sum, self._selected, self._from = np.zeros(len(classes)), False, -math.inf

    def cue(self, trial: int, label: str, time: float, epoch_end_s: float) -> None:
        """Start from chance."""
        self._sum, self._selected, self._from = 0 * self._sum, False, time + _FIRST_WINDOW_S
        if self._sham:
            self._sham.cue(self._classes.index(label))
        if self.referee:
            self.referee.cue(trial, self._classes.index(label), time, epoch_end_s)

    def take(
        self, time: float, step_s: float, window: np.ndarray | None, model: Model, may_select: bool
    ) -> None:
        """Take the window that ends at ``time``, or None after a fault."""
        if not self._gauge or self._gauge[0] is not model:
            self._gauge = model, side_gauge(model)
        gauge, chance, settings = self._gauge[1], 1 / len(self._classes), self._settings
        probabilities = np.empty(0)
        if window is not None and gauge.clean(window):
            reading = self._sham.read(step_s) if self._sham else gauge.read(window)
            probabilities = np.exp(log_softmax(reading))
            keep = (
                math.exp(-step_s / MEMORY_S) if settings.smoothing is None else settings.smoothing
            )
            if time >= self._from - 1e-3 and probabilities.max() - chance >= settings.unsure:
                self._sum += (1 - keep) * (reading - self._sum)
        held, evidence = not len(probabilities), np.exp(log_softmax(_EVIDENCE_GAIN * self._sum))
        margins, selection = evidence - self._thresholds, None
        if may_select and not (held or self._selected) and margins.max() >= 0:
            selection, self._selected = self._classes[margins.argmax()], True
        levels = (evidence - chance) / np.maximum(self._thresholds - chance, 1e-3)
        if self.referee:
            levels = self.referee.follow(time, 0 if held else step_s, evidence, levels)
        own, summed, drawn = (tuple(one.tolist()) for one in (probabilities, evidence, levels))
        self._emit(Feedback(time, own, summed, held, selection, drawn))
