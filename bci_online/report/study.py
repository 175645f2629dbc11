"""Finding a study's sessions, and telling which of them rest on the same recording."""

import contextlib
import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from bci_online.eeg.fingerprint import shared_eeg
from bci_online.errors import UserError
from bci_online.files.folder import CAP_CHECK, RECORDING
from bci_online.files.recording import open_recording
from bci_online.ordering import natural_order
from bci_online.report.cache import Cache
from bci_online.report.sessions import Session, is_session, read_session

_DEEPEST = 4


@dataclass(frozen=True)
class Study:
    """The sessions under a folder, by person and in the order of recording.

    Sessions on the same EEG have one of their ``keys`` in common. ``fingerprints`` are those of
    their recordings' samples, where they were needed. ``unreadable`` gives the reason by folder.
    """

    folder: Path
    sessions: list[Session]
    keys: dict[Session, set[str]]
    fingerprints: dict[Session, list[str]]
    unreadable: dict[Path, str]
    cache: Cache

    def name(self, folder: Path) -> str:
        """Return a session's folder as seen from the study's."""
        return "/".join(folder.relative_to(self.folder).parts) or folder.resolve().name

    def repeats(self, within: Callable[[Session], Hashable]) -> dict[Session, Session]:
        """Map each session to the one of its group that stands for the same recording.

        That is the live session, or else the whole replay of the most trials, or else the latest.
        """

        def standing(one: Session) -> tuple[bool, bool, int, str]:
            return one.live, one.summary["complete"], len(one.trials), one.summary["started"]

        owners: dict[Hashable, Session] = {}
        repeats = {}
        for session in sorted(self.sessions, key=standing, reverse=True):
            keys = [(within(session), one) for one in sorted(self.keys[session])]
            if first := next((owners[key] for key in keys if key in owners), None):
                repeats[session] = first
            else:
                owners |= dict.fromkeys(keys, session)
        return repeats


def read_study(folder: Path, hashed: bool = False) -> Study:
    """Read a folder's sessions, or the one that it is. ``hashed`` hashes every recording."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Give a session's folder, or a study's.")
    sessions, unreadable, cache = [], {}, Cache(folder)
    for path in _session_folders(folder, _DEEPEST):
        try:
            sessions.append(read_session(path, cache))
        except UserError as error:
            unreadable[path] = str(error)
    if not sessions:
        raise UserError(
            next(iter(unreadable.values()), None)
            or f"There is no session in {folder}. Give a folder that `run` or `replay` made, such "
            "as recordings/sub-P01/ses-001, or one that holds several, such as recordings."
        )
    replayed = [one for session in sessions for one in session.summary.get("inputs", ())]
    keys = {session: _keys(session, replayed, hashed, cache) for session in sessions}
    live_keys = {key for one in sessions if one.live for key in keys[one]}
    foreign = any(one["sha256"] not in live_keys for one in replayed)
    fingerprints = {
        one: _fingerprints(one, live_keys, cache) if hashed or foreign else [] for one in sessions
    }
    _join_copies(keys, fingerprints, cache)
    recorded = {key: one.summary["started"] for one in sessions if one.live for key in keys[one]}

    def order(session: Session) -> tuple[str, str, bool]:
        times = [recorded[key] for key in keys[session] if key in recorded]
        began = min(times, default=session.summary["started"])
        return natural_order(session.participant), began, not session.live

    return Study(folder, sorted(sessions, key=order), keys, fingerprints, unreadable, cache)


def _fingerprints(session: Session, live_keys: set[str], cache: Cache) -> list[str]:
    """Return those of a session's recordings, except any that a live session stands for."""
    if session.live:
        path, settings = session.folder / RECORDING, session.settings
        with contextlib.suppress(UserError, OSError):
            made_from = "fingerprint", cache.sha256(path), settings.labels
            return [cache.get(made_from, lambda: open_recording(path).fingerprint(settings))]
    inputs = session.summary.get("inputs", ())
    return [one.get("fingerprint", "") for one in inputs if one["sha256"] not in live_keys]


def _join_copies(
    keys: dict[Session, set[str]], fingerprints: dict[Session, list[str]], cache: Cache
) -> None:
    """Give a replay a key in common with each session whose samples it shares."""
    owners = [session for session, own in fingerprints.items() for _ in own]
    texts = [text for own in fingerprints.values() for text in own]
    for first, second in _shared(texts, cache):
        one, other = owners[first], owners[second]
        if one is not other and not (one.live and other.live):
            key = hashlib.sha256((texts[first] + texts[second]).encode()).hexdigest()
            keys[one].add(key)
            keys[other].add(key)


def _shared(texts: list[str], cache: Cache) -> list[tuple[int, int]]:
    """Return `shared_eeg`, comparing only those fingerprints that were not compared before."""
    seen: Counter[str] = Counter()
    places = {}  # by a name that tells equal fingerprints apart
    for place, text in enumerate(texts):
        seen[text] += 1
        places[f"{hashlib.sha256(text.encode()).hexdigest()}-{seen[text]}"] = place
    compared, known = cache.recall("copies") or ([], [])
    old = [name for name in compared if name in places]
    names = list(dict.fromkeys((*old, *places)))
    pairs = [pair for pair in known if set(pair) <= places.keys()]
    if len(old) < len(names):
        found = shared_eeg([texts[places[name]] for name in names], len(old))
        pairs += [[names[first], names[second]] for first, second in found]
    cache.keep("copies", [names, pairs])
    return sorted((min(places[a], places[b]), max(places[a], places[b])) for a, b in pairs)


def _keys(session: Session, replayed: list[dict[str, str]], hashed: bool, cache: Cache) -> set[str]:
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
        keys.add(cache.sha256(path))
    return keys


def _session_folders(folder: Path, depth: int) -> Iterator[Path]:
    if is_session(folder):
        yield folder
    elif depth:
        for path in sorted(folder.glob("[!.]*/"), key=lambda path: natural_order(path.name)):
            if not path.name.startswith(CAP_CHECK):
                yield from _session_folders(path, depth - 1)
