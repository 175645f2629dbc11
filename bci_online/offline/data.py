"""DATA as covariance matrices, cut by the live chain."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bci_online.decoders.subject import Subject
from bci_online.eeg.chain import Cut, dead_in_most
from bci_online.eeg.channels import MIN_CHANNELS, standard_label
from bci_online.eeg.features import Features, signals_of
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.offline.folders import Catalogue, folder_catalogue
from bci_online.offline.moabb_sets import moabb_catalogue
from bci_online.offline.reading import CutRun, classes_in, read_catalogue
from bci_online.offline.settings import Offline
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
    """Each person's sessions, and the channels that all share.

    ``files`` are the recordings' SHA-256 hashes, and ``fingerprints`` those of their samples.
    """

    people: dict[str, list[SessionTrials]]
    classes: tuple[str, ...]
    channels: tuple[str, ...]
    features: Features
    files: list[str]
    credit: str
    fingerprints: list[str] = field(default_factory=list)

    def subjects(self, people: dict[str, list[SessionTrials]]) -> dict[str, Subject]:
        """Return these sessions' usable trials, to train on. People without any are left out."""
        subjects = {}
        for name, sessions in people.items():
            cuts = [cut for session in sessions for cut in session.cuts]
            whole = (cut for cut in cuts if cut.status(self.channels) is TrialStatus.OK)
            usable = [cut for cut in whole if not cut.marked_bad]
            if n_unused := len(cuts) - len(usable):
                say(f"{name}: {n_unused} of {len(cuts)} trials {_why_unused(cuts)}")
            if epochs := [cut.epoch.pick(self.channels) for cut in usable if cut.epoch]:
                trials = np.array(list(map(self.features.matrices, epochs)))
                labels = np.array([self.classes.index(cut.label) for cut in usable])
                one_rate = len({epoch.data.shape for epoch in epochs}) == 1
                signals = signals_of(epochs) if one_rate else None
                subjects[name] = Subject(trials, labels, len(self.classes), signals)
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
    faults += ["marked as bad"] * any(cut.marked_bad for cut in cuts)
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
    named = settings.classes or tuple(settings.events)
    if str(data).startswith("moabb:"):
        name = str(data).removeprefix("moabb:")
        catalogue = moabb_catalogue(name, offline.dataset, named, features.window[1])
    else:
        catalogue = folder_catalogue(Path(data).expanduser(), settings.board)
    catalogue = _without(catalogue, offline.exclude)
    classes = settings.classes_or(
        catalogue.classes or named or classes_in(catalogue, settings, offline)
    )
    sessions = read_catalogue(catalogue, settings, offline, classes, features, samples)
    people: dict[str, list[SessionTrials]] = {}
    for (subject, name), group in sessions.items():
        cuts = tuple(cut for run in group for cut in run.cuts)
        people.setdefault(subject, []).append(SessionTrials(subject, name, cuts))
    say(_found(people))
    runs = [run for group in sessions.values() for run in group]
    channels = _shared_channels(runs, settings.drop)
    files = [run.sha256 for run in runs if run.sha256]
    credit = offline.credit or catalogue.credit
    return Data(people, classes, channels, features, files, credit, [r.fingerprint for r in runs])


def _found(people: dict[str, list[SessionTrials]]) -> str:
    names = (
        f"{name} ({', '.join(one.name for one in sessions)})" if len(sessions) > 1 else name
        for name, sessions in people.items()
    )
    return f"Found {len(people)} {'people' if len(people) > 1 else 'person'}: {', '.join(names)}."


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


def _shared_channels(runs: list[CutRun], drop: Sequence[str]) -> tuple[str, ...]:
    """Return the channels that every run has, less those that are dead in most trials."""
    dead = dead_in_most([cut for run in runs for cut in run.cuts])
    reasons = {name: f"{state} in most trials" for name, state in dead.items()}
    caps = {cut.epoch.channels: run.subject for run in runs for cut in run.cuts if cut.epoch}
    bad = {name: run.subject for run in runs for name in run.marked_bad}
    every = dict.fromkeys(name for cap in (*caps, bad) for name in cap)
    for cap, subject in caps.items():
        reasons |= {name: f"{subject} lacks it" for name in every if name not in cap}
    reasons |= {name: f"marked as bad in {subject}" for name, subject in bad.items()}
    reasons |= {name: "dropped" for name in map(standard_label, drop) if name in every}
    if unknown := [name for name in drop if standard_label(name) not in every]:
        raise UserError(f"--drop names {', '.join(unknown)}. Choose among {', '.join(every)}.")
    if reasons:
        say(f"Channels left out: {', '.join(f'{name} ({why})' for name, why in reasons.items())}.")
    if len(channels := tuple(name for name in every if name not in reasons)) < MIN_CHANNELS:
        raise UserError("The recordings share under two channels. --exclude those of another cap.")
    return channels
