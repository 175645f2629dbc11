"""The windows' process, which is started again if it dies."""

import contextlib
import faulthandler
import multiprocessing
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

_MOST_STARTS = 4
_DYING_S = 2
_CAUSE_CHARACTERS = 4000


@dataclass(frozen=True)
class Crashed:
    """Received when the windows' process has died, and another has taken its place or none will."""

    cause: str
    restarted: bool = False


def has_display() -> bool:
    """Whether a window can be opened."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform != "linux" or any(map(os.environ.get, names))


class WindowProcess:
    """Behaves as the connection to ``target``, which runs in a process of its own."""

    def __init__(self, target: Callable[[Connection], None]) -> None:
        self._target = target
        self._starts_left = _MOST_STARTS
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._errors = Path(self._scratch.name, "errors.txt")
        self._start()

    def send(self, message: Any) -> None:
        """Send to the current process."""
        self._connection.send(message)

    def recv(self) -> Any:
        """Wait for a message."""
        try:
            return self._connection.recv()
        except (EOFError, OSError):
            self._process.join(_DYING_S)
        cause = f"Exit status {self._process.exitcode}.\n{self._complaints()}".strip()
        if restarted := self._starts_left > 0:
            self._start()
        return Crashed(cause, restarted)

    def close(self) -> None:
        """End the process, frozen or not. It holds nothing that needs saving."""
        self._starts_left = 0
        self._process.kill()
        self._process.join()
        print(self._complaints(), end="", file=sys.stderr)
        self._errors.unlink(missing_ok=True)

    def _complaints(self) -> str:
        """Return the end of what the process wrote to its error stream."""
        with contextlib.suppress(OSError):
            text = self._errors.read_text(encoding="utf-8", errors="replace")
            # A crash's report ends with every loaded module, which would crowd out its cause.
            return re.sub(r"\nExtension modules: .*", "", text)[-_CAUSE_CHARACTERS:]
        return ""

    def _start(self) -> None:
        self._starts_left -= 1
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        job = (self._target, theirs, self._errors)
        self._process = context.Process(target=_run, args=job, daemon=True)
        self._process.start()
        theirs.close()


def _run(target: Callable[[Connection], None], connection: Connection, errors: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the host's to act on
    # Qt's last words and a segmentation fault bypass sys.stderr, so its descriptor is taken too.
    sys.stderr = errors.open("w", buffering=1, encoding="utf-8")
    os.dup2(sys.stderr.fileno(), 2)
    faulthandler.enable()
    target(connection)
