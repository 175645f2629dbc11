"""What all tasks share: the baseline, the calibration and a cue. The runtime keeps the time."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.eeg import markers
from bci_online.errors import UserError
from bci_online.session.events import Cued, Epoched, Event, Outcome, Trial
from bci_online.session.messages import SceneKind
from bci_online.session.state import Status

POLL_S = 0.02
_OVERRUN_S = 0.25  # imagery goes on a little past a calibration epoch, which it must fill
_FRUITLESS_TRIALS = 6


@dataclass(frozen=True)
class Step:
    """Show a scene for some time, having sent its markers. A cue's is sent when it is painted."""

    kind: SceneKind
    seconds: float = 0.0
    codes: tuple[int, ...] = ()
    label: str | None = None
    outcome: str | None = None


class Task(ABC):
    """Decides what comes next, from the engine's status. A subclass implements `block`.

    Parameters
    ----------
    receiving : callable
        Whether samples are arriving. No trial begins while they aren't.
    unattended : bool
        Whether to go on after a poor calibration, and from block to block.
    """

    def __init__(
        self, status: Callable[[], Status], receiving: Callable[[], bool], unattended: bool
    ) -> None:
        self.status, self.receiving, self.unattended = status, receiving, unattended
        self.timing = status().settings.timing
        self.random = np.random.default_rng(self.timing.seed)
        self.progress = (0, 0)  # of the block
        self.blocks_done = 0
        self._baseline_done = False

    @abstractmethod
    def block(self) -> Iterator[Step]:
        """Yield what follows the calibration."""

    @staticmethod
    def scene_for(event: Event) -> Step | None:
        """Return the scene that mirrors an event, where the cues are not this program's to give."""
        match event:
            case Cued(label):
                return Step("cue", label=label)
            case Trial(phase="test"):
                return Step("feedback" if event.prediction else "rest", label=event.label)
            case Outcome(outcome=outcome):
                return Step("outcome", outcome=outcome)
            case Trial() | Epoched(in_slice=True):
                return Step("rest")
        return None

    def run(self) -> Iterator[Step]:
        """Yield one run: the calibration if one is due, then a block. A UserError ends it."""
        if not self._baseline_done:
            while not self._baseline_done:  # one that was stopped begins again
                yield Step("baseline", self.timing.baseline, (markers.BASELINE_START,))
                self._baseline_done = not self.status().paused
                while self.status().paused:
                    yield Step("paused", POLL_S)
            yield Step("baseline", 0, (markers.BASELINE_END,))
        elif self.unattended and self.timing.between_blocks:
            yield Step("break", self.timing.between_blocks)
        if self.status().calibration_due:
            yield from self._calibration()
            if not (status := self.status()).calibration_good and not self.unattended:
                return
            if status.settings.self_paced and status.threshold is None:
                raise UserError(status.verdict)
        yield from self.block()
        self.blocks_done += 1

    def cue(self, label: str, cross: float, overrun: float = 0.0) -> Iterator[Step]:
        """Yield a Graz trial from its cross to the end of the scored epoch."""
        timing, status = self.timing, self.status()
        beep = min(timing.beep, cross)
        yield Step("cross", cross - beep, (markers.TRIAL_START, markers.CROSS))
        if beep:
            yield Step("ready", beep)
        yield Step("cue", timing.cue, (markers.cue_codes(status.classes)[label],), label)
        yield Step("imagine", max(0, status.epoch_end_s - timing.cue) + overrun, label=label)

    def trials(self, classes: Sequence[str]) -> Iterator[str]:
        """Yield a block's cues, balanced and in random order, and keep its progress."""
        order = self.balanced([], self.timing.trials_per_class * len(classes), classes)
        for done, label in enumerate(order):
            self.progress = (done, len(order))
            yield label
        self.progress = (len(order), len(order))

    def until_ready(self) -> Iterator[Step]:
        """Wait for the end of a pause, for samples, and for the last trial's epoch."""
        while (halted := self.status().paused or not self.receiving()) or self.status().waiting:
            yield Step("paused" if halted else "rest", POLL_S)

    def balanced(self, have: Sequence[str], more: int, classes: Sequence[str]) -> list[str]:
        """Return ``more`` cues in random order that even out the classes in ``have``."""
        classes = self.random.permutation(classes).tolist()
        counts, order = Counter(have), []
        for _ in range(more):
            order.append(min(classes, key=counts.__getitem__))
            counts[order[-1]] += 1
        self.random.shuffle(order)
        return order

    def _calibration(self) -> Iterator[Step]:
        order: list[str] = []
        best, fruitless = -1, 0
        while True:
            yield from self.until_ready()
            if not (status := self.status()).calibration_due:
                return
            size = status.settings.calibration_trials
            done = min(len(status.usable), size)
            # Trials that make up for artifacts raise no record, so they get more patience.
            fruitless = 0 if done > best else fruitless + 1
            best = max(best, done)
            if fruitless >= _FRUITLESS_TRIALS + best:
                raise UserError(_why_fruitless(status.trials[-fruitless:]))
            order = order or self.balanced(status.usable, max(1, size - done), status.classes)
            cross = min(self.timing.cross, self.timing.calibration_cross)
            yield from self.cue(order.pop(), cross, _OVERRUN_S)
            yield Step("rest", self.timing.rest[0], (markers.TRIAL_END,))


def _why_fruitless(trials: Sequence[Trial]) -> str:
    ((status, _),) = Counter(trial.status for trial in trials).most_common(1)
    reason = "No model could be fitted" if status == "ok" else f"{status.meaning} ({status})"
    return (
        f"The calibration is stopped, since its last {len(trials)} trials brought it no further. "
        f"{reason}. The messages before this one say more. Put that right, and start again."
    )
