"""The queue from all other threads to the host's."""

import contextlib
import queue
from collections import deque
from typing import Any

from pylsl import local_clock

from bci_online.eeg.inputs import Samples


class Inbox:
    """Keeps messages in order, each with its time of arrival.

    Waking a thread costs more than most chunks' work, so samples that nothing waits for don't.
    """

    def __init__(self) -> None:
        self.messages: deque[tuple[Any, float]] = deque()
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._wanted = 0

    def put(self, message: Any) -> None:
        """Add a message, from any thread or a signal handler."""
        self.messages.append((message, local_clock()))
        self._wanted = self._wanted - len(message.stamps) if isinstance(message, Samples) else 0
        if self._wanted <= 0:
            self._bell.put(None)

    def wait(self, seconds: float, n_samples: int) -> None:
        """Return after this time, once so many samples have come, or at any other message."""
        while not self._bell.empty():
            self._bell.get()
        self._wanted = n_samples
        if not self.messages:
            with contextlib.suppress(queue.Empty):
                self._bell.get(timeout=max(0.0, seconds))
        self._wanted = 0
