"""The engine's short sliding windows, and who gets them: the calibration, feedback or control."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bci_online.calibration.calibrator import Calibrator
from bci_online.calibration.rest import INTENDED_S, STEP_S
from bci_online.decoders.model import Model
from bci_online.eeg.chain import Signal
from bci_online.eeg.markers import REST
from bci_online.session.control import Control
from bci_online.session.control_scores import ControlScore, control_score
from bci_online.session.events import Event, Selection
from bci_online.session.feedback import CuedFeedback
from bci_online.session.settings import Settings
from bci_online.session.state import State

_FILES_APART_S = 4e9  # more than any clock reads
_SCORED_EVERY = 5 * 16 * 5  # values of the log, which is about five seconds


class Sliding:
    """Cuts a window every few samples, counted from the connection's first.

    Attributes
    ----------
    wanted : bool
        Whether a cued session wants feedback now. Where results depend on it, it always gets it.
    prompting : bool
        Whether the built-in protocol shows a baseline or a calibration trial.
    """

    def __init__(
        self,
        settings: Settings,
        classes: Sequence[str],
        calibrator: Calibrator,
        emit: Callable[[Event], None],
    ) -> None:
        self.wanted = self.prompting = False
        self.feedback = CuedFeedback(settings, classes, emit)
        self.control = Control(settings.control, classes)
        self._settings, self._classes, self._calibrator, self._emit = (
            settings,
            classes,
            calibrator,
            emit,
        )
        self._shift, self._quiet_until = 0.0, -math.inf
        self._intentions: list[tuple[float, int, int]] = []  # time, class and trial
        self._n_cues = 0
        self._cut_short: tuple[int, ...] = ()
        self._scored: tuple[object, ControlScore | None] = (None, None)

    def next_file(self) -> None:
        """Keep the next file's times apart from this one's."""
        self._shift += _FILES_APART_S

    def cue(self, trial: int, label: str, time: float) -> None:
        """Take note of a cue, at a local time."""
        at = time + self._shift
        if self._calibrator.calibrating:
            self._calibrator.windows.cue(at, label)
            self._quiet_until = at + INTENDED_S[1]  # the last trial's imagery is no command
        elif self._settings.self_paced:
            self._n_cues += 1
            if label != REST:
                self._intentions.append((at, self._classes.index(label), trial))
        else:
            self.feedback.cue(trial, label, time, self._calibrator.basis.features.span[1])

    def interrupt(self, by_operator: bool) -> None:
        """Let no evidence outlast a change of state. A prompt that was cut short is not scored."""
        self.control.interrupt()
        log = self.control.log
        cued_at = self._intentions[-1][0] if self._intentions else -math.inf
        if by_operator and log and log[-5] < cued_at + INTENDED_S[1]:
            self._cut_short += (self._intentions.pop()[2],)
            del log[5 * bisect_left(log[::5], cued_at) :]
            self._scored = None, None

    def model(self, state: State) -> Model | None:
        """Return the model that reads the windows, if they are wanted now."""
        if self._settings.self_paced:
            wanted = state is State.RUNNING and not self.prompting
        else:  # a trial that is under way at a pause keeps its feedback
            wanted = self.wanted or self._settings.has_outcomes
            wanted &= state in (State.RUNNING, State.PAUSED)
        return self._calibrator.model if wanted and not self._calibrator.stream_changed else None

    def hop(self, rate: float) -> int:
        """Return the step between windows, rounded so that there are at least enough of them."""
        return max(1, int(rate / self._settings.feedback.rate))

    def collect(self, signal: Signal, since: int) -> None:
        """Give the calibration the windows that end after sample ``since``."""
        for time, window in _windows(signal, signal.channels, since, round(signal.rate * STEP_S)):
            if window is not None:
                self._calibrator.windows.take(time + self._shift, window, signal.channels)

    def read(
        self, signal: Signal, since: int, origin: float, model: Model, state: State, run: int
    ) -> None:
        """Have the model read the windows that end after sample ``since``."""
        hop = self.hop(signal.rate)
        step_s = hop / signal.rate
        for time, window in _windows(signal, model.channels, since, hop):
            at = time + self._shift
            if not self._settings.self_paced:
                self.feedback.take(time, step_s, window, model, state is State.RUNNING)
            elif model.rest and at > self._quiet_until:
                feedback = self.control.take(time, at, step_s, window, model.rest)
                if feedback.selection:
                    self._emit(Selection(feedback, time - origin, run))
                    self._calibrator.note_use()
                self._emit(feedback)

    def score(self, final: bool) -> ControlScore | None:
        """Return the control's score, if there were cues. Only the final one has the curve."""
        log = self.control.log
        key = (final, self._n_cues, self.control.n_selections, len(log) // _SCORED_EVERY)
        if self._n_cues and key != self._scored[0]:
            # An intention whose time is not yet over is no failure.
            due = [
                one[:2]
                for one in self._intentions
                if final or (log and one[0] + INTENDED_S[1] < log[-5])
            ]
            until = min((at for at, *_ in self._intentions[len(due) :]), default=math.inf)
            rows = np.array(log).reshape(-1, 5)
            n_commands = sum(name != REST for name in self._classes)
            settings = self._settings.control if final else None
            score = control_score(rows[rows[:, 0] < until], due, n_commands, settings)
            self._scored = key, replace(score, cut_short=self._cut_short)
        return self._scored[1]


def _windows(
    signal: Signal, channels: tuple[str, ...], since: int, hop: int
) -> Iterator[tuple[float, np.ndarray | None]]:
    timeline = signal.timeline
    for stop in range(since - since % hop + hop, timeline.count + 1, hop):
        yield float(timeline.times.read(stop - 1, stop)[0]), signal.short_window(stop, channels)
