"""A shortcut on the desktop, and keeping the computer awake."""

import contextlib
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from bci_online.atomic import write_atomically
from bci_online.errors import UserError

LAUNCHER = "bci-online-window"
_TITLE = "BCI Online"


@contextlib.contextmanager
def awake() -> Iterator[bool]:
    """Keep the computer and its screen on, and yield whether the system has agreed to that."""
    from wakepy import keep

    with keep.presenting(on_fail="pass") as mode:
        yield bool(mode.active)


def add_shortcut() -> Path:
    """Put a shortcut to the window on the user's desktop, and return it."""
    from PySide6.QtCore import QFile, QStandardPaths

    launcher = shutil.which(LAUNCHER, path=sysconfig.get_path("scripts")) or shutil.which(LAUNCHER)
    if launcher is None:
        raise UserError(f"The launcher {LAUNCHER} is missing. Install bci-online again.")
    desktop = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DesktopLocation))
    ending = {"win32": ".lnk", "darwin": ""}.get(sys.platform, ".desktop")
    shortcut = desktop / f"{_TITLE}{ending}"
    try:
        if ending == ".desktop":
            write_atomically(shortcut, _desktop_entry(launcher).encode())
            shortcut.chmod(0o755)
        else:
            shortcut.unlink(missing_ok=True)
            if not (file := QFile(launcher)).link(str(shortcut)):
                raise OSError(0, file.errorString())
    except OSError as error:
        raise UserError(f"{shortcut} can't be written: {error.strerror}.") from None
    return shortcut


def _desktop_entry(launcher: str) -> str:
    # The format escapes twice: within the quotes, and again in the line as a whole.
    quoted = re.sub(r'(["`$\\])', r"\\\1", launcher).replace("\\", "\\\\").replace("%", "%%")
    return f'[Desktop Entry]\nType=Application\nName={_TITLE}\nExec="{quoted}"\nTerminal=false\n'
