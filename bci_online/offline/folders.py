"""Finding the people, sessions and recordings in a folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.files.recording import RECORDING_SUFFIXES, open_recording
from bci_online.ordering import natural_order

Runs = Iterator[tuple[str, Recording]]  # each with the name of its session


@dataclass(frozen=True)
class Catalogue:
    """A data set: a way to open each person's runs in order, and what it says of itself."""

    people: dict[str, Callable[[], Runs]]
    classes: tuple[str, ...] = ()
    credit: str = ""


def folder_catalogue(folder: Path) -> Catalogue:
    """Take each subfolder as a person, and each of theirs as a session.

    A folder with only recordings in it, or only ``ses-`` folders, is one person.
    """
    if not folder.exists():
        raise UserError(f"There is no folder {folder}. DATA has one subfolder per person.")
    found = {path: files for path in _entries(folder) if (files := _recordings(path))}
    people = {path: files for path, files in found.items() if files != [path]}
    if not (files := _recordings(folder)):
        raise UserError(
            f"There are no recordings in {folder}. DATA has one subfolder per person, with files "
            f"that end in {', '.join(RECORDING_SUFFIXES)}."
        )
    if all(path.name.startswith("ses-") for path in people):
        return Catalogue({folder.resolve().name: partial(_runs, folder, files)})
    if stray := [path.name for path in found if path not in people]:
        raise UserError(
            f"{folder} has people's subfolders, and {stray[0]} beside them. "
            "Move each recording into the subfolder of its person."
        )
    return Catalogue({path.name: partial(_runs, path, files) for path, files in people.items()})


def _runs(person: Path, files: list[Path]) -> Runs:
    for path in files:
        parts = path.relative_to(person).parts
        yield parts[0] if len(parts) > 1 else "0", open_recording(path)


def _recordings(path: Path) -> list[Path]:
    if path.name.lower().endswith(RECORDING_SUFFIXES):
        return [path]
    return [file for entry in _entries(path) for file in _recordings(entry)]


def _entries(folder: Path) -> list[Path]:
    """List what is not hidden, with run2 before run10."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(
        (path for path in entries if not path.name.startswith(".")),
        key=lambda path: natural_order(path.name),
    )
