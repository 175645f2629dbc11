"""A live session: receivers, recorder, engine, protocol and outlets."""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pylsl import local_clock

from bci_online.atomic import write_atomically
from bci_online.decoders.model_file import MODEL_SUFFIX, load_model, model_path
from bci_online.eeg.inputs import ClockOffset, Command, Input, Lost, Marker, Opened, Samples
from bci_online.eeg.markers import no_cues_message
from bci_online.errors import UserError
from bci_online.files.folder import RECORDING, claim_folder, minutes_of_space
from bci_online.files.recorder import Recorder
from bci_online.host.cap_check import FirstCapCheck
from bci_online.host.conductor import Conductor
from bci_online.host.results import Results, decision_json, selection_json
from bci_online.host.shown import ShownSession
from bci_online.host.source import SourceModel, resolved
from bci_online.lsl.acquisition import connect
from bci_online.lsl.outlets import Outlets
from bci_online.session.engine import Engine
from bci_online.session.events import Event, Feedback, Notice, Trial
from bci_online.session.messages import Painted, View
from bci_online.session.protocol import SESSION_END, Protocol, Step
from bci_online.session.settings import Settings

_FEWEST_MINUTES, _AMPLE_MINUTES = 10, 120
_FIRST_CUE_S = 30  # after a run's first marker, which may begin a baseline
_BEHIND_S = 0.25  # sliding windows are skipped while samples have waited this long


class LiveSession(ShownSession):
    """Connects and records at once. Cues begin with ``start``, or at once if ``unattended``.

    Parameters
    ----------
    post : callable
        Puts a message into the host's inbox, from any thread, to come back through `handle`.
    drain : callable
        Returns the messages still in that inbox.
    """

    def __init__(
        self,
        settings: Settings,
        send: Callable[[Any], None] | None,
        say: Callable[[Any], None],
        post: Callable[[Any], None],
        drain: Callable[[], list[Any]],
        give_up: Callable[[], bool],
        unattended: bool,
    ) -> None:
        super().__init__(send)
        self._say, self._drain = say, drain
        source = SourceModel.open(settings)
        self.settings = settings = resolved(settings, source.model)
        self.engine = Engine(settings, source.model, lambda name: load_model(folder / name))
        self.engine.running = settings.markers is not None  # built-in cues wait for Start
        self._outlets = Outlets(self.engine.classes) if settings.publish else None
        self._eeg, markers = connect(settings.stream, settings.markers, give_up)
        header = self._eeg.header
        if not send:  # otherwise the operator names channels at the cap check
            self.engine.check(header)

        minutes = minutes_of_space(settings, header)
        room = f"The disk has room for about {minutes:.0f} minutes of this stream."
        if minutes < _FEWEST_MINUTES:
            raise UserError(f"{room} Free some space, or give another --out.")
        folder = claim_folder(settings)
        self.results = Results(
            folder, self.engine, source, self._shown, kind="live", simulated=header.simulated
        )
        self._recorder = Recorder(
            folder / RECORDING, settings, self.engine.classes, source.sha256, post, local_clock()
        )
        self._receivers = [self._eeg, markers] if markers else [self._eeg]
        for receiver in self._receivers:
            receiver.start(self._recorder, post)
        simulated = " The participant is simulated." if header.simulated else ""
        self.results.take(Notice(f"Recording {header} into {folder}.{simulated}", "info"))
        if minutes < _AMPLE_MINUTES:
            self.results.take(Notice(room))

        protocol = Protocol(self.engine, self._receiving, unattended)
        self._conductor = Conductor(protocol, self._show_step, self._mark)
        self._started = bool(settings.markers)
        self._stopped = False  # by an abort, where another program gives the cues
        self._start_pending = False
        self._ends_at = local_clock() + (settings.duration or math.inf)
        self._latencies: list[float] = []
        self._cap_check = FirstCapCheck(post)
        self._n_reused = 0
        self._cue_due: float | None = None

    def go_on_without_window(self) -> None:
        """Carry on in the terminal."""
        self.send = None
        self._conductor.protocol.unattended = True
        self._conductor.painted(local_clock())
        self._command(Command("resume"))

    def handle(self, message: Any, arrived: float) -> None:
        match message:
            case Samples() | Marker() | ClockOffset() | Opened() | Lost():
                self._feed(message, arrived)
            case Command(stamp=0):  # a request, which comes back stamped once it is recorded
                self._command(message)
            case Command():
                self._feed(message, arrived)
                self._steer(message.name)
            case Notice():
                self.results.take(message)
            case Painted(number, time) if number == self.scene.number:
                self._conductor.painted(time)

    def tick(self, now: float) -> float:
        conductor, protocol = self._conductor, self._conductor.protocol
        was_running = conductor.running
        conductor.tick(now)
        if conductor.awaits_paint and not self.send:
            conductor.painted(local_clock())
        if was_running and not conductor.running:
            self.results.save()
        idle = not (conductor.running or self._start_pending or self._stopped)
        if protocol.unattended and idle and not self.settings.markers and self.engine.intake.header:
            self.over = protocol.blocks_done >= self.settings.timing.blocks
            if not self.over:
                self._command(Command("start"))
        self._warn_if_no_marker_matches(now)
        self.over |= now >= self._ends_at
        return min(conductor.due, self._ends_at)

    def finish(self) -> None:
        self.over = True
        self._conductor.stop()
        if not self.settings.markers:
            self._mark(SESSION_END, local_clock())
        try:
            for receiver in self._receivers:
                receiver.stop()
            self._feed_the_rest()
            for event in self.engine.finish():
                self._publish(event)
                self.results.take(event)
        finally:
            self._recorder.close()
            self._feed_the_rest()
            if times := self._latencies:
                spread = {"median": statistics.median(times), "max": max(times)}
                self.results.about["latency_ms"] = spread
            self.results.close(complete=True)
            self.results.saved &= self._recorder.whole
            self._outlets = None

    def view(self) -> View:
        view, conductor = super().view(), self._conductor
        external = self.settings.markers is not None
        running = not self.over and (not self._stopped if external else conductor.running)
        return replace(
            view,
            step=view.step if self.over or (self._started and not view.error) else "cap",
            link=self._eeg.link,
            running=running,
            paused=running and self.engine.intake.paused,
            progress=view.progress
            if self.engine.decoder.calibrating
            else conductor.protocol.block_progress,
            latency_ms=statistics.median(self._latencies) if self._latencies else None,
        )

    def _receiving(self) -> bool:
        return self._eeg.link == "ok"

    def _feed(self, item: Input, arrived: float) -> None:
        # Self-paced selections are results, which a replay must repeat, so none is skipped.
        self.engine.sliding = self.settings.self_paced or local_clock() - arrived < _BEHIND_S
        for event in self.engine.feed(item):
            self._publish(event)
            if isinstance(event, Trial) and event.prediction:
                self._latencies.append(1000 * (local_clock() - arrived))
            self.results.take(event)
        self._show_traces(item)
        self._cap_check.take(item, self.engine.intake.labels)

    def _feed_the_rest(self) -> None:
        """Feed the engine all that is recorded, so that a replay has nothing more to tell."""
        for message in self._drain():
            if not isinstance(message, Command) or message.stamp:
                self.handle(message, local_clock())

    def _publish(self, event: Event) -> None:
        outlets, classes = self._outlets, self.engine.classes
        decision = None
        match event:
            case Trial(phase="test"):
                decision = event.end_time or local_clock(), decision_json(event, classes)
            case Feedback():
                if outlets:
                    values = event.probabilities or [math.nan] * len(classes)
                    outlets.probabilities.push_sample(values, event.time)
                if event.selection and self.settings.self_paced:
                    decision = event.time, selection_json(event, classes)
        if decision:
            if outlets:
                outlets.decisions.push_sample([decision[1]], decision[0])
            self._recorder.put_decision(*decision)

    def _shown(self, event: Event) -> None:
        self._show_event(event, follow_cues=self.settings.markers is not None)
        self._say(event)

    def _show_step(self, step: Step) -> None:
        before = self.scene
        self._show(step.kind, step.label)
        if self.scene is not before:
            self.changed |= step.kind in ("idle", "paused", "cross")
            self._say(self.scene)

    def _mark(self, code: int, time: float) -> None:
        self._recorder.put(Marker(time, str(code)))
        if self._outlets:
            self._outlets.markers.push_sample([code], time)

    def _command(self, command: Command) -> None:
        if command.name == "start":
            if self._start_pending or self._conductor.running:
                return
            self._stopped = True  # if the check fails, an unattended session must not try again
            self.engine.check(self._eeg.header)
            self._start_pending = True
        elif command.name == "reuse":
            load_model(command.value)  # refuse what isn't a model before copying it
            self._n_reused += 1
            copy = Path(self.results.folder, f"reused-{self._n_reused}{MODEL_SUFFIX}")
            write_atomically(copy, model_path(command.value).read_bytes())
            command = replace(command, value=copy.name)
        self._recorder.put(replace(command, stamp=local_clock()))

    def _steer(self, name: str) -> None:
        """Have the protocol follow a command that the engine has taken."""
        self.changed = True
        if self.over:
            return
        if name == "abort":
            self._stopped = True
            self._conductor.stop()
            self.results.save()
        elif name in ("start", "recalibrate"):
            self._started, self._stopped, self._start_pending = True, False, False
            if not self.settings.markers:
                self._conductor.start()

    def _warn_if_no_marker_matches(self, now: float) -> None:
        intake = self.engine.intake
        if intake.unmatched and self._cue_due is None:
            self._cue_due = now + _FIRST_CUE_S
        elif now > (self._cue_due or math.inf):
            self._cue_due = math.inf
            if not (self.engine.trials or intake.chain.waiting):
                self.results.take(Notice(no_cues_message(self.engine.classes, intake.unmatched)))
