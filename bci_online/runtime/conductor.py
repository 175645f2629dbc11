"""Keeping a task's time."""

import math
from collections.abc import Callable, Iterator

from bci_online.eeg.inputs import Marker
from bci_online.session.tasks.task import Step, Task


class Conductor:
    """Steps through a task's runs.

    A cue's marker is sent, and its time starts, only when the cue has been `painted`, so a
    frozen window never makes a trial that the participant didn't see.
    """

    def __init__(
        self,
        task: Task,
        show: Callable[[Step], None],
        mark: Callable[[Marker], None],
        ended: Callable[[], None],
    ) -> None:
        self.task = task
        self.due = math.inf
        self._show = show
        self._mark = mark
        self._ended = ended
        self._steps: Iterator[Step] | None = None
        self._unpainted: Step | None = None

    @property
    def awaits_paint(self) -> bool:
        """Whether a cue has been shown but not yet painted."""
        return self._unpainted is not None

    def start(self) -> None:
        """Begin a run, in place of any other."""
        self._steps, self._unpainted, self.due = self.task.run(), None, -math.inf

    def stop(self) -> None:
        """End the run now."""
        self._steps, self._unpainted, self.due = None, None, math.inf
        self._show(Step("idle"))

    def tick(self, now: float) -> None:
        """Take the steps that are due."""
        while self._steps and now >= self.due:
            try:
                step = next(self._steps)
            except Exception as error:
                self.stop()
                self._ended()
                if isinstance(error, StopIteration):
                    return
                raise
            if step.kind == "cue":
                self._unpainted, self.due = step, math.inf
                self._show(step)
            else:
                self._show(step)
                self._begin(step, now)

    def interrupt(self) -> None:
        """Give up the current trial unseen, and go on to where the task waits."""
        if self._steps:
            self._unpainted, self.due = None, -math.inf
            # At once, while the engine is certain to be paused.
            waiting = next((step for step in self._steps if step.kind == "paused"), None)
            if not waiting:  # it was the block's last trial, and no next block may start by itself
                self._steps = self.task.until_ready()
            self._show(waiting or Step("paused"))

    def painted(self, time: float) -> None:
        """Begin the cue that has just reached the screen."""
        if step := self._unpainted:
            self._unpainted = None
            self._begin(step, time)

    def _begin(self, step: Step, time: float) -> None:
        for code in step.codes:
            self._mark(Marker(time, str(code), cue=step.label if step.kind == "cue" else None))
        self.due = time + step.seconds
