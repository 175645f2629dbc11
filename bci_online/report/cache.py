"""What a study's report has worked out before, so that one more session costs one session's time.

An entry's key is a hash of all that it was made from, this program's code among it. So an entry
is never brought up to date: it is no longer asked for, and is left out at the next save.
"""

import contextlib
import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bci_online.atomic import write_atomically
from bci_online.versions import code_version

CACHE = ".report-cache"
_SETTLED_NS = 2_000_000_000  # a file's times may be this coarse


def _key(name: object) -> str:
    return hashlib.sha256(json.dumps([code_version(), name], sort_keys=True).encode()).hexdigest()


class Cache:
    """JSON values in one hidden file of a folder. One that is missing or damaged is empty."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / CACHE
        self._stored: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        with contextlib.suppress(OSError, ValueError):
            checksum, content = self._path.read_bytes().split(b"\n", 1)
            if checksum.decode() == hashlib.sha256(content).hexdigest():
                self._stored = json.loads(content)

    def get(self, made_from: object, make: Callable[[], Any]) -> Any:
        """Return what ``make`` returns, which may depend on nothing but ``made_from``."""
        if self.recall(made_from) is None:
            self.keep(made_from, json.loads(json.dumps(make())))
        return self.recall(made_from)

    def recall(self, name: object) -> Any:
        """Return what this very code has kept under a name, or None."""
        if (key := _key(name)) in self._stored:
            self._used[key] = self._stored[key]
        return self._stored.get(key)

    def keep(self, name: object, value: Any) -> None:
        """Have a value saved. It must be true whatever has changed, unless its name changes too."""
        key = _key(name)
        self._stored[key] = self._used[key] = value

    def sha256(self, path: Path) -> str:
        """Return a file's hash. As git does, trust a file whose size and times are the same."""

        def read() -> str:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        stat = path.stat()
        if time.time_ns() - stat.st_mtime_ns < _SETTLED_NS:  # a further change might not show
            return read()
        signs = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return self.get(["file", str(path.resolve()), signs], read)

    def save(self, whole: bool = True) -> None:
        """Keep what was asked for, or all if the work is not ``whole``. The folder may refuse."""
        content = json.dumps(self._used if whole else self._stored).encode()
        checksum = hashlib.sha256(content).hexdigest().encode()
        with contextlib.suppress(OSError):
            write_atomically(self._path, checksum + b"\n" + content)
