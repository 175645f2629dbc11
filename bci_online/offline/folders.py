"""Finding the people, sessions and recordings in a folder or in one of MOABB's data sets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from bci_online.eeg.markers import usual_class
from bci_online.errors import UserError, require_extra
from bci_online.files.base import Recording
from bci_online.files.folder import CAP_CHECK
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
    """List what is neither hidden nor a mere cap check, with run2 before run10."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(
        (path for path in entries if not path.name.startswith((".", CAP_CHECK))),
        key=lambda path: natural_order(path.name),
    )


def moabb_catalogue(name: str, arguments: dict[str, Any]) -> Catalogue:
    """Describe a data set. A person's files are downloaded when their runs are first opened."""
    require_extra("moabb", "offline", f"moabb:{name}")
    from moabb.datasets.fake import FakeDataset
    from moabb.datasets.utils import dataset_list

    known = {kind.__name__: kind for kind in (*dataset_list, FakeDataset)}
    if name not in known:
        nearest = get_close_matches(name, known, n=1, cutoff=0)[0]
        raise UserError(f"MOABB has no data set {name!r}. Did you mean moabb:{nearest}?")
    try:
        dataset = known[name](**({"seed": 0} if name == "FakeDataset" else {}) | arguments)
    except (TypeError, ValueError) as error:
        raise UserError(f"moabb:{name} refuses [offline.dataset]: {error}") from None
    if dataset.paradigm != "imagery":
        raise UserError(
            f"moabb:{name} is a {dataset.paradigm} data set. "
            "Choose one of motor imagery, such as moabb:BNCI2014_001."
        )
    return Catalogue(
        {str(subject): partial(_moabb_runs, dataset, subject) for subject in dataset.subject_list},
        tuple(dict.fromkeys(map(usual_class, dataset.event_id))),
        f"MOABB data set {name}" + (f", doi:{dataset.doi}" if dataset.doi else ""),
    )


def _moabb_runs(dataset: Any, subject: int) -> Runs:
    import mne

    from bci_online.files.raw import RawRecording

    try:
        with mne.use_log_level("error"):
            sessions = dataset.get_data([subject])[subject]
    except Exception as error:  # the downloaders raise many kinds
        raise UserError(
            f"MOABB could not load subject {subject} of {dataset.code} ({error!s:.200}). "
            "The first use needs the internet; --exclude leaves a person out."
        ) from None
    for session, runs in sessions.items():
        for run, raw in runs.items():
            # MOABB has put its annotations at the cues, dataset.interval[0] after the triggers.
            eeg = raw.pick("eeg", verbose="error")
            yield session, RawRecording(eeg, Path(f"{subject}-{session}-{run}"))
