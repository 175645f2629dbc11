"""DATA as covariance matrices, cut by the live chain."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from bci_online.decoders.people import Person
from bci_online.eeg.chain import Cut, dead_in_most
from bci_online.eeg.channels import MIN_CHANNELS, standard_label
from bci_online.eeg.markers import no_cues_message
from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.files.trials import classes_of, read_cuts
from bci_online.host.terminal import say
from bci_online.offline.folders import Catalogue, folder_catalogue
from bci_online.offline.moabb_data import moabb_catalogue
from bci_online.offline.progress import tracked
from bci_online.offline.settings import Offline
from bci_online.offline.zero_phase import zero_phase_cuts
from bci_online.session.settings import Settings


@dataclass(frozen=True, eq=False)
class Session:
    """One sitting's trials in order, a row per cue.

    Attributes
    ----------
    matrices : ndarray, shape (n_trials, n_bands, p, p)
    labels : ndarray of int, shape (n_trials,)
    cuts
        What the chain found, with the samples let go.
    """

    subject: str
    name: str
    channels: tuple[str, ...]
    matrices: np.ndarray
    labels: np.ndarray
    cuts: tuple[Cut, ...]

    def usable(self, channels: Sequence[str]) -> np.ndarray:
        """Mark the trials that can be decoded on these channels."""
        return np.array([cut.status(channels) == "ok" for cut in self.cuts], bool)

    def part(self, name: str, trials: slice) -> "Session":
        """Return these trials as a session of their own."""
        return replace(
            self,
            name=name,
            matrices=self.matrices[trials],
            labels=self.labels[trials],
            cuts=self.cuts[trials],
        )


@dataclass(frozen=True)
class Data:
    """Each person's sessions, on the channels that all share. ``files`` are SHA-256 hashes."""

    people: dict[str, list[Session]]
    classes: tuple[str, ...]
    channels: tuple[str, ...]
    files: list[str]
    credit: str

    def persons(self, people: dict[str, list[Session]]) -> dict[str, Person]:
        """Return these sessions' usable trials, to train on. People without any are left out."""
        persons = {}
        for name, sessions in people.items():
            usable = np.concatenate([session.usable(self.channels) for session in sessions])
            matrices = np.concatenate([session.matrices[:, 0] for session in sessions])
            labels = np.concatenate([session.labels for session in sessions])
            if not usable.all():
                say(f"{name}: {np.sum(~usable)} of {len(usable)} trials {_why_unused(sessions)}")
            if usable.any():
                persons[name] = Person(matrices[usable], labels[usable], len(self.classes))
        for person in tracked(persons.values(), "Averaging people", len(persons)):
            _ = person.mean, person.class_means  # once, here, and not in each fold or worker
        return persons

    def check_classes(self, persons: Sequence[Person]) -> None:
        """Refuse to train without a trial of every class."""
        counts = sum((person.counts for person in persons), np.zeros(len(self.classes)))
        if missing := [name for name, n in zip(self.classes, counts, strict=True) if not n]:
            raise UserError(
                f"There is no usable training trial of {' or '.join(missing)}. "
                "Check --events, or leave dead electrodes out with --drop."
            )


def _why_unused(sessions: list[Session]) -> str:
    cuts = [cut for session in sessions for cut in session.cuts]
    faults = sorted({cut.fault for cut in cuts if cut.fault})
    dead = sorted({f"{site} {state}" for cut in cuts for site, state in cut.dead.items()})
    remedy = " --drop would leave an electrode out instead, for everyone." * bool(dead)
    return f"are not trained on ({', '.join(faults + dead[:6])}).{remedy}"


def load_data(data: str | Path, settings: Settings, offline: Offline) -> Data:
    """Read a folder or ``moabb:NAME``, saying what is left out and why."""
    if str(data).startswith("moabb:"):
        catalogue = moabb_catalogue(str(data).removeprefix("moabb:"), offline.dataset)
    else:
        catalogue = folder_catalogue(Path(data).expanduser())
    catalogue = _without(catalogue, offline.exclude)
    classes = settings.classes or tuple(settings.events) or catalogue.classes
    classes = classes or _classes_in(catalogue, settings, offline)
    if len(set(classes)) < max(2, len(classes)):
        raise UserError("Name two classes or more, each once, such as --events left=T1,right=T2")
    runs, files = _read(catalogue, settings, offline, classes)
    channels = _shared_channels(runs, settings.drop)
    if any(run.channels != channels for run in runs):  # the ridge depends on the channels
        settings = settings.model_copy(update={"channels": channels})
        runs, files = _read(catalogue, settings, offline, classes, quiet=True)
    people: dict[str, list[Session]] = {}
    for (subject, _), group in groupby(runs, lambda run: (run.subject, run.name)):
        parts = list(group)
        joined = replace(
            parts[0],
            matrices=np.concatenate([part.matrices for part in parts]),
            labels=np.concatenate([part.labels for part in parts]),
            cuts=tuple(cut for part in parts for cut in part.cuts),
        )
        people.setdefault(subject, []).append(joined)
    return Data(people, classes, channels, files, offline.credit or catalogue.credit)


def _without(catalogue: Catalogue, exclude: Sequence[str]) -> Catalogue:
    plain = {name: name.removeprefix("sub-") for name in (*catalogue.people, *exclude)}
    known = {plain[name] for name in catalogue.people}
    if unknown := [name for name in exclude if plain[name] not in known]:
        raise UserError(
            f"--exclude names {', '.join(unknown)}, but the people are "
            f"{', '.join(catalogue.people)}. Use one of those names."
        )
    out = {plain[name] for name in exclude}
    if not known - out:
        raise UserError("--exclude leaves nobody. Exclude fewer people.")
    kept = {name: runs for name, runs in catalogue.people.items() if plain[name] not in out}
    return replace(catalogue, people=kept)


def _classes_in(catalogue: Catalogue, settings: Settings, offline: Offline) -> tuple[str, ...]:
    """Return all classes that the markers spell. Some runs, such as rest, may spell none."""
    classes: dict[str, None] = {}
    for runs in catalogue.people.values():
        for _, recording in runs():
            if offline.simulated or not recording.simulated:
                with suppress(UserError):
                    classes |= dict.fromkeys(classes_of(recording, settings))
    return tuple(classes) or ("left", "right")  # reading then says which markers there are


def _read(
    catalogue: Catalogue,
    settings: Settings,
    offline: Offline,
    classes: tuple[str, ...],
    quiet: bool = False,
) -> tuple[list[Session], list[str]]:
    """Return each run that has trials, and the files' hashes."""
    runs: list[Session] = []
    files: dict[str, Path] = {}
    skipped: list[str] = []
    failure = "Every session is simulated. Add --simulated to use them all the same."
    for subject, session, recording in _recordings(catalogue):
        if recording.simulated and not offline.simulated:
            skipped.append(f"{recording.path} is simulated")
        elif run := _run(subject, session, recording, settings, offline, classes):
            runs.append(run)
            if recording.path.is_file():
                if recording.sha256 in files:
                    raise UserError(
                        f"{recording.path} is a copy of {files[recording.sha256]}, so its trials "
                        "could be both trained on and scored. Remove one of the two."
                    )
                files[recording.sha256] = recording.path
        else:
            skipped.append(f"{recording.path} has no whole trial of these classes")
            failure = f"{recording.path}: {no_cues_message(classes, recording.markers(settings))}"
    if not runs:
        raise UserError(failure)
    if skipped and not quiet:
        more = f"; and {len(skipped) - 5} more files" if len(skipped) > 5 else ""
        say(f"Left out: {'; '.join(skipped[:5])}{more}.")
    return runs, list(files)


def _recordings(catalogue: Catalogue) -> Iterator[tuple[str, str, Recording]]:
    for subject, runs in tracked(catalogue.people.items(), "Reading people", len(catalogue.people)):
        for session, recording in runs():
            yield subject, session, recording


def _run(
    subject: str,
    session: str,
    recording: Recording,
    settings: Settings,
    offline: Offline,
    classes: tuple[str, ...],
) -> Session | None:
    features = offline.features
    cuts = read_cuts(recording, settings, classes, features, features.window)
    if offline.zero_phase:
        cuts = zero_phase_cuts(recording, settings, features, cuts)
    channels = next((cut.epoch.channels for cut in reversed(cuts) if cut.epoch), None)
    if channels is None:
        return None
    matrices = np.tile(np.eye(len(channels)), (len(cuts), len(features.bands), 1, 1))
    for row, cut in enumerate(cuts):
        if cut.epoch and cut.epoch.channels == channels:
            matrices[row] = features.matrices(cut.epoch)
            cuts[row] = replace(cut, epoch=replace(cut.epoch, data=np.empty(0)))
        else:
            cuts[row] = replace(cut, epoch=None, fault=cut.fault or "channels")
    labels = np.array([classes.index(cut.label) for cut in cuts])
    return Session(subject, session, channels, matrices, labels, tuple(cuts))


def _shared_channels(runs: list[Session], drop: Sequence[str]) -> tuple[str, ...]:
    """Return the channels that every run has, less those that are dead in most trials."""
    dead = dead_in_most([cut for run in runs for cut in run.cuts])
    reasons = {name: f"{state} in most trials" for name, state in dead.items()}
    every = dict.fromkeys(name for run in runs for name in run.channels)
    for run in runs:
        reasons |= {name: f"{run.subject} lacks it" for name in every if name not in run.channels}
    reasons |= {name: "dropped" for name in map(standard_label, drop) if name in every}
    if unknown := [name for name in drop if standard_label(name) not in every]:
        raise UserError(f"--drop names {', '.join(unknown)}. Choose among {', '.join(every)}.")
    if reasons:
        say(f"Channels left out: {', '.join(f'{name} ({why})' for name, why in reasons.items())}.")
    if len(channels := tuple(name for name in every if name not in reasons)) < MIN_CHANNELS:
        raise UserError("The recordings share under two channels. --exclude those of another cap.")
    return channels
