"""Putting a sender's stamps on the local clock, even if they are not on LSL's."""

import math

_FUTURE_S = 3.0
_BACKLOG_S = 30.0  # a first chunk may be this old and still be right
_MARKER_HORIZON_S = 3600.0
_SLEW_S = 0.005


class Rebase:
    """The shift to add beyond LSL's own correction, found from when the samples arrive.

    It is zero for a sender that stamps with LSL's clock. A ``lag`` is the local time of arrival
    less the corrected stamp.
    """

    def __init__(self) -> None:
        self.shift = 0.0
        self._least_lag = math.inf

    def restart(self, lag: float, first: bool) -> bool:
        """Judge the first chunk, or one after a jump in the stamps. Return whether it shifted."""
        self._least_lag = math.inf
        oldest = _BACKLOG_S if first else _FUTURE_S
        if not math.isfinite(lag) or -_FUTURE_S < lag - self.shift < oldest:
            return False
        self.shift = 0.0 if abs(lag) < _FUTURE_S else lag
        return True

    def observe(self, lag: float) -> None:
        """Note any chunk's lag."""
        self._least_lag = min(self._least_lag, lag)

    def settle(self) -> float:
        """Follow a re-based clock's drift, and return the least delay since the last call."""
        delay, self._least_lag = self._least_lag - self.shift, math.inf
        if not math.isfinite(delay):
            return 0.0
        if self.shift:
            self.shift += max(-_SLEW_S, min(_SLEW_S, delay))
        return delay


def marker_shift(lag: float, eeg_shift: float) -> float:
    """Return a marker's shift: none, the EEG's if they share a clock, or else its arrival."""
    shift = min((0.0, eeg_shift), key=lambda candidate: abs(lag - candidate))
    return lag if _MARKER_HORIZON_S < abs(lag - shift) < math.inf else shift
