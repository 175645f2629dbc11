"""Cutting a catalogue's runs, each trial once, and saying what is left out."""

import contextlib
from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bci_online.eeg.chain import Cut
from bci_online.eeg.features import Features
from bci_online.eeg.fingerprint import shared_eeg
from bci_online.eeg.markers import no_cues_message
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.files.base import REPEATS_ITSELF, Recording
from bci_online.files.trials import read_cuts
from bci_online.offline.folders import Catalogue
from bci_online.offline.settings import Offline
from bci_online.offline.zero_phase import zero_phase_cuts
from bci_online.parallel import side_by_side
from bci_online.runtime.progress import track
from bci_online.runtime.terminal import say
from bci_online.session.settings import Settings


@dataclass(frozen=True, eq=False)
class CutRun:
    """One recording's cuts, and what identifies it. Only a file has a ``sha256``."""

    subject: str
    session: str
    path: Path
    cuts: tuple[Cut, ...]
    markers: Counter[str]
    marked_bad: tuple[str, ...]
    fingerprint: str
    sha256: str | None


class _Reading(NamedTuple):
    runs: list[CutRun]
    left_out: list[str]
    failures: list[str]
    warnings: list[str]


Sessions = dict[tuple[str, str], list[CutRun]]  # by subject and name


def classes_in(catalogue: Catalogue, settings: Settings, offline: Offline) -> tuple[str, ...]:
    """Return all classes that the markers spell. Some runs, such as rest, may spell none."""
    classes: dict[str, None] = {}
    for _, open_run in chain.from_iterable(runs() for runs in catalogue.people.values()):
        with contextlib.suppress(UserError):  # reading names the file
            recording = open_run()
            if offline.simulated or not recording.simulated:
                classes |= dict.fromkeys(recording.cued_classes(settings))
    # Failing those, reading says which markers there are.
    return tuple(classes) if len(classes) > 1 else ("left", "right")


def read_catalogue(
    catalogue: Catalogue,
    settings: Settings,
    offline: Offline,
    classes: tuple[str, ...],
    features: Features,
    samples: bool,
) -> Sessions:
    """Return the runs that have trials. With ``samples``, epochs keep those of their first band."""

    def read(subject: str) -> _Reading:
        reading = _Reading([], [], [], [])
        for session, open_run in catalogue.people[subject]():
            try:
                recording = open_run()
                if recording.simulated and not offline.simulated:
                    reading.left_out.append(f"{recording.path} is simulated or played.")
                else:
                    reading.runs.append(cut(subject, session, recording))
                    reading.warnings.extend(recording.warnings)
            except UserError as error:
                reading.failures.append(str(error))
        return reading

    def cut(subject: str, session: str, recording: Recording) -> CutRun:
        own = recording.with_own(settings)
        cuts, labels, fingerprint = read_cuts(recording, settings, classes, features)
        if offline.zero_phase:
            cuts = zero_phase_cuts(recording, settings, features, cuts, labels)
        markers = recording.markers(own)
        if not (kept := _lightened(cuts, samples)):
            why = "No trial is whole." if cuts else no_cues_message(classes, markers)
            raise UserError(f"{recording.path}: {why}")
        bad = recording.eeg(own).marked_bad(labels)
        sha256 = recording.sha256 if recording.path.is_file() else None
        return CutRun(subject, session, recording.path, kept, markers, bad, fingerprint, sha256)

    people = list(catalogue.people)
    with side_by_side(read, people, 1 if catalogue.downloads else offline.jobs) as readings:
        by_kind = zip(*track(readings, "Reading people", len(people)), strict=True)
        runs, left_out, failures, warnings = (list(chain(*lists)) for lists in by_kind)
    left_out[:0] = catalogue.left_out
    for text in warnings:
        say(text, "yellow")
    sessions = _with_two_classes(_without_copies(runs, left_out), classes, failures)
    if not sessions:
        simulated = (
            "Every session is simulated or played. Add --simulated to use them all the same."
        )
        raise UserError(failures[-1] if failures else simulated)
    for text in left_out + failures:
        say(f"Left out: {text}")
    return sessions


def _lightened(cuts: list[Cut], samples: bool) -> tuple[Cut, ...]:
    """Return a run's cuts without their samples, or nothing if none is whole."""
    channels = next((cut.epoch.channels for cut in reversed(cuts) if cut.epoch), None)
    for row, cut in enumerate(cuts):
        if cut.epoch and cut.epoch.channels == channels:
            kept = cut.epoch.data[:1, :, : None if samples else 0].copy()
            cuts[row] = replace(cut, epoch=replace(cut.epoch, data=kept))
        else:
            cuts[row] = replace(cut, epoch=None, fault=cut.fault or TrialStatus.CHANNELS)
    return tuple(cuts) if channels else ()


def _without_copies(runs: list[CutRun], left_out: list[str]) -> list[CutRun]:
    """Of a person's runs that share EEG, keep the one with the most trials."""
    ranked = sorted(runs, key=lambda run: -len(run.cuts))
    hashes = [run.sha256 for run in ranked]
    pairs = set(shared_eeg([run.fingerprint for run in ranked]))
    pairs |= {(hashes.index(one), n) for n, one in enumerate(hashes) if one and one in hashes[:n]}
    copies: set[CutRun] = set()
    for first, second in sorted(pairs):
        original, copy = ranked[first], ranked[second]
        if original is copy:
            say(f"{copy.path} {REPEATS_ITSELF}", "yellow")
        elif original.subject != copy.subject:
            raise UserError(
                f"{copy.path} is a copy of {original.path}, in whole or in part, but they belong "
                f"to {copy.subject} and {original.subject}, so trials could be both trained on and "
                "scored. Remove the one that is misplaced, or --exclude one of the two."
            )
        elif not {original, copy} & copies:
            copies.add(copy)
            left_out.append(f"{copy.path} is a copy of {original.path}, in whole or in part.")
    return [run for run in runs if run not in copies]


def _with_two_classes(
    runs: list[CutRun], classes: tuple[str, ...], failures: list[str]
) -> Sessions:
    """Group runs by session, naming the classes that one lacks. One class alone is no session."""
    sessions: Sessions = {}
    for run in runs:
        sessions.setdefault((run.subject, run.session), []).append(run)
    for (subject, name), own in list(sessions.items()):
        cued = {cut.label for run in own for cut in run.cuts}
        if missing := [one for one in classes if one not in cued]:
            seen = sum((run.markers for run in own), Counter[str]())
            text = f"{subject}, session {name}: {no_cues_message(missing, seen)}"
            if len(cued) > 1:
                say(text, "yellow")
            else:
                failures.append(text)
                del sessions[subject, name]
    return sessions
