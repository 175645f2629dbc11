"""DATA as covariance matrices, cut by the live chain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from rich.progress import track

from bci_online.decoders.source import Subject
from bci_online.eeg.chain import Cut, dead_in_most
from bci_online.eeg.channels import MIN_CHANNELS, standard_label
from bci_online.eeg.features import Features
from bci_online.eeg.markers import no_cues_message
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.files.base import Recording
from bci_online.files.trials import read_cuts
from bci_online.offline.folders import Catalogue, folder_catalogue, moabb_catalogue
from bci_online.offline.settings import Offline
from bci_online.offline.zero_phase import zero_phase_cuts
from bci_online.runtime.terminal import say
from bci_online.session.settings import Settings


@dataclass(frozen=True, eq=False)
class SessionTrials:
    """One session's cuts in order, with their matrices but not their samples."""

    subject: str
    name: str
    cuts: tuple[Cut, ...]


@dataclass(frozen=True)
class Data:
    """Each person's sessions, and the channels that all share. ``files`` are SHA-256 hashes."""

    people: dict[str, list[SessionTrials]]
    classes: tuple[str, ...]
    channels: tuple[str, ...]
    features: Features
    files: list[str]
    credit: str

    def subjects(self, people: dict[str, list[SessionTrials]]) -> dict[str, Subject]:
        """Return these sessions' usable trials, to train on. People without any are left out."""
        subjects = {}
        for name, sessions in people.items():
            cuts = [cut for session in sessions for cut in session.cuts]
            usable = [cut for cut in cuts if cut.status(self.channels) is TrialStatus.OK]
            if n_unused := len(cuts) - len(usable):
                say(f"{name}: {n_unused} of {len(cuts)} trials {_why_unused(cuts)}")
            if epochs := [cut.epoch.pick(self.channels) for cut in usable if cut.epoch]:
                trials = np.array(list(map(self.features.matrices, epochs)))
                labels = np.array([self.classes.index(cut.label) for cut in usable])
                subjects[name] = Subject(trials, labels, len(self.classes))
        for subject in track(subjects.values(), "Averaging people", len(subjects)):
            _ = subject.mean, subject.class_means  # once, here, and not in each fold or worker
        return subjects

    def check_classes(self, subjects: Iterable[Subject]) -> None:
        """Refuse to train without a trial of every class."""
        counts = sum((subject.counts for subject in subjects), np.zeros(len(self.classes)))
        if missing := [name for name, n in zip(self.classes, counts, strict=True) if not n]:
            raise UserError(
                f"There is no usable training trial of {' or '.join(missing)}. "
                "Check --events, or leave dead electrodes out with --drop."
            )


def _why_unused(cuts: list[Cut]) -> str:
    faults = sorted({str(cut.fault) for cut in cuts if cut.fault})
    dead = sorted({f"{site} {state}" for cut in cuts for site, state in cut.dead.items()})
    remedy = " --drop would leave an electrode out instead, for everyone." * bool(dead)
    return f"are not trained on ({', '.join(faults + dead[:6])}).{remedy}"


def load_data(
    data: str | Path,
    settings: Settings,
    offline: Offline,
    features: Features,
    samples: bool = False,
) -> Data:
    """Read a folder or ``moabb:NAME``, saying what is left out and why.

    With ``samples``, each epoch keeps those of its first band.
    """
    if str(data).startswith("moabb:"):
        catalogue = moabb_catalogue(str(data).removeprefix("moabb:"), offline.dataset)
    else:
        catalogue = folder_catalogue(Path(data).expanduser())
    catalogue = _without(catalogue, offline.exclude)
    named = settings.classes or settings.events
    classes = settings.classes_or(
        catalogue.classes or tuple(named) or _classes_in(catalogue, settings, offline)
    )
    runs, files = _read(catalogue, settings, offline, classes, features, samples)
    channels = _shared_channels(runs, settings.drop)
    people: dict[str, list[SessionTrials]] = {}
    for (subject, name), group in groupby(runs, lambda run: (run.subject, run.name)):
        cuts = tuple(cut for run in group for cut in run.cuts)
        people.setdefault(subject, []).append(SessionTrials(subject, name, cuts))
    credit = offline.credit or catalogue.credit
    return Data(people, classes, channels, features, files, credit)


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
    for *_, recording in _recordings(catalogue):
        if offline.simulated or not recording.simulated:
            classes |= dict.fromkeys(recording.cued_classes(settings))
    # Failing those, reading says which markers there are.
    return tuple(classes) if len(classes) > 1 else ("left", "right")


def _read(
    catalogue: Catalogue,
    settings: Settings,
    offline: Offline,
    classes: tuple[str, ...],
    features: Features,
    samples: bool,
) -> tuple[list[SessionTrials], list[str]]:
    """Return each run that has trials, and the files' hashes."""
    runs: list[SessionTrials] = []
    files: dict[str, Path] = {}
    skipped: list[str] = []
    failure = "Every session is simulated. Add --simulated to use them all the same."
    for subject, session, recording in _recordings(catalogue):
        if recording.simulated and not offline.simulated:
            skipped.append(f"{recording.path} is simulated")
        elif cuts := _cuts(recording, settings, offline, classes, features, samples):
            runs.append(SessionTrials(subject, session, cuts))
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
    if skipped:
        more = f"; and {len(skipped) - 5} more files" if len(skipped) > 5 else ""
        say(f"Left out: {'; '.join(skipped[:5])}{more}.")
    return runs, list(files)


def _recordings(catalogue: Catalogue) -> Iterator[tuple[str, str, Recording]]:
    for subject, runs in track(catalogue.people.items(), "Reading people", len(catalogue.people)):
        for session, recording in runs():
            yield subject, session, recording


def _cuts(
    recording: Recording,
    settings: Settings,
    offline: Offline,
    classes: tuple[str, ...],
    features: Features,
    samples: bool,
) -> tuple[Cut, ...]:
    """Return a run's cuts without their samples, or nothing if none is whole."""
    cuts, labels = read_cuts(recording, settings, classes, features)
    if offline.zero_phase:
        cuts = zero_phase_cuts(recording, settings, features, cuts, labels)
    channels = next((cut.epoch.channels for cut in reversed(cuts) if cut.epoch), None)
    for row, cut in enumerate(cuts):
        if cut.epoch and cut.epoch.channels == channels:
            kept = cut.epoch.data[:1, :, : None if samples else 0].copy()
            cuts[row] = replace(cut, epoch=replace(cut.epoch, data=kept))
        else:
            cuts[row] = replace(cut, epoch=None, fault=cut.fault or TrialStatus.CHANNELS)
    return tuple(cuts) if channels else ()


def _shared_channels(runs: list[SessionTrials], drop: Sequence[str]) -> tuple[str, ...]:
    """Return the channels that every run has, less those that are dead in most trials."""
    dead = dead_in_most([cut for run in runs for cut in run.cuts])
    reasons = {name: f"{state} in most trials" for name, state in dead.items()}
    caps = {cut.epoch.channels: run.subject for run in runs for cut in run.cuts if cut.epoch}
    every = dict.fromkeys(name for cap in caps for name in cap)
    for cap, subject in caps.items():
        reasons |= {name: f"{subject} lacks it" for name in every if name not in cap}
    reasons |= {name: "dropped" for name in map(standard_label, drop) if name in every}
    if unknown := [name for name in drop if standard_label(name) not in every]:
        raise UserError(f"--drop names {', '.join(unknown)}. Choose among {', '.join(every)}.")
    if reasons:
        say(f"Channels left out: {', '.join(f'{name} ({why})' for name, why in reasons.items())}.")
    if len(channels := tuple(name for name in every if name not in reasons)) < MIN_CHANNELS:
        raise UserError("The recordings share under two channels. --exclude those of another cap.")
    return channels
