"""Folds: who is trained on and what is scored, and the work of one."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from bci_online.calibration.calibrator import Calibrator
from bci_online.decoders.base import Decoder
from bci_online.decoders.model import Model
from bci_online.decoders.pipeline import PipelineError
from bci_online.decoders.subject import Subject
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.offline.data import Data, SessionTrials
from bci_online.offline.settings import MODES, Offline
from bci_online.runtime.terminal import say
from bci_online.threads import one_thread

_WITHIN_FOLDS = 5
_FEWEST_SORTED = 5  # per class: with fewer, chance could have sorted them
Decisions = dict[
    str, Any
]  # what is kept of a split between runs: a list per column, by scored trial


@dataclass(frozen=True, eq=False)
class Split:
    """A session under one mode: the positions of its slice and of its scored trials.

    Unless it is ``fixed``, the slice grows into the scored trials where a live one would.
    """

    session: SessionTrials
    mode: str
    calibration: str
    slice: list[int]
    test: list[int]
    fixed: bool = True


@dataclass(frozen=True, eq=False)
class Fold:
    """The people to train on, by name, and what to score with the result."""

    name: str
    subjects: dict[str, Subject]
    splits: list[Split]


def run_fold(
    decoder: Decoder, blank: Model, fold: Fold, learn_every: int | None
) -> list[Decisions]:
    """Return an outcome for each split. ``blank`` has the classes, channels and features."""
    # As in its paper, +Reg moves a person that it was trained on by their training trials.
    known = fold.subjects if decoder.pull is not None else {}
    sides = {bool(one.slice) or one.session.subject in known for one in fold.splits}
    sides |= {True} if learn_every else set()
    # Between two classes and without labels, the slope changes neither decisions nor their order.
    labeled = learn_every or any(one.calibration == "labeled" for one in fold.splits)
    caps = [np.arange(len(blank.channels))] if labeled or len(blank.classes) > 2 else []
    with one_thread():
        source = decoder.train(list(fold.subjects.values()), blank, sorted(sides), caps)
        model = replace(blank, source=source)
        return [
            _decide(model, one, known.get(one.session.subject), learn_every) for one in fold.splits
        ]


def _decide(
    model: Model, split: Split, known: Subject | None, learn_every: int | None
) -> Decisions:
    if known and not split.slice:
        model = model.calibrate(model.channels, known.trials)
    calibrator = Calibrator(model, split.calibration, len(split.slice), learn_every=learn_every)
    calibrator.attach(0, model.channels)
    cuts, test = split.session.cuts, list(split.test)
    calibrator.slice.cuts = {number: cuts[number] for number in split.slice}
    rows: list[tuple[Any, ...]] = []
    try:
        while split.slice and not (
            split.fixed or calibrator.slice.complete(calibrator.slice_channels(), False)
        ):
            if len(test) < 2:
                raise UserError("No trial is left to score.")
            calibrator.slice.cuts[test[0]] = cuts[test[0]]
            del test[0]
        if split.slice:
            calibrator.accept(calibrator.slice.fit(calibrator.slice_channels()))
    except PipelineError:
        raise
    except UserError:
        rows, test = [(number, TrialStatus.UNCALIBRATED, None, None) for number in split.test], []
    for number in test:
        status, prediction = calibrator.decide(cuts[number])
        decided = (prediction.logits.tolist(), calibrator.number) if prediction else (None, None)
        rows.append((number, status, *decided))
        if learn_every:
            calibrator.finished(cuts[number], prediction)
    return dict(
        zip(
            ("trials", "status", "logits", "model"), map(list, zip(*rows, strict=True)), strict=True
        )
    )


def make_folds(data: Data, offline: Offline) -> list[Fold]:
    """Return one fold for each training that the protocol calls for."""
    protocol = offline.protocol
    people = {name: list(map(_mixed, sessions)) for name, sessions in data.people.items()}
    if protocol == "within-session":
        return [fold for own in people.values() for one in own for fold in _within(data, one)]
    if protocol == "cross-subject":
        if len(people) < 2:
            raise UserError(
                "Leaving one person out needs two people or more, each in a subfolder of DATA. "
                "For one person, use --protocol cross-session."
            )
        training = scored = people
    else:
        people = {name: _two_or_more(sessions) for name, sessions in people.items()}
        training = {name: sessions[:1] for name, sessions in people.items()}
        scored = {name: sessions[1:] for name, sessions in people.items()}
        if halved := [name for name, sessions in data.people.items() if len(sessions) == 1]:
            say(
                "With one session, its first half trains and its second is scored: "
                f"{', '.join(halved)}."
            )
    trained = data.subjects(training)

    def fold(name: str, sources: list[str], subjects: list[str]) -> Fold:
        chosen = {source: trained[source] for source in sources if source in trained}
        data.check_classes(chosen.values())
        sessions = [session for subject in subjects for session in scored[subject]]
        own = [split_of(s, mode, offline.zero_phase) for mode in offline.modes for s in sessions]
        return Fold(name, chosen, own)

    if protocol == "pooled":
        return [fold("pooled", list(people), list(people))]
    within = protocol == "cross-session"
    return [fold(name, [p for p in people if (p == name) == within], [name]) for name in people]


def _mixed(session: SessionTrials) -> SessionTrials:
    """Interleave the classes of a session that is stored sorted by class, each in its order."""
    labels = [cut.label for cut in session.cuts]
    counts = Counter(labels)
    changes = sum(first != second for first, second in pairwise(labels))
    if not 0 < changes < len(counts) or min(counts.values()) < _FEWEST_SORTED:
        return session
    say(
        f"{session.subject}, session {session.name}, is sorted by class, so its classes are "
        "interleaved. If it was also recorded in that order, drift may add to its score."
    )
    places = [(n - labels.index(label)) / counts[label] for n, label in enumerate(labels)]
    return replace(session, cuts=tuple(session.cuts[n] for n in np.argsort(places, kind="stable")))


def _within(data: Data, session: SessionTrials) -> list[Fold]:
    """Score each contiguous stretch of a session with a model of the rest."""
    folds = []
    for number, test in enumerate(np.array_split(np.arange(len(session.cuts)), _WITHIN_FOLDS), 1):
        if not len(test):
            continue
        start, end = data.features.window
        first, last = session.cuts[test[0]], session.cuts[test[-1]]
        before = (
            one
            for one in session.cuts[: test[0]]
            if not 0 <= first.onset_s - one.onset_s < end - start
        )
        after = (
            one
            for one in session.cuts[test[-1] + 1 :]
            if not 0 <= one.onset_s - last.onset_s < end - start
        )
        subjects = data.subjects({session.subject: [replace(session, cuts=(*before, *after))]})
        data.check_classes(subjects.values())
        split = Split(session, "train", "none", [], test.tolist())
        folds.append(Fold(f"stretch {number}", subjects, [split]))
    return folds


def _two_or_more(sessions: list[SessionTrials]) -> list[SessionTrials]:
    if len(sessions) > 1:
        return sessions
    (only,) = sessions
    half = len(only.cuts) // 2
    return [
        replace(only, name=f"{only.name}, first half", cuts=only.cuts[:half]),
        replace(only, name=f"{only.name}, second half", cuts=only.cuts[half:]),
    ]


def split_of(session: SessionTrials, mode: str, zero_phase: bool = False) -> Split:
    """Split a session as MOABB's ``CrossSubjectSplitter`` does, whose import takes seconds."""
    _, calibration, share = MODES[mode]
    trials = list(range(len(session.cuts)))
    if share == 1:
        return Split(session, mode, calibration, trials, trials)
    size = min(max(int(share * len(trials)), 1), len(trials) - 1) if share else 0
    return Split(session, mode, calibration, trials[:size], trials[size:], zero_phase)
