"""What the time stamps say: where a marker falls, and about gaps, losses and the true rate."""

import math
from bisect import bisect_left
from collections import deque

import numpy as np

from bci_online.eeg.ring import RingBuffer
from bci_online.eeg.trial_status import TrialStatus

HISTORY_S = 30  # how far back a late marker may point
_SMALLEST_GAP_S = 0.025
_CERTAIN_GAP_S = 0.9
_JITTER_MARGIN = 3
_RATE_TOLERANCE = 0.15
_SMALLEST_LOSS_S = 0.005
_CLOCK_DRIFT = 0.001  # this much slowness, per second, is the amplifier's crystal and not a loss
_SMALLEST_STEP_BACK_S = 0.1
STEPPED_BACK = "The EEG's time stamps step back"


class Timeline:
    """The times of one connection's samples.

    Its judgements change only between blocks of a second's worth of samples, counted from the
    first, so they are causal and independent of chunking. Jitter is how far the stamps have caught
    up again after running late: a stream that stamps bursts on arrival does, one that has lost
    samples never does.
    """

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.block = math.ceil(rate)
        self.capacity = self.block * (HISTORY_S + 2)
        self.times = RingBuffer((), self.capacity)
        self._after_gaps: list[int] = []  # the samples in the ring that follow one
        self._wrong_blocks = bytearray()  # whether the rate was wrong as each block began
        self.latest = -math.inf
        self.gaps = 0
        self.measured_rate: float | None = None
        self.wrong_rate = False
        self.step_back: tuple[int, float] | None = None  # the first for good: sample and seconds
        self._fell_at = 0  # the last sample that was stamped well before the one before it
        self._first = self._skipped = 0.0
        self._last: float | None = None
        self._clock_set_at = 0
        self._jitters: deque[float] = deque([0.0], maxlen=30)
        self._slowness: deque[float] = deque(maxlen=20)
        self._lags: deque[float] = deque(maxlen=3)
        self._usual_lag = math.inf
        self._lost_s = 0.0
        self._tolerance = _SMALLEST_GAP_S + 0.5 / rate

    @property
    def count(self) -> int:
        """The number of samples so far."""
        return self.times.count

    @property
    def room(self) -> int:
        """The samples left in the current block, which is the most that `extend` takes."""
        return self.block - self.count % self.block

    @property
    def overall_rate(self) -> float | None:
        """The rate since the first sample, gaps aside. ``measured_rate`` is the recent one."""
        elapsed = (self._last or 0) - self._first - self._skipped
        return (self.count - 1) / elapsed if self.count > self.block and elapsed > 0 else None

    @property
    def lost_samples(self) -> int:
        """An estimate, from the lasting offset between the clock and the sample count."""
        recent = self._lag(self.count - self.block // 4 - 1).min() if self.count else 0
        unbooked = recent - self._usual_lag
        return round(self.rate * (self._lost_s + (unbooked if unbooked > self._tolerance else 0)))

    @property
    def rate_message(self) -> str:
        """Both rates, and the remedy for when they differ."""
        return (
            f"The stream declares {self.rate:g} Hz but delivers {self.measured_rate:.0f} Hz, so no "
            "decisions are made. Check the amplifier's rate setting and its wireless link."
        )

    @property
    def step_back_message(self) -> str | None:
        """What a clock that was set back means for the cues."""
        if not self.step_back:
            return None
        sample, seconds = self.step_back
        return (
            f"{STEPPED_BACK} by {seconds:.1f} s, {sample / self.rate:.0f} s into the stream. "
            "Unless the markers' clock did the same, later cues are cut that much too late, "
            "and their score is wrong. Have both programs stamp with LSL's local_clock()."
        )

    def extend(self, times: np.ndarray) -> list[int]:
        """Append times, and return the positions among them that follow a gap."""
        jumps = times - 1 / self.rate
        jumps[1:] -= times[:-1]
        if self._last is None:
            self._first, jumps[0] = float(times[0]), 0
        else:
            jumps[0] -= self._last
        gaps = ((jumps > self._tolerance) | (jumps < -_CERTAIN_GAP_S)).nonzero()[0].tolist()
        since_reset = times
        if jumps[least := jumps.argmin()] < -_SMALLEST_STEP_BACK_S:
            self._fell_at = self.count + int(least)
        if self.count % self.block == 0:
            self._wrong_blocks.append(self.wrong_rate)
        del self._after_gaps[: bisect_left(self._after_gaps, self.times.oldest)]
        for position in gaps:
            self._after_gaps.append(self.count + position)
            # Until the jitter is known, a jump is distrusted but not reported.
            if self.count >= self.block or abs(jumps[position]) > _CERTAIN_GAP_S:
                self.gaps += 1
                self._skipped += jumps[position]
            if jumps[position] < 0:
                self.step_back = self.step_back or (self.count + position, -jumps[position])
                self._clock_set_at, self.latest = self.count + position, -math.inf
                since_reset = times[position:]
                self._usual_lag = math.inf
                self._lags.clear()
        self.latest = max(self.latest, float(since_reset.max()))
        self._last = float(times[-1])
        self.times.write(times)
        if self.count % self.block == 0:
            self._close_block()
        return gaps

    def locate(self, time: float) -> int | TrialStatus | None:
        """Return the sample at ``time``, the reason why there is none, or None if it is to come."""
        earliest = time - 0.5 / self.rate + 1e-6  # a tie goes to the later sample in any format
        if self.latest < earliest:
            return None
        start = max(self._clock_set_at, self.times.oldest)
        times = self.times.read(start, self.count)
        position = int(np.argmax(times >= earliest))
        if position == 0 and times[0] - time > self._tolerance:
            return TrialStatus.LATE if start > self._clock_set_at else TrialStatus.GAP
        return start + position

    def fault(self, start: int, stop: int) -> TrialStatus | None:
        """Return ``rate`` or ``gap`` if these samples can't be taken as evenly spaced."""
        if self._wrong_blocks[(stop - 1) // self.block]:
            return TrialStatus.RATE
        gaps = self.gaps_since(start)
        return TrialStatus.GAP if gaps and gaps[0] < stop - start else None

    def gaps_since(self, start: int) -> list[int]:
        """Return the positions that follow a gap, counted from this sample."""
        return [one - start for one in self._after_gaps[bisect_left(self._after_gaps, start) :]]

    def _lag(self, start: int) -> np.ndarray:
        """Return how far the clock is ahead of the sample count, from ``start`` until now."""
        start = max(start, self._clock_set_at)
        return self.times.read(start, self.count) - np.arange(start, self.count) / self.rate

    def _close_block(self) -> None:
        lag = self._lag(self.count - 2 * self.block)
        self._jitters.append(float((np.maximum.accumulate(lag) - lag).max()))
        jitter = max(self._jitters)
        self._tolerance = min(
            _CERTAIN_GAP_S, _SMALLEST_GAP_S + 0.5 / self.rate + _JITTER_MARGIN * jitter
        )

        lag = lag[-self.block - 1 :]
        if len(lag) > 1:
            self._measure_rate(float(lag[-1] - lag[0]) / (len(lag) - 1) * self.rate, jitter)
        self._book_losses(float(lag.min()), jitter)

    def _measure_rate(self, slowness: float, jitter: float) -> None:
        """Take by what share the last block took longer than declared."""
        self._slowness.append(slowness)
        if len(self._slowness) < 3:
            return
        outer = (len(self._slowness) + 1) // 4  # the middle half leaves out the odd gap
        middle = sorted(self._slowness)[outer:-outer]
        usual = sum(middle) / len(middle)
        tolerance = _RATE_TOLERANCE + min(jitter / len(middle), 2 * _RATE_TOLERANCE)
        if usual < -tolerance and max(slowness, self._slowness[-2]) > -_RATE_TOLERANCE / 2:
            self._slowness.clear()  # that was a backlog arriving, and it is over
            usual = 0.0
        self.measured_rate = self.rate / max(1 + usual, 1e-3)
        self.wrong_rate = abs(usual) > tolerance

    def _book_losses(self, lag: float, jitter: float) -> None:
        self._lags.append(lag)
        slip = min(self._lags) - self._usual_lag
        if slip > max(_SMALLEST_LOSS_S, 0.5 / self.rate, jitter):
            self._lost_s += slip
            self._usual_lag += slip
        else:
            just_fell = self._fell_at > max(3 * self.block, self.count - 2 * self.block)
            if just_fell and -math.inf < slip < -_SMALLEST_STEP_BACK_S:
                self.step_back = self.step_back or (self._fell_at, -slip)
            if -math.inf < slip < -_CLOCK_DRIFT:  # what seemed lost was only late
                self._lost_s = max(0.0, self._lost_s + slip + _CLOCK_DRIFT)
            self._usual_lag = min(*self._lags, self._usual_lag + _CLOCK_DRIFT)
