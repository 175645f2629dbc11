"""Finding a study's sessions, and telling which of them rest on the same recording."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from bci_online.errors import UserError
from bci_online.files.folder import CAP_CHECK, RECORDING
from bci_online.ordering import natural_order
from bci_online.report.sessions import Session, is_session, read_session

_DEEPEST = 4


@dataclass(frozen=True)
class Study:
    """The sessions under a folder, by person and in the order of recording.

    ``fingerprints`` identify each one's recordings. ``unreadable`` gives the reason by folder.
    """

    folder: Path
    sessions: list[Session]
    fingerprints: dict[Session, set[str]]
    unreadable: dict[Path, str]

    def name(self, folder: Path) -> str:
        """Return a session's folder as seen from the study's."""
        return "/".join(folder.relative_to(self.folder).parts) or folder.resolve().name

    def repeats(self, within: Callable[[Session], Hashable]) -> dict[Session, Session]:
        """Map each session to the one of its group that stands for the same recording.

        That is the live session, or else the whole replay of the most files, or else the latest.
        """

        def standing(one: Session) -> tuple[bool, bool, int, str]:
            return one.live, one.summary["complete"], len(one.inputs), one.summary["started"]

        owners: dict[Hashable, Session] = {}
        repeats = {}
        for session in sorted(self.sessions, key=standing, reverse=True):
            keys = [(within(session), one) for one in sorted(self.fingerprints[session])]
            if first := next((owners[key] for key in keys if key in owners), None):
                repeats[session] = first
            else:
                owners |= dict.fromkeys(keys, session)
        return repeats


def read_study(folder: Path, hashed: bool = False) -> Study:
    """Read a folder's sessions, or the one that it is. ``hashed`` hashes every recording."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Give a session's folder, or a study's.")
    sessions, unreadable = [], {}
    for path in _session_folders(folder, _DEEPEST):
        try:
            sessions.append(read_session(path))
        except UserError as error:
            unreadable[path] = str(error)
    if not sessions:
        raise UserError(
            next(iter(unreadable.values()), None)
            or f"There is no session in {folder}. Give a folder that `run` or `replay` made, such "
            "as recordings/sub-P01/ses-001, or one that holds several, such as recordings."
        )
    replayed = [one for session in sessions for one in session.summary.get("inputs", ())]
    fingerprints = {session: _fingerprints(session, replayed, hashed) for session in sessions}
    recorded = {
        key: one.summary["started"] for one in sessions if one.live for key in fingerprints[one]
    }

    def order(session: Session) -> tuple[str, str, bool]:
        times = [recorded[key] for key in fingerprints[session] if key in recorded]
        began = min(times, default=session.summary["started"])
        return natural_order(session.participant), began, not session.live

    return Study(folder, sorted(sessions, key=order), fingerprints, unreadable)


def _fingerprints(session: Session, replayed: list[dict[str, str]], hashed: bool) -> set[str]:
    if not session.live:
        return {sha256 for _, sha256 in session.inputs}
    began = (session.summary["started"], session.settings.participant, session.settings.timing.seed)
    keys = {hashlib.sha256(repr(began).encode()).hexdigest()}  # which a copy shares
    path = session.folder.resolve() / RECORDING
    if not path.exists():  # archived, perhaps after a replay
        tail = path.parts[-3:]
        keys |= {
            one["sha256"] for one in replayed if PureWindowsPath(one["path"]).parts[-3:] == tail
        }
    elif hashed or replayed:  # it is slow, and needed only to tell replays from their originals
        with path.open("rb") as file:
            keys.add(hashlib.file_digest(file, "sha256").hexdigest())
    return keys


def _session_folders(folder: Path, depth: int) -> Iterator[Path]:
    if is_session(folder):
        yield folder
    elif depth:
        for path in sorted(folder.glob("[!.]*/"), key=lambda path: natural_order(path.name)):
            if not path.name.startswith(CAP_CHECK):
                yield from _session_folders(path, depth - 1)
