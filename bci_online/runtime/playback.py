"""A replay at the recording's own pace, for the windows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bci_online.eeg.inputs import Input, Opened, Samples
from bci_online.runtime.replay import ReplayPlan
from bci_online.runtime.serve import Host
from bci_online.runtime.shown import NOTICES_SHOWN, ShownSession
from bci_online.session.events import Cued, Event, Notice
from bci_online.session.messages import Playback, Position, View
from bci_online.session.state import State
from bci_online.session.tasks.task import Step

_STEP_S = 0.025
_SLOWEST, _FASTEST = 0.1, 100.0
_LONGEST_TICK_S = 0.25  # a machine that can't keep up plays more slowly, and stays responsive
_LEAD_IN_S = 1.0


class PacedReplay(ShownSession):
    """Writes the whole result at full speed first, then plays the session for the eye."""

    def __init__(self, plan: ReplayPlan, host: Host) -> None:
        super().__init__(host)
        self._plan = plan
        self._ticked_at: float | None = None
        self._cue_seconds: list[float] = []
        engine = plan.engine()

        def note(event: Event) -> None:
            host.say(event)
            if isinstance(event, Cued):
                self._cue_seconds.append(engine.status().seconds)

        self.results = plan.run(note, lambda: host.cancelled, engine)
        files = tuple(recording.path for recording in plan.recordings)
        status = engine.status()
        self._position = Position(files, 0.0, status.seconds, len(status.trials))
        self._rewind()

    def handle(self, message: Any, arrived: float) -> None:
        if not isinstance(message, Playback):
            return
        if message.trial is not None and self._cue_seconds:
            cue = self._cue_seconds[min(max(message.trial, 1), len(self._cue_seconds)) - 1]
            self._seek(max(0.0, cue - _LEAD_IN_S))
        if message.speed is not None:
            speed = min(max(message.speed, _SLOWEST), _FASTEST)
            self._position = replace(self._position, speed=speed)
        if message.paused is not None:
            self._position = replace(self._position, paused=message.paused)
        self._ticked_at, self.changed = None, True

    def tick(self, now: float) -> float:
        if self.over or self._position.paused:
            return math.inf
        elapsed = min(now - (self._ticked_at or now), _LONGEST_TICK_S)
        self._ticked_at = now
        self.engine.sliding = self._position.speed <= 10
        self._play_until(self._target + elapsed * self._position.speed, shown=True)
        return now + _STEP_S

    def finish(self) -> None:
        self.engine, self.over, self.changed = self.results.engine, True, True
        self._played = self._target = self._position.duration
        self._notices = self.results.notices
        self._show(Step("idle"))

    def view(self) -> View:
        state = State.PAUSED if self._position.paused else State.RUNNING
        return replace(
            super().view(),
            position=replace(self._position, seconds=self._played),
            state=State.OVER if self.over else state,
            notices=tuple(self._notices[-NOTICES_SHOWN:]),
        )

    def _rewind(self) -> None:
        self.engine = self._plan.engine()
        self._inputs = self._plan.inputs()
        self.engine.outputs.append(self._take)
        self._waiting: Samples | None = None
        self._played = self._target = 0.0
        self._ticked_at = None
        self._notices = [Notice(text) for text in self._plan.warnings]
        self.over = False

    def _seek(self, seconds: float) -> None:
        if self.over or seconds < self._played:
            self._rewind()
        self.engine.sliding = False
        self._play_until(seconds, shown=False)
        self._show(Step("rest"))

    def _play_until(self, seconds: float, shown: bool) -> None:
        self._target, self._shown = seconds, shown
        for item in self._inputs_until(seconds):
            self.engine.feed(item)
            if shown or isinstance(item, Opened):
                self._show_traces(item)

    def _take(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._notices.append(event)
        if self._shown:
            self._show_event(event, follow_cues=True)

    def _inputs_until(self, seconds: float) -> Iterator[Input]:
        while item := self._waiting or next(self._inputs, None):
            if isinstance(item, Samples) and (header := self._header):
                room = int((seconds - self._played) * header.rate)
                if room <= 0:
                    self._waiting = item
                    return
                self._waiting = item[room:] if len(item.stamps) > room else None
                item = item[:room]
                self._played += len(item.stamps) / header.rate
            yield item
        self.over = True
