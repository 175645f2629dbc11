"""When a live session works ahead on its next decision."""

import math
import time

from bci_online.eeg.features import LATE_S
from bci_online.session.engine import Engine

_MARGIN_S = 0.002
_LONGEST_LEAD_S = LATE_S - 0.05


class Foresight:
    """Has the engine `foresee` just before the chunk that will complete an epoch.

    The decision then finds all windows but the last worked out, and the processor's caches
    warm. A wrong guess of that chunk's time costs only those gains.
    """

    def __init__(self, engine: Engine) -> None:
        self.due = math.inf
        self._engine = engine
        self._lead_s = _LONGEST_LEAD_S  # until it is known how long the work takes
        self._missing, self._done = 0, False

    def take(self, n_samples: int, rate: float, arrived: float) -> None:
        """Expect further chunks like one that the engine has just been fed."""
        before, self._missing = self._missing, self._engine.samples_missing()
        if self._missing > before:  # it is the next epoch
            self._done = False
        self.due = math.inf
        if self._missing and not self._done:
            wait = math.ceil(self._missing / n_samples) * n_samples / rate
            self.due = arrived + wait - self._lead_s

    def tick(self, now: float) -> None:
        """Work ahead, if it is time to."""
        if now >= self.due:
            self.due, self._done, started = math.inf, True, time.perf_counter()
            self._engine.foresee()
            took = time.perf_counter() - started
            self._lead_s = min(1.5 * took + _MARGIN_S, _LONGEST_LEAD_S)
