"""What live sessions and paced replays have in common: an engine that the windows watch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bci_online.eeg.inputs import Input, Opened, Samples
from bci_online.host.results import Results
from bci_online.session.engine import Engine
from bci_online.session.events import Cued, Event, Feedback, Trial
from bci_online.session.messages import Scene, SceneKind, Traces, View
from bci_online.session.scores import score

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

    def __init__(self, send: Callable[[Any], None] | None) -> None:
        self.changed = True
        self.over = False
        self.scene = Scene()
        self.send = send  # None without a window
        self._traces: list[np.ndarray] = []
        self._drift: tuple[int, float | None] = (0, None)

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
        engine, intake = self.engine, self.engine.intake
        signal, calibration = intake.chain.signal, engine.decoder.calibration
        if self._drift[0] != len(engine.trials) or not engine.decoder.model:
            self._drift = len(engine.trials), engine.decoder.drift()
        counted = len(engine.decoder.slice.cuts)
        if engine.decoder.calibrating and intake.built_in_cues:
            counted = len(engine.decoder.slice.usable(engine.decoder.calibration_channels()))
        return View(
            engine.settings,
            "result" if self.over else "calibration" if engine.decoder.calibrating else "feedback",
            error=None if engine.decoder.records_only else intake.problem,
            folder=self.results.folder,
            simulated=self.results.about["simulated"],
            stream=intake.header.name if intake.header else "",
            declared_rate=intake.header.rate if intake.header else 0.0,
            measured_rate=signal.timeline.measured_rate if signal else None,
            lost_samples=intake.lost_samples,
            labels=intake.labels,
            used=engine.decoder.channels,
            dropped=engine.decoder.dropped,
            classes=engine.classes,
            running=not self.over,
            run=engine.run,
            progress=(counted, engine.decoder.slice.size) if engine.decoder.calibrating else (0, 0),
            verdict=calibration.verdict if calibration else None,
            calibration_good=calibration.good if calibration else True,
            drift=self._drift[1],
            trials=tuple(engine.trials),
            score=score(engine.trials, engine.classes),
            notices=tuple(self.results.notices[-NOTICES_SHOWN:]),
        )

    def _show(self, kind: SceneKind, label: str | None = None) -> None:
        if kind == "cue" or (kind, label) != (self.scene.kind, self.scene.label):
            self.scene = replace(self.scene, kind=kind, label=label, number=self.scene.number + 1)
            if self.send:
                self.send(self.scene)

    def _show_event(self, event: Event, follow_cues: bool) -> None:
        """Pass an event to the windows. With ``follow_cues``, scenes mirror the engine's trials."""
        if isinstance(event, Feedback):
            if self.send:
                self.send(event)
            return
        self.changed = True
        if follow_cues and isinstance(event, Cued):
            self._show("cue", event.label)
        elif follow_cues and isinstance(event, Trial):
            self._show("feedback" if event.prediction else "rest", event.label)

    def _show_traces(self, item: Input) -> None:
        header, signal = self.engine.intake.header, self.engine.intake.chain.signal
        if isinstance(item, Opened):
            self._traces = []
        if not (self.send and header and isinstance(item, Samples)):
            return
        self._traces.append(item.values)
        if sum(map(len, self._traces)) >= header.rate * _TRACES_EVERY_S:
            factor = signal.units.factor if signal else 1.0
            scale = np.array([channel.microvolts * factor for channel in header.channels], "f4")
            self.send(Traces(np.concatenate(self._traces) * scale, header.rate))
            self._traces = []
