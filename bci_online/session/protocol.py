"""The built-in Graz protocol, as a sequence of steps. The host keeps the time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bci_online.eeg.markers import cue_codes
from bci_online.session.engine import Engine
from bci_online.session.messages import SceneKind

TRIAL_START, CROSS, FEEDBACK, TRIAL_END = 768, 786, 781, 800
BASELINE_START, BASELINE_END, SESSION_END = 32775, 32776, 1010
_POLL_S = 0.02
_OVERRUN_S = 0.25  # imagery goes on a little past a calibration epoch, which it must fill


@dataclass(frozen=True)
class Step:
    """Show a scene for some time, having sent its markers. A cue's is sent when it is painted."""

    kind: SceneKind
    seconds: float
    codes: tuple[int, ...] = ()
    label: str | None = None


class Protocol:
    """Decides which trial comes next, from what the engine still needs.

    Parameters
    ----------
    receiving : callable
        Whether samples are arriving. No trial begins while they aren't.
    unattended : bool
        Whether to go on after a poor calibration, and from block to block.
    """

    def __init__(self, engine: Engine, receiving: Callable[[], bool], unattended: bool) -> None:
        self.block_progress = (0, 0)
        self.unattended = unattended
        self.blocks_done = 0
        self._engine = engine
        self._receiving = receiving
        self._timing = engine.settings.timing
        self._random = np.random.default_rng(self._timing.seed)
        self._baseline_done = False

    def run(self) -> Iterator[Step]:
        """Yield one run: the calibration if one is due, then a block."""
        engine, timing = self._engine, self._timing
        if not self._baseline_done:
            yield Step("baseline", timing.baseline, (BASELINE_START,))
            self._baseline_done = True
            yield Step("baseline", 0, (BASELINE_END,))
        if engine.decoder.calibrating:
            yield from self._calibration()
            if (
                engine.decoder.calibration
                and not engine.decoder.calibration.good
                and not self.unattended
            ):
                return
        while engine.settings.self_paced:
            yield from self._until_ready()
            yield Step("feedback", _POLL_S)
        order = self._balanced([], timing.trials_per_class * len(engine.classes))
        for done, label in enumerate(order):
            self.block_progress = (done, len(order))
            yield from self._until_ready()
            yield from self._trial(label)
        self.block_progress = (len(order), len(order))
        self.blocks_done += 1

    def _calibration(self) -> Iterator[Step]:
        engine = self._engine
        order: list[str] = []
        while True:
            yield from self._until_ready()
            if not engine.decoder.calibrating:
                return
            if not order:
                usable = engine.decoder.slice.usable(engine.decoder.calibration_channels())
                order = self._balanced(usable, max(1, engine.decoder.slice.size - len(usable)))
            yield from self._trial(order.pop())

    def _trial(self, label: str) -> Iterator[Step]:
        engine, timing = self._engine, self._timing
        calibrating = engine.decoder.calibrating
        beep = min(timing.beep, timing.cross)
        yield Step("cross", timing.cross - beep, (TRIAL_START, CROSS))
        if beep:
            yield Step("ready", beep)
        yield Step("cue", timing.cue, (cue_codes(engine.classes)[label],), label)
        imagery = max(0, engine.intake.chain.window[1] - timing.cue)
        if calibrating:
            yield Step("imagine", imagery + _OVERRUN_S, label=label)
            yield Step("rest", timing.rest[0], (TRIAL_END,))
            return
        yield Step("imagine", imagery, label=label)
        while engine.intake.chain.waiting and self._receiving():
            yield Step("imagine", _POLL_S, label=label)
        if engine.decoder.records_only:
            yield Step("imagine", timing.feedback, label=label)
        else:
            yield Step("feedback", timing.feedback, (FEEDBACK,), label)
        yield Step("rest", self._random.uniform(*timing.rest), (TRIAL_END,))

    def _until_ready(self) -> Iterator[Step]:
        intake = self._engine.intake
        while (halted := intake.paused or not self._receiving()) or intake.chain.waiting:
            yield Step("paused" if halted else "rest", _POLL_S)

    def _balanced(self, have: list[str], more: int) -> list[str]:
        """Return ``more`` cues in random order that even out the classes in ``have``."""
        classes = self._random.permutation(self._engine.classes).tolist()
        counts, order = Counter(have), []
        for _ in range(more):
            order.append(min(classes, key=counts.__getitem__))
            counts[order[-1]] += 1
        self._random.shuffle(order)
        return order
