"""The folder that the window works in, which holds ``recordings`` and ``calibration``."""

import contextlib
import os
import tempfile
from pathlib import Path

import click

from bci_online.atomic import write_atomically
from bci_online.errors import UserError


def _note() -> Path:
    return Path(click.get_app_dir("bci-online"), "data-folder.txt")


def remembered_folder() -> Path | None:
    """Return the data folder that this user chose last."""
    with contextlib.suppress(OSError, ValueError):
        if name := os.fsdecode(_note().read_bytes()):
            return Path(name)
    return None


def enter_remembered_folder() -> None:
    """Work in the remembered folder, if there is one. The set-up says so if it is gone."""
    with contextlib.suppress(OSError, ValueError):
        os.chdir(remembered_folder() or ".")


def enter_folder(folder: Path) -> None:
    """Work in a folder from now on, and the next time too."""
    try:
        tempfile.NamedTemporaryFile(dir=folder).close()
        write_atomically(_note(), os.fsencode(folder.resolve()))
        os.chdir(folder)
    except OSError as error:
        raise UserError(
            f"{folder} can't be the data folder: {error.strerror}. Choose another."
        ) from None
