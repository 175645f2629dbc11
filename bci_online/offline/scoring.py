"""One fold's work: train once, then calibrate on and decide each target as a session would."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from bci_online.calibration.calibrate import clean_slice
from bci_online.decoders.base import Decoder
from bci_online.decoders.classifier import Classifier, calibrated, uncalibrated
from bci_online.decoders.estimators import SPDManiNetReg
from bci_online.decoders.geometry import submatrices
from bci_online.decoders.people import Person
from bci_online.decoders.source import Source
from bci_online.eeg.chain import dead_in_most
from bci_online.offline.data import Session

Outcome = dict[str, Any]  # what is kept of a target between runs: status and logits, by trial
_THREADS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Target:
    """A session under one mode: the positions of its slice, if any, and of its scored trials."""

    session: Session
    mode: str
    calibration: np.ndarray | None
    labeled: bool
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Fold:
    """The people to train on, by name, and what to score with the result."""

    name: str
    persons: dict[str, Person]
    targets: list[Target]


def run_fold(decoder: Decoder, fold: Fold, potato: bool) -> list[Outcome]:
    """Return an outcome for each of the fold's targets."""
    persons = list(fold.persons.values())
    n_classes, rows = persons[0].n_classes, np.arange(persons[0].matrices.shape[-1])
    # As in its paper, +Reg moves a person that it was trained on by their training trials.
    known = fold.persons if isinstance(decoder, SPDManiNetReg) else {}
    sides = {t.calibration is not None or t.session.subject in known for t in fold.targets}
    # Between two classes and without labels, the slope changes neither decisions nor their order.
    scaled = n_classes > 2 or any(target.labeled for target in fold.targets)
    with _THREADS.limit(limits=1):
        source = decoder.train(persons, sorted(sides), [rows] * scaled)
        return [
            _decide(source, target, n_classes, known.get(target.session.subject), potato)
            for target in fold.targets
        ]


def _decide(
    source: Source, target: Target, n_classes: int, known: Person | None, potato: bool
) -> Outcome:
    session, channels = target.session, target.session.channels
    if target.calibration is not None and not source.heads:
        dead = dead_in_most([session.cuts[trial] for trial in target.calibration])
        channels = tuple(name for name in channels if name not in dead)
    rows = np.array([session.channels.index(name) for name in channels])
    matrices = submatrices(session.matrices, rows)
    classifier: Classifier | None = None
    if target.calibration is not None:
        usable = target.calibration[session.usable(channels)[target.calibration]]
        trials, labels = matrices[usable], session.labels[usable] if target.labeled else None
        if len(trials) >= 2:
            if potato:
                clean, _ = clean_slice(trials, labels)
                trials, labels = clean.matrices, clean.labels
            classifier = calibrated(source, rows, n_classes, trials[:, 0], labels)
    elif known:
        classifier = calibrated(source, rows, n_classes, known.matrices)
    else:
        classifier = uncalibrated(source, rows)
    if classifier is None:
        return {"status": ["uncalibrated"] * len(target.test), "logits": [None] * len(target.test)}
    status = [session.cuts[trial].status(channels) for trial in target.test]
    logits = [
        classifier.logits(matrices[trial, 0]).tolist() if state == "ok" else None
        for trial, state in zip(target.test, status, strict=True)
    ]
    return {"status": status, "logits": logits}
