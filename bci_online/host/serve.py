"""The host's loop: one inbox for inputs and requests, and one session at a time."""

import contextlib
import logging
import math
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pylsl import ContinuousResolver, local_clock

from bci_online.eeg.inputs import Command
from bci_online.errors import UserError
from bci_online.host.outbox import Outbox
from bci_online.host.signals import on_stop_signals
from bci_online.host.windows import Restarted
from bci_online.lsl.discovery import described
from bci_online.session.events import Feedback, Notice
from bci_online.session.messages import Connect, Finish, Leave, Quit, Replay, Streams, View
from bci_online.session.settings import Settings

if TYPE_CHECKING:
    from bci_online.host.results import Results
    from bci_online.host.shown import ShownSession

_VIEW_EVERY_S = 0.5
logger = logging.getLogger(__name__)


class _WindowsGone:
    """Received when no window is left."""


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
        self._say = watch or self._say_in_terminal
        self._connection = connection
        self._unattended = unattended
        self._inbox: queue.SimpleQueue[tuple[Any, float]] = queue.SimpleQueue()
        self._windows = Outbox(connection.send) if connection else None
        self._terminal = Outbox(_print)
        self._idle_view = View(settings)
        self._session: ShownSession | None = None
        self._finished = False
        self._replay: Replay | None = None
        self._results: Results | None = None
        self._resolver: ContinuousResolver | None = None
        self._cancelled = self._quitting = False
        self._viewed_at = -math.inf

    def post(self, message: Any) -> None:
        """Put a message into the inbox, from any thread or a signal handler."""
        if isinstance(message, Quit | Leave | Finish):
            self._cancelled = True
        self._inbox.put((message, local_clock()))

    def run(self, first: Connect | Replay | None) -> "Results | None":
        """Serve until told to quit or, without a window, until the session is over."""
        interval = sys.getswitchinterval()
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
            for outbox in filter(None, (self._terminal, self._windows)):
                outbox.close()
            if self._connection:
                self._connection.close()
            sys.setswitchinterval(interval)
        return self._results

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while not isinstance(message := self._connection.recv(), Quit):
                self.post(message)
            return self.post(message)
        return self.post(_WindowsGone())

    def _step(self) -> None:
        now, session = local_clock(), self._session
        due = self._viewed_at + _VIEW_EVERY_S
        if session:
            with self._keeping_on():
                if not self._finished:
                    due = min(due, session.tick(now))
            if session.over:
                self._finish()
                self._quitting = not self._windows
        if now >= self._viewed_at + _VIEW_EVERY_S or (session and session.changed):
            with self._keeping_on():
                self._send_view(now)
        try:
            message, arrived = self._inbox.get(timeout=max(0.0, due - local_clock()))
        except queue.Empty:
            return
        if isinstance(message, _WindowsGone):
            self._lose_windows()
        elif isinstance(message, Connect | Replay):
            self._open(message, must_succeed=False)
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
            self._session.results.take(Notice(text, "error"))

    def _handle(self, message: Any, arrived: float) -> None:
        session = self._session
        if isinstance(message, Quit | Leave | Finish):
            self._cancelled = False
            self._quitting |= isinstance(message, Quit)
            self._finish()
            if isinstance(message, Leave):
                self._session = self._replay = None
                self._viewed_at = -math.inf
        elif isinstance(message, Restarted):
            self._send_view(local_clock())
            if session:
                self._restarted(session)
        elif session and (not self._finished or self._replay):
            session.handle(message, arrived)
            self._finished &= session.over

    def _restarted(self, session: "ShownSession") -> None:
        session.results.take(Notice("The window closed unexpectedly. Recording went on."))
        view = session.view()
        if view.running and not view.settings.markers:
            session.handle(Command("pause"), local_clock())
        if self._windows:
            self._windows.put(session.scene)

    def _lose_windows(self) -> None:
        from bci_online.host.live import LiveSession

        self._windows = None
        if self._session is None:
            raise UserError(
                "The window can't be opened. See the manual's troubleshooting page, or use "
                "`bci-online run --headless`."
            )
        if isinstance(self._session, LiveSession) and not self._finished:
            self._say(Notice("The window is gone. Going on in the terminal."))
            self._session.go_on_without_window()
        else:
            self._quitting = True

    def _open(self, request: Connect | Replay, must_succeed: bool) -> None:
        self._finish()
        earlier, self._session, self._resolver = self._session, None, None
        if isinstance(request, Connect):
            self._idle_view = View(request.settings)
        if self._windows:
            self._windows.put(replace(self._idle_view, step="opening", error=None))
        try:
            self._session, self._finished = self._new_session(request), False
            self._idle_view = replace(self._idle_view, error=None)
        except (UserError, OSError) as error:
            if must_succeed:
                raise
            if earlier and self._replay:
                self._session = earlier
                earlier.results.take(Notice(str(error), "error"))
            else:
                self._idle_view = replace(self._idle_view, error=str(error))
        self._viewed_at = -math.inf

    def _new_session(self, request: Connect | Replay) -> "ShownSession":
        # SciPy is imported only now, so that the first window needn't wait for it.
        from threadpoolctl import threadpool_limits

        from bci_online.host.live import LiveSession
        from bci_online.host.playback import PacedReplay
        from bci_online.host.replay import ReplayPlan

        threadpool_limits(1)  # the matrices are small: more threads would only spin
        send, say = self._windows.put if self._windows else None, self._say
        if isinstance(request, Replay):
            if self._replay and self._replay.files == request.files:
                changes = self._replay.changes | {"out": None} | request.changes
                request = replace(request, changes=changes)
            plan = ReplayPlan(request.files, request.changes)
            replay = PacedReplay(plan, send, say, lambda: self._cancelled)
            self._replay = request
            return replay
        self._replay = None
        return LiveSession(
            request.settings,
            send,
            say,
            self.post,
            self._drain,
            lambda: self._cancelled,
            self._unattended,
        )

    def _drain(self) -> list[Any]:
        messages = [self._inbox.get()[0] for _ in range(self._inbox.qsize())]
        for message in messages:
            if isinstance(message, Quit | Leave | Connect | Replay | _WindowsGone):
                self.post(message)
        return messages

    def _finish(self) -> None:
        if (session := self._session) and not self._finished:
            self._finished = session.changed = True
            session.finish()
            self._results = session.results
            self._say(session.results)

    def _say_in_terminal(self, event: Any) -> None:
        self_paced = self._idle_view.settings.self_paced
        if not isinstance(event, Feedback) or (event.selection and self_paced):
            self._terminal.put(event)

    def _send_view(self, now: float) -> None:
        self._viewed_at = now
        if self._session:
            self._session.changed = False
        if not self._windows:
            return
        self._windows.put(self._session.view() if self._session else self._idle_view)
        if self._session is None:
            self._resolver = self._resolver or ContinuousResolver(forget_after=3.0)
            headers = [header for header, _ in described(self._resolver.results())]
            eeg = tuple(one for one in headers if one.is_signal)
            self._windows.put(Streams(eeg, tuple(one for one in headers if not one.is_signal)))


def _print(message: Any) -> None:
    from bci_online.host.printer import print_event

    print_event(message)
