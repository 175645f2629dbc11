"""Folds: who is trained on and what is scored, and the work of one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bci_online.calibration.calibrator import Calibrator
from bci_online.decoders.base import Decoder
from bci_online.decoders.model import Model
from bci_online.decoders.source import Subject
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.offline.data import Data, SessionTrials
from bci_online.runtime.terminal import say
from bci_online.threads import one_thread

Outcome = dict[str, Any]  # what is kept of a split between runs: status and logits, by trial


@dataclass(frozen=True, eq=False)
class Split:
    """A session under one mode: the positions of its slice and of its scored trials."""

    session: SessionTrials
    mode: str
    calibration: str
    slice: list[int]
    test: list[int]


@dataclass(frozen=True, eq=False)
class Fold:
    """The people to train on, by name, and what to score with the result."""

    name: str
    subjects: dict[str, Subject]
    splits: list[Split]


def run_fold(decoder: Decoder, blank: Model, fold: Fold) -> list[Outcome]:
    """Return an outcome for each split. ``blank`` has the classes, channels and features."""
    # As in its paper, +Reg moves a person that it was trained on by their training trials.
    known = fold.subjects if decoder.pull is not None else {}
    sides = {bool(one.slice) or one.session.subject in known for one in fold.splits}
    # Between two classes and without labels, the slope changes neither decisions nor their order.
    scaled = len(blank.classes) > 2 or any(one.calibration == "labeled" for one in fold.splits)
    caps = [np.arange(len(blank.channels))] if scaled else []
    with one_thread():
        source = decoder.train(list(fold.subjects.values()), sorted(sides), caps)
        model = replace(blank, source=source, source_channels=blank.channels)
        return [_decide(model, one, known.get(one.session.subject)) for one in fold.splits]


def _decide(model: Model, split: Split, known: Subject | None) -> Outcome:
    if known and not split.slice:
        model = model.calibrate(model.channels, known.trials)
    cuts, calibrator = split.session.cuts, Calibrator(model, split.calibration, len(split.slice))
    calibrator.attach(0, model.channels)
    calibrator.slice.cuts = {number: cuts[number] for number in split.slice}
    try:
        if split.slice:
            calibrator.accept(calibrator.slice.fit(calibrator.slice_channels()))
        decided = [calibrator.decide(cuts[number]) for number in split.test]
    except UserError:
        decided = [(TrialStatus.UNCALIBRATED, None)] * len(split.test)
    return {
        "status": [status for status, _ in decided],
        "logits": [prediction and prediction.logits.tolist() for _, prediction in decided],
    }


def make_folds(data: Data, protocol: str, modes: tuple[str, ...]) -> list[Fold]:
    """Return one fold for each training that the protocol calls for."""
    people = data.people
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
    splits = _splits([s for sessions in people.values() for s in sessions], modes)

    def fold(name: str, sources: list[str], subjects: list[str]) -> Fold:
        chosen = {source: trained[source] for source in sources if source in trained}
        data.check_classes(chosen.values())
        own = [t for t in splits if any(t.session in scored[subject] for subject in subjects)]
        return Fold(name, chosen, own)

    if protocol == "pooled":
        return [fold("pooled", list(people), list(people))]
    within = protocol == "cross-session"
    return [fold(name, [p for p in people if (p == name) == within], [name]) for name in people]


def _two_or_more(sessions: list[SessionTrials]) -> list[SessionTrials]:
    if len(sessions) > 1:
        return sessions
    (only,) = sessions
    half = len(only.cuts) // 2
    return [
        replace(only, name=f"{only.name}, first half", cuts=only.cuts[:half]),
        replace(only, name=f"{only.name}, second half", cuts=only.cuts[half:]),
    ]


def _splits(sessions: list[SessionTrials], modes: tuple[str, ...]) -> list[Split]:
    """Have MOABB split each session into its calibration slice and its scored trials."""
    from moabb.evaluations import CrossSubjectMode, CrossSubjectSplitter

    owners = np.repeat(np.arange(len(sessions)), [len(session.cuts) for session in sessions])
    # Each session is a subject to the splitter, since live each gets a calibration of its own.
    metadata = pd.DataFrame({"subject": owners, "session": 0})
    splits = []
    for mode in map(CrossSubjectMode, modes):
        splitter = CrossSubjectSplitter(
            calibration_size=mode.calibration_size, calibration_labeled=mode.calibration_labeled
        )
        for _, *slices, test in splitter.split(owners, metadata):
            owner = owners[test[0]]
            start = np.searchsorted(owners, owner)
            kind = "none" if not slices else "labeled" if mode.calibration_labeled else "unlabeled"
            slice_ = (slices[0] - start).tolist() if slices else []
            splits.append(Split(sessions[owner], mode.value, kind, slice_, (test - start).tolist()))
    return splits
