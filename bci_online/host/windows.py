"""The windows' process, which is started again if it dies."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

_MOST_STARTS = 4


class Restarted:
    """Received when a new process has taken the place of one that died."""


def has_display() -> bool:
    """Whether a window can be opened."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform != "linux" or any(map(os.environ.get, names))


class WindowProcess:
    """Behaves as the connection to ``target``, which runs in a process of its own."""

    def __init__(self, target: Callable[[Connection], None]) -> None:
        self._target = target
        self._starts_left = _MOST_STARTS
        self._start()

    def send(self, message: Any) -> None:
        """Send to the current process."""
        self._connection.send(message)

    def recv(self) -> Any:
        """Wait for a message. Raises EOFError once the windows are gone for good."""
        try:
            return self._connection.recv()
        except (EOFError, OSError):
            if not self._starts_left:
                raise EOFError from None
        self._start()
        return Restarted()

    def close(self) -> None:
        """End the process, frozen or not. It holds nothing that needs saving."""
        self._starts_left = 0
        self._process.kill()
        self._process.join()

    def _start(self) -> None:
        self._starts_left -= 1
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_run, args=(self._target, theirs), daemon=True)
        self._process.start()
        theirs.close()


def _run(target: Callable[[Connection], None], connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the host's to act on
    target(connection)
