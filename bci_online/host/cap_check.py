"""The cap check for the terminal and the log."""

from collections.abc import Sequence

import numpy as np

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.quality import assess
from bci_online.eeg.units import UnitCheck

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
