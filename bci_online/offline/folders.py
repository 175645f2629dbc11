"""Finding the people, sessions and recordings in a folder."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.files.folder import CAP_CHECK
from bci_online.files.recording import (
    RECORDING_SUFFIXES,
    is_recording,
    open_recording,
    superseded_by,
)
from bci_online.ordering import natural_order

Runs = Iterator[tuple[str, Callable[[], Recording]]]  # a session's name, and how to open its run
_COPIES = ("sourcedata", "derivatives")
_NOT_CONTINUOUS = re.compile(r".*[-_](epo|ave|ica|cov|fwd|inv|eve|proj|trans)\.fif(\.gz)?")
_SESSION = re.compile(r"ses-.+|(ses|session|day|visit|week)[ _-]?\d+|pre|post", re.IGNORECASE)
_ENTITY = re.compile(r"(?:^|_)((?:sub|ses)-[^_.]+)")


@dataclass(frozen=True)
class Catalogue:
    """A data set: a way to open each person's runs in order, and what it says of itself."""

    people: dict[str, Callable[[], Runs]]
    classes: tuple[str, ...] = ()
    credit: str = ""
    left_out: tuple[str, ...] = ()
    downloads: bool = False  # then people are read one by one


class _Place(NamedTuple):
    group: str  # the folders around the person's, such as patients
    person: str
    session: str


def folder_catalogue(folder: Path, board: str | None = None) -> Catalogue:
    """Take each ``sub-`` folder as a person or, without those, each subfolder.

    A person's subfolders are sessions. A folder with only recordings in it, or only ``ses-``
    folders, is one person.
    """
    if not folder.exists():
        raise UserError(f"There is no folder {folder}. DATA has one subfolder per person.")
    left_out: list[str] = []
    if not (files := _recordings(folder, folder, left_out, board)):
        raise UserError(
            f"There are no recordings in {folder}. DATA has one subfolder per person, with files "
            f"that end in {', '.join(RECORDING_SUFFIXES)}. {' '.join(left_out)}".strip()
        )
    places = _places(folder, files)
    n_groups = Counter(person for _, person in {place[:2] for place in places})
    people: dict[str, list[tuple[str, Path]]] = {}
    for (group, person, session), path in zip(places, files, strict=True):
        name = f"{group}/{person}" if group and n_groups[person] > 1 else person
        people.setdefault(name, []).append((session, path))
    runs = {name: partial(_runs, own, board) for name, own in people.items()}
    return Catalogue(dict(runs), left_out=tuple(left_out))


def _runs(files: list[tuple[str, Path]], board: str | None) -> Runs:
    for session, path in files:
        yield session, partial(open_recording, path, board)


def _places(folder: Path, files: list[Path]) -> list[_Place]:
    # Where one folder holds several people's files, their names stand in for folders.
    entities = {path: _ENTITY.findall(path.name) for path in files}
    named = {
        (path.parent, one[0]) for path, one in entities.items() if path.name[:4] == "sub-" and one
    }
    n_named = Counter(parent for parent, _ in named)
    trails = [
        [
            *path.relative_to(folder).parts[:-1],
            *(entities[path] if n_named[path.parent] > 1 else ()),
        ]
        for path in files
    ]
    own_name = folder.resolve().name
    anyone_named = any(part.startswith("sub-") for trail in trails for part in trail)
    only_sessions = all(trail[0].startswith("ses-") for trail in trails if trail)
    if not anyone_named and (only_sessions or own_name.startswith("sub-")):
        trails = [[own_name, *trail] for trail in trails]
    if [] in trails:
        raise UserError(
            f"{folder} has people's subfolders, and {files[trails.index([])].name} beside them. "
            "Move each recording into the subfolder of its person."
        )
    return list(map(_place, trails))


def _place(trail: list[str]) -> _Place:
    at = next((depth for depth, part in enumerate(trail) if part.startswith("sub-")), 0)
    days = [part for part in trail[:at] if _SESSION.fullmatch(part)]
    group = "/".join(part for part in trail[:at] if part not in days)
    return _Place(group, trail[at], "/".join(days + trail[at + 1 : at + 2]) or "0")


def _recordings(path: Path, top: Path, left_out: list[str], board: str | None) -> list[Path]:
    """List the recordings that are not hidden, with run2 before run10, and note what is not one."""
    if is_recording(path, board):
        return [path]
    found = []
    entries = path.glob("[!.]*") if path.is_dir() else ()
    for entry in sorted(entries, key=lambda one: natural_order(one.name)):
        n_left_out = len(left_out)
        expected = path == top or entry.name.startswith("sub-") or _SESSION.fullmatch(entry.name)
        if reason := _why_left_out(entry):
            left_out.append(f"{entry} {reason}.")
        elif within := _recordings(entry, top, left_out, board):
            found += within
        elif entry.is_dir() and len(left_out) == n_left_out and expected:
            left_out.append(f"{entry} has no recording.")
    return found


def _why_left_out(path: Path) -> str | None:
    if path.name.lower() in _COPIES:
        return "is where BIDS keeps copies"
    if path.name.startswith(CAP_CHECK):
        return "is only a cap check"
    if superseded_by(path):
        return "is LabRecorder's backup of a false start"
    if _NOT_CONTINUOUS.fullmatch(path.name.lower()):
        return "is not continuous EEG"
    return None
