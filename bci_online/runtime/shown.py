"""What live sessions and paced replays have in common: an engine that the windows watch."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Input, Opened, Samples
from bci_online.runtime.results import Results
from bci_online.session.blinding import blinded
from bci_online.session.engine import Engine
from bci_online.session.events import Event, Feedback, Pulse
from bci_online.session.messages import Scene, Traces, View
from bci_online.session.scores import score
from bci_online.session.tasks.task import Step, Task

if TYPE_CHECKING:
    from bci_online.runtime.serve import Host

_TRACES_EVERY_S = 0.018
NOTICES_SHOWN = 50


class ShownSession(ABC):
    """A session that the host's loop drives: `handle` what arrives, and `tick` in between.

    Attributes
    ----------
    changed : bool
        Whether the windows need a new `view` at once.
    over : bool
        Whether it has nothing more to do.
    """

    engine: Engine
    results: Results

    def __init__(self, host: "Host") -> None:
        self.host = host
        self.changed = True
        self.over = False
        self.scene = Scene()
        self._traces: list[np.ndarray] = []
        self._header: StreamHeader | None = None

    @abstractmethod
    def handle(self, message: Any, arrived: float) -> None:
        """Take an input, a notice or a window's request."""

    @abstractmethod
    def tick(self, now: float) -> float:
        """Do what is due, and return when to be called again at the latest."""

    @abstractmethod
    def finish(self) -> None:
        """End in good order, with all files written."""

    def view(self) -> View:
        """Return what any kind of session shows."""
        status = blinded(self.engine.status())
        return View(
            **vars(status),
            step="result" if self.over else "calibration" if status.calibration_due else "feedback",
            error=None if status.settings.records_only else status.problem,
            folder=self.results.folder,
            simulated=self.results.about["simulated"],
            score=score(status.trials, status.classes),
            notices=tuple(self.results.notices[-NOTICES_SHOWN:]),
        )

    def _show(self, step: Step) -> None:
        scene = self.scene
        if step.kind == "cue" or (step.kind, step.label) != (scene.kind, scene.label):
            self.scene = Scene(step.kind, step.label, scene.number + 1, step.outcome)
            self.host.send(self.scene)

    def _show_event(self, event: Event, follow_cues: bool) -> None:
        """Pass an event to the windows. With ``follow_cues``, scenes mirror the engine's trials."""
        if isinstance(event, Feedback):
            self.host.send(event)
            return
        self.changed |= not isinstance(event, Pulse)
        if follow_cues and (step := Task.scene_for(event)):
            prompt_over = step.kind == "feedback" and self.engine.settings.self_paced
            self._show(Step("feedback") if prompt_over else step)

    def _show_traces(self, item: Input) -> None:
        if isinstance(item, Opened):
            self._traces, self._header = [], item.header
        if not (self.host.windows and (header := self._header) and isinstance(item, Samples)):
            return
        self._traces.append(item.values)
        if sum(map(len, self._traces)) >= header.rate * _TRACES_EVERY_S:
            scale = (header.microvolts * self.engine.status().unit_factor).astype("f4")
            self.host.send(Traces(np.concatenate(self._traces) * scale, header.rate))
            self._traces = []
