"""Files that are whole or absent, even after a crash."""

import contextlib
import errno
import glob
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import BinaryIO

_DRAFT, _ABANDONED_S = ".bci-draft-", 3600
_WAITS_S = (0.0, 0.05, 0.2)  # a virus scanner holds a new file for a moment


class LockedFile(PermissionError):
    """Windows won't replace a file that is open. What was to be written is in ``spare``."""

    def __init__(self, path: Path, spare: Path) -> None:
        reason = f"it is locked, as by Excel, so its new content is in {spare.name} beside it"
        super().__init__(errno.EACCES, reason, str(path))
        self.path, self.spare = path, spare

    def __str__(self) -> str:
        return (
            f"{self.path} is locked by another program, such as Excel. Nothing is lost: its new "
            f"content is in {self.spare.name}. Close it, and give that file its name."
        )

    def __reduce__(self) -> tuple[type, tuple[Path, Path]]:
        return type(self), (self.path, self.spare)


def write_atomically(path: Path, content: bytes | Callable[[BinaryIO], None]) -> None:
    """Replace ``path`` in one step, with bytes or with what a function writes. Make its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if callable(content):
                content(file)
            else:
                file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if not _replace(draft, path):
            spares = (path.with_name(f"{path.stem}.new-{n}{path.suffix}") for n in count(1))
            raise LockedFile(path, next(spare for spare in spares if _replace(draft, spare)))
    finally:
        draft.unlink(missing_ok=True)
    for spare in _spares(path):
        with contextlib.suppress(OSError):
            spare.unlink()


def newest(path: Path) -> Path:
    """Return ``path`` or, if it was locked when it was last written, the file beside it."""
    spares = _spares(path)
    versions = [path, *spares] if path.exists() else spares
    return max(versions, key=lambda one: one.stat().st_mtime_ns, default=path)


@contextlib.contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Lend a folder to move files out of. A temporary one would pass on its private rights."""
    for earlier in parent.glob(f"{_DRAFT}*"):  # left by a program that was killed
        if time.time() - earlier.stat().st_mtime > _ABANDONED_S:
            shutil.rmtree(earlier, ignore_errors=True)
    folder = parent / f"{_DRAFT}{uuid.uuid4().hex[:8]}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _replace(draft: Path, path: Path) -> bool:
    """Return False if ``path`` is locked."""
    for wait in _WAITS_S:
        time.sleep(wait)
        try:
            draft.replace(path)
        except PermissionError:
            if wait == _WAITS_S[-1] and not path.is_file():
                raise
        else:
            return True
    return False


def _spares(path: Path) -> list[Path]:
    return list(path.parent.glob(f"{glob.escape(path.stem)}.new-[0-9]{glob.escape(path.suffix)}"))
