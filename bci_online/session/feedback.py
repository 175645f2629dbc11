"""Continuous feedback: sliding windows, and the evidence accumulated from them."""

from collections.abc import Iterator, Sequence

import numpy as np

from bci_online.decoders.model import Model, Prediction
from bci_online.eeg.chain import Signal
from bci_online.eeg.features import window_samples
from bci_online.session.events import Feedback
from bci_online.session.settings import FeedbackSettings


class Evidence:
    """Smooths the windows' probabilities, and selects a class when it reaches its threshold."""

    def __init__(
        self, settings: FeedbackSettings, classes: Sequence[str], self_paced: bool
    ) -> None:
        self._settings = settings
        self._classes = classes
        self._self_paced = self_paced
        self._thresholds = np.array([settings.threshold_of(name) for name in classes])
        self.reset()

    def reset(self) -> None:
        """Start from chance, as for each trial."""
        self._levels = np.full(len(self._classes), 1 / len(self._classes))
        self._selected = False

    def update(self, time: float, prediction: Prediction | None, may_select: bool) -> Feedback:
        """Take one window. A trial selects at most once; self-paced, each selection resets."""
        selection, held = None, prediction is None or prediction.artifact
        probabilities = prediction.probabilities if prediction else np.empty(0)
        if not held:
            if probabilities.max() - 1 / len(self._classes) >= self._settings.unsure:
                self._levels += (1 - self._settings.smoothing) * (probabilities - self._levels)
            margins = self._levels - self._thresholds
            if may_select and margins.max() >= 0 and not self._selected:
                selection, self._selected = self._classes[margins.argmax()], True
        window = tuple(probabilities.tolist())
        feedback = Feedback(time, window, tuple(self._levels.tolist()), held, selection)
        if selection and self._self_paced:
            self.reset()
        return feedback


def hop_samples(settings: FeedbackSettings, rate: float) -> int:
    """Return the step between windows, rounded so that there are at least enough of them."""
    return max(1, int(rate / settings.rate))


def slide(
    signal: Signal, model: Model, since: int, hop: int
) -> Iterator[tuple[float, Prediction | None]]:
    """Predict each window that ends after sample ``since``, on its own. Each has its time."""
    timeline = signal.timeline
    first, end = window_samples(model.features.span, signal.rate)
    for stop in range(since - since % hop + hop, timeline.count + 1, hop):
        if (start := stop - (end - first)) < 0:
            continue
        time = float(timeline.times.read(stop - 1, stop)[0])
        epoch, dead = signal.epoch(start, stop)
        faulty = timeline.fault(start, stop) or not dead.keys().isdisjoint(model.channels)
        yield time, None if faulty else model.predict(epoch)
