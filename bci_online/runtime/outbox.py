"""Sending to a window or a terminal without ever waiting for it."""

import logging
import queue
import threading
from collections.abc import Callable
from typing import Any

from bci_online.session.events import Feedback
from bci_online.session.messages import Streams, Traces, View

_BACKLOG = 100
_FLEETING = (Traces, Feedback, Streams, View)  # another follows soon, so these may be dropped
logger = logging.getLogger(__name__)


class Outbox:
    """Delivers messages in order, from a thread that a frozen receiver may block."""

    def __init__(self, deliver: Callable[[Any], None]) -> None:
        self._deliver = deliver
        self._queue: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="outbox", daemon=True)
        self._thread.start()

    def put(self, message: Any) -> None:
        """Queue a message."""
        if self._queue.qsize() < _BACKLOG or not isinstance(message, _FLEETING):
            self._queue.put(message)

    def close(self) -> None:
        """Give the receiver a moment to take the rest."""
        self._queue.put(None)
        self._thread.join(2)

    def _run(self) -> None:
        while (message := self._queue.get()) is not None:
            try:
                self._deliver(message)
            except OSError:
                pass  # the receiver is gone, which its reader reports
            except Exception:
                logger.exception("A %s could not be shown", type(message).__name__)
