"""The cap check for the terminal and the log."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Input, Opened, Samples
from bci_online.eeg.quality import assess
from bci_online.eeg.units import UnitCheck
from bci_online.session.events import Notice

CHECKED_S = 4.0


def in_microvolts(header: StreamHeader, values: np.ndarray) -> tuple[np.ndarray, float]:
    """Convert a few seconds of raw samples, and return what the header's unit was off by."""
    microvolts = values * np.array([channel.microvolts for channel in header.channels])
    units = UnitCheck()
    units.update(np.nan_to_num(np.diff(microvolts[:: max(1, int(header.rate / 100))], axis=0)).T)
    return microvolts * units.factor, units.factor


def bad_channels(header: StreamHeader, labels: Sequence[str], values: np.ndarray) -> str:
    """Name the channels that are not good in a few seconds of raw samples, state by state."""
    states = assess(in_microvolts(header, values)[0], header.rate).states
    names = [label or f"channel {number + 1}" for number, label in enumerate(labels)]
    return "; ".join(
        f"{bad}: {', '.join(n for n, state in zip(names, states, strict=True) if state == bad)}"
        for bad in dict.fromkeys(states)
        if bad != "good"
    )


class FirstCapCheck:
    """Names the bad channels of each connection's first seconds, without holding up the engine."""

    def __init__(self, notify: Callable[[Notice], None]) -> None:
        self._notify = notify
        self._header: StreamHeader | None = None
        self._chunks: list[np.ndarray] = []
        self._count = 0

    def take(self, item: Input, labels: Sequence[str]) -> None:
        """Take the next input."""
        if isinstance(item, Opened):
            self._header, self._chunks, self._count = item.header, [], 0
        elif isinstance(item, Samples) and self._header:
            self._chunks.append(item.values)
            self._count += len(item.values)
            if self._count >= CHECKED_S * self._header.rate:
                job = (self._header, labels, self._chunks)
                threading.Thread(target=self._check, args=job, daemon=True).start()
                self._header, self._chunks = None, []

    def _check(self, header: StreamHeader, labels: Sequence[str], chunks: list[np.ndarray]) -> None:
        if bad := bad_channels(header, labels, np.concatenate(chunks)):
            self._notify(Notice(f"Cap check. {bad}."))
