"""The host's loop: one inbox for inputs and requests, and one session at a time."""

import contextlib
import logging
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pylsl import ContinuousResolver, local_clock

from bci_online.devices.discovery import described
from bci_online.eeg.inputs import Samples
from bci_online.errors import UserError
from bci_online.runtime.inbox import Inbox
from bci_online.runtime.outbox import Outbox
from bci_online.runtime.signals import on_stop_signals
from bci_online.runtime.windows import Crashed
from bci_online.session.commands import Finish, Pause
from bci_online.session.events import Feedback, Notice
from bci_online.session.messages import Connect, Leave, Quit, Replay, Streams, View, WorkIn
from bci_online.session.settings import Settings
from bci_online.threads import one_thread

if TYPE_CHECKING:
    from bci_online.runtime.results import Results
    from bci_online.runtime.shown import ShownSession

_VIEW_EVERY_S = 0.5
logger = logging.getLogger(__name__)


def serve(
    connection: Any,
    settings: Settings,
    first: Connect | Replay | None = None,
    *,
    unattended: bool = False,
) -> "Results | None":
    """Run sessions for the windows at the other end of ``connection``, until they say Quit.

    With None for ``connection``, run ``first`` in the terminal. An ``unattended`` session starts
    and ends by itself. Return the last session's results.
    """
    host = Host(connection, settings, unattended or connection is None)
    with on_stop_signals(lambda: host.post(Quit())):
        return host.run(first)


class Host:
    """Everything here runs in one thread. Other threads only `post`.

    ``watch`` is given every event, in place of the terminal. It must not block.
    """

    def __init__(
        self,
        connection: Any,
        settings: Settings,
        unattended: bool,
        watch: Callable[[Any], None] | None = None,
    ) -> None:
        self.say = watch or self._say_in_terminal
        self._connection = connection
        self.unattended = unattended
        self._inbox = Inbox()
        self.windows = Outbox(connection.send) if connection else None
        self._terminal = Outbox(_print)
        self._idle_view = View(settings)
        self._session: ShownSession | None = None
        self._finished = False
        self._replay: Replay | None = None
        self._results: Results | None = None
        self._resolver: ContinuousResolver | None = None
        self.cancelled = self._quitting = False
        self._viewed_at = -math.inf
        self._restore = contextlib.ExitStack()

    def post(self, message: Any) -> None:
        """Put a message into the inbox, from any thread or a signal handler."""
        if isinstance(message, Quit | Leave | Finish):
            self.cancelled = True
        self._inbox.put(message)

    def send(self, message: Any) -> None:
        """Send to the windows, if there are any."""
        if self.windows:
            self.windows.put(message)

    def run(self, first: Connect | Replay | None) -> "Results | None":
        """Serve until told to quit or, without a window, until the session is over."""
        self._restore.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(0.0005)  # no thread keeps the receivers waiting for 5 ms
        if self._connection:
            threading.Thread(target=self._listen, name="requests", daemon=True).start()
        try:
            if first:
                self._open(first, must_succeed=True)
            while not self._quitting:
                self._step()
        finally:
            self._finish()
            for outbox in filter(None, (self._terminal, self.windows)):
                outbox.close()
            if self._connection:
                self._connection.close()
            self._restore.close()
        return self._results

    def _listen(self) -> None:
        try:
            while True:
                self.post(message := self._connection.recv())
                if isinstance(message, Quit) or (
                    isinstance(message, Crashed) and not message.restarted
                ):
                    return
        except (EOFError, OSError):
            self.post(Crashed(""))

    def _step(self) -> None:
        now, session = local_clock(), self._session
        due = self._viewed_at + _VIEW_EVERY_S
        if session:
            with self._keeping_on():
                if not self._finished:
                    due = min(due, session.tick(now))
            if session.over:
                self._finish()
                self._quitting = not self.windows
        if now >= self._viewed_at + _VIEW_EVERY_S or (session and session.changed):
            with self._keeping_on():
                self._send_view(now)
        # Windows draw every chunk as it comes.
        wanted = session.engine.samples_wanted if session and not self.windows else 0
        self._inbox.wait(due - local_clock(), wanted)
        messages = self._inbox.messages
        for _ in range(len(messages)):
            more = isinstance(messages[0][0], Samples)  # anything else may make something due
            self._dispatch(*messages.popleft())
            if not more:
                break

    def _dispatch(self, message: Any, arrived: float) -> None:
        if isinstance(message, Crashed):
            logger.error("The window crashed. %s", message.cause)
            if message.restarted:
                self._restarted()
            else:
                self._lose_windows(message.cause)
        elif isinstance(message, Connect | Replay):
            self._open(message, must_succeed=False)
        elif isinstance(message, WorkIn):
            self._work_in(message.folder)
        else:
            with self._keeping_on():
                self._handle(message, arrived)

    @contextlib.contextmanager
    def _keeping_on(self) -> Iterator[None]:
        """Show what goes wrong, and carry on: the recording must."""
        try:
            yield
        except Exception as error:
            if self._session is None:
                raise
            expected = isinstance(error, UserError)
            if not expected:
                logger.exception("Unexpected failure")
            text = str(error) if expected else f"Unexpected failure: {error!r}. Recording goes on."
            self._session.engine.emit(Notice(text, "error"))

    def _handle(self, message: Any, arrived: float) -> None:
        session = self._session
        if isinstance(message, Quit | Leave | Finish):
            self.cancelled = False
            self._quitting |= isinstance(message, Quit)
            self._finish()
            if isinstance(message, Leave):
                self._session = self._replay = None
                self._viewed_at = -math.inf
        elif session and (not self._finished or self._replay):
            session.handle(message, arrived)
            self._finished &= session.over

    def _work_in(self, folder: Path) -> None:
        if self._session is None:  # a session's paths are relative to the folder it began in
            try:
                os.chdir(folder)
            except OSError as error:
                text = f"{folder} can't be the data folder: {error.strerror}. Choose another."
                self._idle_view = replace(self._idle_view, error=text)

    def _restarted(self) -> None:
        self._send_view(local_clock())
        if session := self._session:
            session.engine.emit(Notice("The window closed unexpectedly. Recording went on."))
            if not (self._finished or session.engine.settings.markers):
                session.handle(Pause(), local_clock())
            self.send(session.scene)

    def _lose_windows(self, cause: str) -> None:
        from bci_online.runtime.live import LiveSession

        self.windows = None
        if self._session is None:
            raise UserError(
                "The window can't be opened. See the manual's troubleshooting page, or use "
                f"`bci-online run --headless`. {cause}"
            )
        if isinstance(self._session, LiveSession) and not self._finished:
            self.say(Notice("The window is gone. Going on in the terminal."))
            self._session.go_on_without_window()
        else:
            self._quitting = True

    def _open(self, request: Connect | Replay, must_succeed: bool) -> None:
        self._finish()
        earlier, self._session, self._resolver = self._session, None, None
        if isinstance(request, Connect):
            self._idle_view = View(request.settings)
        self.send(replace(self._idle_view, step="opening", error=None))
        try:
            self._session, self._finished = self._new_session(request), False
            self._idle_view = replace(self._idle_view, error=None)
        except (UserError, OSError) as error:
            if must_succeed:
                raise
            if earlier and self._replay:
                self._session = earlier
                earlier.engine.emit(Notice(str(error), "error"))
            else:
                self._idle_view = replace(self._idle_view, error=str(error))
        self._viewed_at = -math.inf

    def _new_session(self, request: Connect | Replay) -> "ShownSession":
        # SciPy is imported only now, so that the first window needn't wait for it.
        from bci_online.runtime.live import LiveSession
        from bci_online.runtime.playback import PacedReplay
        from bci_online.runtime.replay import ReplayPlan

        self._restore.enter_context(one_thread())
        if isinstance(request, Replay):
            if self._replay and self._replay.files == request.files:
                changes = self._replay.changes | {"out": None} | request.changes
                request = replace(request, changes=changes)
            plan = ReplayPlan(request.files, request.changes)
            replay = PacedReplay(plan, self)
            self._replay = request
            return replay
        self._replay = None
        return LiveSession(request.settings, self, request.rehearse)

    def drain(self) -> list[Any]:
        """Return the messages that are still in the inbox."""
        messages = [self._inbox.messages.popleft()[0] for _ in range(len(self._inbox.messages))]
        for message in messages:
            if isinstance(message, Quit | Leave | Connect | Replay | Crashed):
                self.post(message)
        return messages

    def _finish(self) -> None:
        if (session := self._session) and not self._finished:
            self._finished = session.changed = True
            session.finish()
            self._results = session.results
            self.say(session.results)

    def _say_in_terminal(self, event: Any) -> None:
        if not isinstance(event, Feedback):
            self._terminal.put(event)

    def _send_view(self, now: float) -> None:
        self._viewed_at = now
        if self._session:
            self._session.changed = False
        if not self.windows:
            return
        self.send(self._session.view() if self._session else self._idle_view)
        if self._session is None:
            self._resolver = self._resolver or ContinuousResolver(forget_after=3.0)
            headers = [header for header, _ in described(self._resolver.results())]
            eeg = tuple(one for one in headers if one.is_signal)
            self.send(Streams(eeg, tuple(one for one in headers if not one.is_signal)))


def _print(message: Any) -> None:
    from bci_online.runtime.printer import print_event

    print_event(message)
