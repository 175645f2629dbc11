"""A live session: receivers, recorder, engine, task and outputs."""

import contextlib
import math
import statistics
import threading
import time
from dataclasses import replace
from typing import Any

import numpy as np
from pylsl import local_clock

from bci_online.atomic import write_atomically
from bci_online.decoders.model_file import MODEL_SUFFIX
from bci_online.desktop import awake
from bci_online.devices.decisions import decision_of
from bci_online.devices.input_source import InputSource
from bci_online.devices.outputs import open_outputs
from bci_online.eeg.inputs import ClockOffset, Command, Input, Lost, Marker, Opened, Samples
from bci_online.eeg.markers import SESSION_END, no_cues_message
from bci_online.eeg.quality import CapMonitor
from bci_online.errors import UserError
from bci_online.files.allocation import allocated
from bci_online.files.folder import RECORDING, claim_folder, minutes_of_space, set_aside
from bci_online.files.recorder import Recorder
from bci_online.runtime.conductor import Conductor
from bci_online.runtime.foresight import Foresight
from bci_online.runtime.model_choice import load_own, open_model, resolved
from bci_online.runtime.results import Results
from bci_online.runtime.serve import Host
from bci_online.runtime.shown import ShownSession
from bci_online.runtime.sources import open_sources, wiring_question
from bci_online.session.blinding import may_show
from bci_online.session.commands import EndRun, Finish, Recalibrate, Resume, Reuse, Start, Stop
from bci_online.session.engine import Engine
from bci_online.session.events import Event, Notice, Pulse, StateChanged, Trial
from bci_online.session.messages import Painted, View
from bci_online.session.settings import Settings
from bci_online.session.state import State
from bci_online.session.tasks import TASKS
from bci_online.session.tasks.task import Step
from bci_online.simulation.rehearsal import RehearsalSource, rehearsal_settings

_FEWEST_MINUTES, _AMPLE_MINUTES = 10, 120
_FIRST_CUE_S = 30  # after a run's first marker, which may begin a baseline
_SENDING_S = 0.0003  # for which a decision leaves the cores to the threads that send it
_BEHIND_S = 0.25  # sliding windows are skipped while samples have waited this long


class LiveSession(ShownSession):
    """Connects and records at once. Cues begin with `Start`, or at once if unattended."""

    def __init__(self, settings: Settings, host: Host, rehearse: bool = False) -> None:
        super().__init__(host)
        if rehearse:
            settings = rehearsal_settings(settings)
        source = open_model(settings)
        self.settings = settings = resolved(allocated(settings), source)
        self.engine = engine = Engine(
            settings, source, lambda name: load_own(str(self.results.folder / name), settings)
        )
        engine.outputs += open_outputs(settings, source.classes, host.post)
        if rehearse:
            simulated = RehearsalSource(settings.participant)
            engine.outputs.append(simulated.follow)
            self._receivers: list[InputSource] = [simulated]
        else:
            self._receivers = open_sources(settings, lambda: host.cancelled)
        self._eeg = self._receivers[0]
        try:
            self._begin(settings, engine, host)
        except BaseException:
            for receiver in self._receivers:  # or a board would refuse the next attempt
                receiver.stop()
            raise

    def _begin(self, settings: Settings, engine: Engine, host: Host) -> None:
        header, source = self._eeg.header, engine.source
        question = wiring_question(self._eeg, settings)
        if not host.windows:  # otherwise the operator names channels at the cap check
            if question:
                raise UserError(f"{question} Say where they are with --cap or --labels.")
            engine.check(header)

        minutes = minutes_of_space(settings, header)
        room = f"The disk has room for about {minutes:.0f} minutes of this stream."
        if minutes < _FEWEST_MINUTES:
            raise UserError(f"{room} Free some space, or give another --out.")
        folder = claim_folder(settings)
        self._recorder = Recorder(
            folder / RECORDING, settings, source.classes, source.sha256, host.post, local_clock()
        )
        task = TASKS[settings.task_name](
            engine.status, lambda: self._eeg.link == "ok", host.unattended
        )
        self._conductor = Conductor(
            task, self._show_step, self._recorder.put, lambda: self._request(EndRun())
        )
        self._ends_at = local_clock() + (settings.duration or math.inf)
        self._arrived = 0.0
        self._foresight = Foresight(engine)
        self._pulse_due, self._receiving = 0.0 if settings.send else math.inf, True
        self._latencies: list[float] = []
        self._cap: CapMonitor | None = None
        self._n_reused = 0
        self._cue_due: float | None = None
        engine.outputs.append(self._take)
        self.results = Results(folder, engine, kind="live", simulated=header.simulated)
        simulated = (
            " It is a rehearsal: simulated, or played from a file." if header.simulated else ""
        )
        engine.emit(Notice(f"Recording {header} into {folder}.{simulated}", "info"))
        if minutes < _AMPLE_MINUTES:
            engine.emit(Notice(room))
        if question:
            engine.emit(Notice(f"{question} If not, rename them before you start."))
        self._awake = contextlib.ExitStack()
        if not self._awake.enter_context(awake()):
            engine.emit(Notice("This computer can't be kept awake. Switch its sleep off.", "info"))
        if settings.markers:
            self._recorder.put(Start(stamp=local_clock()))
        for receiver in self._receivers:
            receiver.start(self._recorder, host.post)

    def go_on_without_window(self) -> None:
        """Carry on in the terminal."""
        self._conductor.task.unattended = True
        self._conductor.painted(local_clock())
        self._request(Resume())
        self._go_on()

    def handle(self, message: Any, arrived: float) -> None:
        match message:
            case Command(stamp=0):  # it comes back stamped once it is recorded
                self._request(message)
            case Samples() | Marker() | ClockOffset() | Opened() | Lost() | Command():
                self._feed(message, arrived)
            case Notice():
                self.engine.emit(message)
            case Painted(number, at) if number == self.scene.number:
                self._conductor.painted(at)

    def tick(self, now: float) -> float:
        self._conductor.tick(now)
        self._foresight.tick(now)
        if self._conductor.awaits_paint and not self.host.windows:
            self._conductor.painted(local_clock())
        self.over |= now >= self._ends_at
        receiving = self._eeg.link == "ok"
        if now >= self._pulse_due or receiving != self._receiving:
            self._pulse_due = now + 1 if self.settings.send else math.inf
            self._receiving = receiving
            self.engine.emit(Pulse(receiving))
        return min(self._conductor.due, self._ends_at, self._pulse_due, self._foresight.due)

    def finish(self) -> None:
        self.over = True
        self.engine.emit(Pulse(receiving=False))  # at once: disconnecting takes a moment
        self._conductor.stop()
        if not self.settings.markers:
            self._recorder.put(Marker(local_clock(), str(SESSION_END)))
        try:
            for receiver in self._receivers:
                receiver.stop()
            self._feed_the_rest()
            never_started = self.engine.status().state is State.CAP_CHECK
            self.engine.feed(Finish())
        finally:
            self._recorder.close()
            self._feed_the_rest()
            if times := self._latencies:
                spread = {"median": statistics.median(times), "max": max(times)}
                self.results.about["latency_ms"] = spread
            self.results.close(complete=True)
            self.results.saved &= self._recorder.whole
            self.engine.outputs.clear()  # which closes the outlets
            self._awake.close()
        if never_started and self.settings.out is None:
            with contextlib.suppress(OSError):  # Windows refuses while a file in it is open
                self.results.folder = set_aside(self.results.folder)

    def view(self) -> View:
        view = super().view()
        return replace(
            view,
            step="cap"
            if not self.over and (view.error or view.state is State.CAP_CHECK)
            else view.step,
            link=self._eeg.link,
            progress=view.progress if view.calibration_due else self._conductor.task.progress,
            latency_ms=statistics.median(self._latencies) if self._latencies else None,
        )

    def _feed(self, item: Input, arrived: float) -> None:
        self._arrived = arrived
        self.engine.sliding = local_clock() - arrived < _BEHIND_S
        self.engine.feed(item)
        self._show_traces(item)
        if isinstance(item, Samples):
            self._foresight.take(len(item.stamps), self._eeg.header.rate, arrived)
        if isinstance(item, Opened):
            self._cap = CapMonitor(item.header)
            if self.engine.status().state is State.CAP_CHECK:
                self._go_on()
        elif isinstance(item, Samples) and self._cap:
            for excerpt in self._cap.excerpts(item.values):
                job = (self._cap, excerpt, self.engine.status().labels)
                threading.Thread(target=self._check_cap, args=job, daemon=True).start()
                self._cap = None
        elif isinstance(item, Marker):
            self._warn_if_no_marker_matches(arrived)

    def _feed_the_rest(self) -> None:
        """Feed the engine all that is recorded, so that a replay has nothing more to tell."""
        for message in self.host.drain():
            if not isinstance(message, Command) or message.stamp:
                self.handle(message, local_clock())

    def _take(self, event: Event) -> None:
        """Record, show and follow one of the engine's events."""
        if isinstance(event, Trial) and event.prediction:
            self._latencies.append(1000 * (local_clock() - self._arrived))
            time.sleep(_SENDING_S)
        if decision := decision_of(event, self.engine.source.classes, self.settings.self_paced):
            self._recorder.put_decision(*decision)
        self._show_event(event, follow_cues=self.settings.markers is not None)
        if may_show(event, self.settings):
            self.host.say(event)
        match event:
            case StateChanged(_, Start() | Recalibrate()) if not (
                self.over or self.settings.markers
            ):
                self._conductor.start()
            case StateChanged(_, Stop()):
                self._conductor.interrupt()
            case StateChanged(State.BETWEEN_RUNS, cause):
                self._conductor.stop()
                self.results.save()
                if isinstance(cause, EndRun):
                    self._go_on()

    def _go_on(self) -> None:
        """Start the next run or end the session, if there is no operator to do so."""
        task, status = self._conductor.task, self.engine.status()
        if self.over or self.settings.markers or status.running or not task.unattended:
            return
        no_rest = self.settings.self_paced and status.threshold is None
        gave_up = bool(status.trials) and (status.calibration_due or no_rest)
        self.over = gave_up or task.blocks_done >= self.settings.timing.blocks
        if not self.over:
            self.host.post(Start())

    def _show_step(self, step: Step) -> None:
        before = self.scene
        self._show(step)
        if self.scene is not before:
            self.changed |= step.kind in ("idle", "paused", "cross")
            self.host.say(self.scene)

    def _request(self, command: Command) -> None:
        if isinstance(command, Start):
            self.engine.check(self._eeg.header)
        elif isinstance(command, Reuse):
            self._n_reused += 1
            copy = self.results.folder / f"reused-{self._n_reused}{MODEL_SUFFIX}"
            write_atomically(copy, load_own(command.path, self.settings).file or b"")
            command = Reuse(copy.name)
        self._recorder.put(replace(command, stamp=local_clock()))

    def _check_cap(self, cap: CapMonitor, excerpt: np.ndarray, labels: tuple[str, ...]) -> None:
        cap.check(excerpt)
        if bad := cap.bad_channels(labels):
            self.host.post(Notice(f"Cap check. {bad}."))

    def _warn_if_no_marker_matches(self, now: float) -> None:
        if self._cue_due is None:
            self._cue_due = now + _FIRST_CUE_S
        elif now > self._cue_due:
            self._cue_due, status = math.inf, self.engine.status()
            if status.unmatched and not (status.trials or status.waiting):
                self.engine.emit(Notice(no_cues_message(status.classes, status.unmatched)))
