"""Self-paced commands: evidence against the person's own rest, a dwell, and a release."""

import math
from array import array
from collections.abc import Sequence

import numpy as np

from bci_online.calibration.rest import MEMORY_S, evidence_of
from bci_online.decoders.gauge import Rest
from bci_online.decoders.scaling import log_softmax
from bci_online.eeg.markers import REST
from bci_online.session.events import Feedback
from bci_online.session.settings import ControlSettings

_RELEASE = -0.25
_AFTER_ARTIFACT_S = 0.5
_BASELINE_S = (15, 30)  # of effort, and of the sides
_IGNORED_FALL = 0.5  # or effort's baseline would sink as soon as the person stops imagining
_SHARE_OF_IMAGERY = 0.5


def threshold_for(false_per_minute: float, rest: Rest) -> float:
    """Return the evidence, in standard deviations of rest, that rest reaches about that often.

    Someone whose imagery stands far above their rest gets a higher one, which costs them nothing.
    """
    shift = -0.75 * math.log(false_per_minute / 2)  # both fitted on PhysioNet's people
    return max(0.3, max(0.9, _SHARE_OF_IMAGERY * rest.imagery) + shift)


class Trigger:
    """Fires when the evidence has stayed over a threshold, and not again until it is released."""

    def __init__(self, settings: ControlSettings) -> None:
        self._settings = settings
        self._armed, self._over_s, self._since_s = False, 0.0, math.inf

    def fires(self, evidence: float, threshold: float, step_s: float) -> bool:
        """Take the next window's evidence, which is NaN if nothing may be selected."""
        self._since_s += step_s
        self._over_s = self._over_s + step_s if evidence > threshold else 0.0
        self._armed |= evidence < _RELEASE
        dwelt = self._over_s >= max(self._settings.dwell - step_s / 2, step_s / 2)
        if fired := self._armed and dwelt and self._since_s >= self._settings.shortest_interval:
            self._armed, self._since_s = False, 0.0
        return fired


class Control:
    """Follows the evidence for each command. It is never told of a cue.

    Attributes
    ----------
    log : array of float
        Per window: its time and length, the best evidence or NaN, its class, whether it fired.
    """

    def __init__(self, settings: ControlSettings, classes: Sequence[str]) -> None:
        self._settings, self._classes = settings, classes
        self._commands = [number for number, name in enumerate(classes) if name != REST]
        self._baseline_s = np.array([_BASELINE_S[0], *[_BASELINE_S[1]] * len(self._commands)])
        self._level, self._baseline = np.zeros((2, 1 + len(self._commands)))
        self._trigger, self._clean_s = Trigger(settings), 0.0
        self._rest: Rest | None = None
        self.chosen_threshold = settings.threshold
        self.log = array("d")
        self.n_selections = 0

    def threshold(self, rest: Rest) -> float:
        """Return the operator's threshold, or else the one for the target of false commands."""
        return self.chosen_threshold or threshold_for(self._settings.false_per_minute, rest)

    def interrupt(self) -> None:
        """Forget the evidence, so that none from before a pause can command after it."""
        self._level, self._clean_s = self._baseline.copy(), 0.0

    def take(
        self, time: float, logged_at: float, step_s: float, window: np.ndarray | None, rest: Rest
    ) -> Feedback:
        """Take the window that ends at ``time``, or None after a fault."""
        if rest is not self._rest:
            self._rest, self._baseline = rest, 0 * self._baseline
            self.interrupt()
        clean = window is not None and bool(rest.gauge.clean(window))
        self._clean_s = self._clean_s + step_s if clean else 0.0
        held = self._clean_s <= _AFTER_ARTIFACT_S
        reading = self._baseline if held or window is None else rest.gauge.read(window)
        self._level += (1 - math.exp(-step_s / MEMORY_S)) * (reading - self._level)
        above = self._level - self._baseline
        above[0] -= min(_IGNORED_FALL, max(0, -self._baseline[0]))
        if not held:
            self._baseline += (self._level - self._baseline) * step_s / self._baseline_s
        evidence, sides = np.zeros((2, len(self._classes)))
        evidence[self._commands] = (evidence_of(above) - rest.offset) / rest.scale
        sides[self._commands] = reading[1:]
        best, threshold = self._commands[evidence[self._commands].argmax()], self.threshold(rest)
        highest = math.nan if held else float(evidence[best])
        fired = self._trigger.fires(highest, threshold, step_s)
        self.log.extend((logged_at, step_s, highest, best, fired))
        self.n_selections += bool(fired)
        return Feedback(
            time,
            () if held else tuple(np.exp(log_softmax(sides / 2)).tolist()),
            tuple(evidence.tolist()),
            held,
            self._classes[best] if fired else None,
            tuple((evidence / threshold).tolist()),
        )
